"""Ten times the periods take at most 15 times the jobs, for the studies that worthit writes."""

from pathlib import Path

import pandas as pd
import pytest
from worlds import rows

from worthit.replay.expand import make_plan
from worthit.replay.opening import open_study


def planned(cli, months, *flags):
    """Each month has 210 rows, so that 200 fresh labels are a draw."""
    firsts = pd.date_range("2010-01-01", periods=months, freq="MS").strftime("%Y-%m-%d")
    data = rows(2016, 210 * months).assign(date=list(firsts) * 210)
    data.to_csv(file := f"{months}.csv", index=False)
    ended = cli("init", file, "--period", "month", "--out", f"{months}.toml", *flags)
    assert ended.code == 0, ended.err
    return make_plan(*open_study(Path(f"{months}.toml"), None))


@pytest.mark.parametrize("learner", ["linear", "finetune"])
def test_jobs_grow_no_faster_than_the_periods(learner, cli, world_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = "--learner", learner, "--model", world_model if learner == "finetune" else "none"
    short, long = (planned(cli, months, *flags) for months in (9, 90))
    assert len(short.graph.jobs) < len(long.graph.jobs) <= 15 * len(short.graph.jobs)
    # Each replayed period refits on all earlier labels, so their number must have a bound.
    assert [len(plan.tasks[0].replayed) for plan in (short, long)] == [6, 12]
