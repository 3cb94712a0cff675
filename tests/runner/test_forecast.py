import re
from dataclasses import replace

import numpy as np
import pytest
from processes import attempts

from worthit.cli import studies
from worthit.energy.attempts import Attempt
from worthit.files.rows import rows_of
from worthit.jobs.job import Checkpoint, Texts
from worthit.jobs.language_model import Perplexity
from worthit.learners.finetune import FineTuning
from worthit.learners.jobs import Fit, Predict
from worthit.runner.pace import Pace, work
from worthit.study.recipe import Recipe
from worthit.tasks.parts import Part

pytestmark = pytest.mark.usefixtures("no_figures")


def prediction(texts):
    return Predict(Fit(FineTuning(Checkpoint("revision"), Recipe()), (), (), 1), texts)


def test_plan_trains_nothing_and_then_learns_from_the_store(study, tmp_path, cli, monkeypatch):
    before = cli("plan", study, "--json").json
    assert before["jobs"] == {"total": 8, "done": 0, "todo": 8}
    assert min(before["forecast"].values()) > 0
    assert not attempts(tmp_path / ".worthit")
    spent = cli("run", study, "--json").json["spent"]
    study.write_text(study.read_text().replace("seeds = 2", "seeds = 4"))
    after = cli("plan", study, "--json").json
    assert after["jobs"] == {"total": 16, "done": 8, "todo": 8}
    assert after["forecast"]["kg"] == pytest.approx(spent["kg"], rel=0.01)

    monkeypatch.setattr(studies, "_LONG_SECONDS", 0)
    assert "To shorten" not in cli("plan", study).out
    afresh = cli("plan", study, "--store", tmp_path / "new").out
    assert re.search("To shorten the (finetune|predict) jobs, lower seeds", afresh)


@pytest.mark.parametrize("count", [5, 100, 1000])
def test_a_few_huge_texts_count_only_as_far_as_the_model_reads_them(count):
    lengths = np.random.default_rng(0).lognormal(5, 1, count).astype(int) + 1
    lengths[0] = 200_000
    table = rows_of(["x" * length for length in lengths], ["a"] * count).table
    texts = Texts.of(Part.of(table, np.arange(count), labelled=False))
    read, model = np.minimum(lengths, 256 * 4.5), Checkpoint("revision")
    assert work(prediction(texts)) == pytest.approx(read.sum(), rel=0.15)
    assert work(Perplexity(model, texts, 256)) == pytest.approx((read**2).sum() / 4.5, rel=0.25)


def test_the_steps_before_a_resumption_do_not_count_as_quick():
    job = prediction(Texts("digest", 1000, (50.0,)))
    first = Attempt("name", job.key, "run", "cpu", {}, {}, seconds=5, step=500, steps=1000)
    assert Pace([job]).seconds_left([(job, first, first)]) is None
    last = replace(first, seconds=25, step=510)
    assert Pace([job]).seconds_left([(job, first, last)]) == pytest.approx(2 * 490)


def test_the_time_left_does_not_double_while_a_worker_is_between_jobs():
    jobs = [prediction(Texts(key, 1000, (50.0,))) for key in "abcd"]
    begun = Attempt("name", "job", "run", "cpu", {}, {}, steps=1000)
    pace = Pace(jobs)
    pace.finish(jobs[0], seconds=100)
    assert pace.seconds_left([(job, begun, begun) for job in jobs[1:3]]) == pytest.approx(150)
    assert pace.seconds_left([(jobs[1], begun, begun)]) == pytest.approx(150)
