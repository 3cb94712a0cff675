import pytest

import worthit

pytestmark = pytest.mark.usefixtures("no_figures")
SCORES = "model,task,mean,sd,seeds\na,x,70,0.2,5\na,y,60,0.2,5\nb,x,75,0.2,5\nb,y,65,0.2,5\n"


@pytest.fixture
def run(tmp_path, monkeypatch):
    def with_rows(rows):
        (tmp_path / "~scores.csv").write_text(SCORES + rows, encoding="utf-8")
        return worthit.run(worthit.Study(scores="~scores.csv"))

    monkeypatch.chdir(tmp_path)
    return with_rows


def test_a_model_that_lacks_a_task_is_no_option(run):
    results = run("big\xa0one,x,99,0.2,5\n")
    assert list(results.decisions.name) == ["keep", "switch:b"]
    assert set(results.decisions.recommended) == {"switch:b"}
    assert any("no verdict: big one" in warning for warning in results.warnings)


@pytest.mark.parametrize(
    ("row", "said"), [("a,Avg.,65,1,5", "one more task"), ("keep,x,1,1,5", "option")]
)
def test_rows_that_would_mislead_are_refused(row, said, run):
    with pytest.raises(worthit.InputError, match=said):
        run(row)
