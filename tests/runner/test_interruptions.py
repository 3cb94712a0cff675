import json
import os
import signal
from contextlib import contextmanager

import pytest
from processes import attempts, finished, in_mid_job, started, wait_for
from worlds import scores_of

from worthit.engine import tensors

pytestmark = pytest.mark.usefixtures("no_figures")


@contextmanager
def disposed(handler):
    """What a child inherits for Ctrl-C, however the tests themselves were started."""
    before = signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def resumed_steps(store):
    records = [json.loads(path.read_text()) for path in store.glob("results/*/record.json")]
    return max(record["outputs"].get("resumed_from", 0) for record in records)


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_saves_and_the_next_run_goes_on(number, code, long_study, undisturbed, cli):
    store = long_study.parent / ".worthit"
    with disposed(signal.SIG_DFL), started("run", long_study) as process:
        wait_for(lambda: in_mid_job(store), process)
        for _ in range(2 if number == signal.SIGTERM else 1):  # `timeout` sends it twice
            process.send_signal(number)
        _, err = process.communicate(timeout=60)
    assert process.returncode == code
    assert "Traceback" not in err
    assert [a["outcome"] for a in attempts(store)] == ["stopped"]
    undisturbed(cli("run", long_study, "--json").json, store)
    assert resumed_steps(store) > 0
    assert not list(store.glob("state/*"))


def test_after_sigkill_a_job_goes_on_from_its_last_saved_state(long_study, undisturbed, cli):
    store = long_study.parent / ".worthit"
    (long_study.parent / "eager.py").write_text(
        "from worthit.runner import attempt\nfrom worthit.cli.main import main\n"
        "attempt.SAVE_SECONDS = 0.05\nmain()\n"
    )
    with started("run", long_study, module="eager", cwd=long_study.parent) as process:
        wait_for(lambda: in_mid_job(store) and list(store.glob("state/*/[!.]*")), process)
        os.kill(process.pid, signal.SIGKILL)
        process.wait()
    [state] = store.glob("state/*/[!.]*")
    last_saved = tensors.read(state)[1]["progress"]["step"]
    assert cli("report", long_study, "--json").json["scores"] == []
    results = cli("run", long_study, "--json").json
    undisturbed(results, store)
    [killed] = [a for a in attempts(store) if a["outcome"] == "running"]
    assert resumed_steps(store) == last_saved > 0
    assert sum(killed["joules"].values()) > 0
    joules = sum(sum(a["joules"].values()) for a in attempts(store))
    assert results["spent"]["kwh"] == pytest.approx(joules / 3.6e6)
    assert not list(store.glob("runs/*"))


def test_two_background_runs_share_the_work_and_go_on_through_ctrl_c(long_study, undisturbed):
    store, out = long_study.parent / ".worthit", long_study.parent / "other"
    with (
        disposed(signal.SIG_IGN),
        started("run", long_study, "--json") as a,
        started("run", long_study, "--json", "--out", out) as b,
    ):
        wait_for(lambda: in_mid_job(store), a)
        for process in (a, b):
            process.send_signal(signal.SIGINT)
        both = finished(a), finished(b)
    for results in both:
        undisturbed(results, store)
    assert sum(results["jobs"]["ran"] for results in both) == undisturbed.results["jobs"]["ran"]
    assert len(attempts(store)) == undisturbed.results["jobs"]["ran"]


def test_the_budget_is_not_passed_and_nothing_is_lost(long_study, undisturbed, cli):
    nothing = cli("run", long_study, "--json", "--budget-kg", 1e-12)
    assert (nothing.code, json.loads(nothing.out)["spent"]["kg"]) == (3, 0)
    # Far more seeds than it pays for, since a busy machine changes what a job is charged.
    spent, longer = undisturbed.results["spent"], long_study.with_name("longer.toml")
    budget = spent["kg"] * (1 + 50 / 3.6e6 / spent["kwh"])  # 50 J are held back at the start
    longer.write_text(long_study.read_text().replace("seeds = 2", "seeds = 20"))
    stopped = cli("run", longer, "--json", "--budget-kg", budget)
    results = json.loads(stopped.out)
    assert stopped.code == 3
    assert 0 < results["spent"]["kg"] <= budget
    assert results["jobs"]["missing"] > 0 and results["missing"]
    finished_off = cli("run", long_study, "--json").json
    assert scores_of(finished_off) == scores_of(undisturbed.results)
