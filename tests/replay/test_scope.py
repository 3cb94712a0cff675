import pytest
from worlds import findings, history, keys, planned

from worthit import InputError, Study

DECISION = {"options": ["fresh-labels:20", "continuous:dct"], "predictions_per_period": 100}


def test_a_verdicts_jobs_grow_by_the_same_number_each_period(world_model, tmp_path):
    def jobs(last, scope):
        study = keys(world_model, history(40, range(2016, last)), True, decision=DECISION)
        return len(planned(tmp_path, study | {"scope": scope}).graph.jobs)

    a, b, c = (jobs(last, "verdict") for last in (2020, 2024, 2028))
    # A round; and for each of two seeds, two fits and the predictions of keep and three others.
    assert b - a == c - b == 4 * (1 + 2 * (2 + 4))
    assert jobs(2028, "paper") > 3 * c


def test_the_verdict_is_the_papers_and_its_jobs_are_reused(world_model, tmp_path):
    study = keys(world_model, history(80, rename={"sport": "games"}), True, decision=DECISION)
    study["finetune"]["epochs"] = 2
    quick, _ = findings(tmp_path, study | {"scope": "verdict"})
    page = (tmp_path / "report/report.html").read_text("utf-8")
    assert 'scope = "paper"' in page and "Do checkpoints" not in page
    assert not quick.perplexity and not quick.trends and not quick.missing
    whole, _ = findings(tmp_path, study)
    assert whole.jobs.reused == quick.jobs.ran < whole.jobs.ran
    for ours, theirs in zip(*(found.decisions[0].options for found in (quick, whole)), strict=True):
        fields = {"name", "score", "gain", "low", "high", "verdict", "labels", "updates"}
        assert ours.model_dump(include=fields) == theirs.model_dump(include=fields)
        assert ours.extra_kg == theirs.extra_kg is not None


def test_a_verdict_needs_a_task(world_model):
    with pytest.raises(InputError, match="needs a task"):
        Study(**keys(world_model, history(40), True, tasks=[], scope="verdict"))
