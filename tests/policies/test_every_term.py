"""Runs on every term in `TERMS`, by the example that it gives."""

import pandas as pd
import pytest
from worlds import history, keys, planned, rows

from worthit.policies.parse import TERMS, parse
from worthit.study.periods import Period

DATA = history(120, range(2016, 2022))
WAITS = pd.to_timedelta(DATA.index % 4 * 150, "D")
DATA["closed"] = (pd.to_datetime(DATA.date) + WAITS).astype(str)
PRESENT = Period.parse("2020")


def example(term):
    return (
        term.example.replace("by:MODEL", "by:llm")
        .replace("MODEL", "other")
        .replace("CHAIN", "dct")
        .replace(":200", ":20")
    )


@pytest.mark.parametrize("term", TERMS, ids=lambda term: term.word)
def test_a_term_reads_back_and_has_words(term):
    policy = parse(example(term))
    assert str(policy) == example(term) and term.word in str(policy)
    assert policy.describe("year") != parse("keep").describe("year")


@pytest.mark.parametrize("late", [False, True], ids=["at once", "late"])
@pytest.mark.parametrize("term", TERMS, ids=lambda term: term.word)
def test_a_term_does_not_look_ahead(term, late, tmp_path, world_model):
    """A key covers all that a job reads, so equal keys are equal classifiers."""

    def classifiers(data):
        models = [{"name": name, "source": str(world_model)} for name in ("tiny", "other")]
        models[1]["finetune"] = {"epochs": 1}
        decision, task = {"options": [example(term)]}, {"label_date": "closed"} if late else {}
        data = data.assign(
            llm=data.text.str.len().map(lambda length: ["sport", "money"][length % 2])
        )
        models += [{"name": "llm", "predictions": "llm"}] * ("llm" in example(term))
        plan = planned(
            tmp_path, keys(world_model, data, True, task, models=models, decision=decision)
        )
        if turns := plan.turns.get(("topic", example(term))):  # and so are the checks before them
            checks = [turn.check for period, turn in turns[1].items() if period < PRESENT]
            jobs = [[each.job.key for each in check.predictions.values()] for check in checks]
            return [list(turns[1][PRESENT].served), jobs], plan.served["topic", "keep"][1][
                PRESENT
            ].version.keys
        return [
            plan.served["topic", name][1][PRESENT].version.keys for name in (example(term), "keep")
        ]

    future = [
        rows(2030 + n, 90, rename={"sport": "new"}).assign(date=f"{2020 + n}-06-01")
        for n in range(3)
    ]
    own, kept = classifiers(DATA)
    assert own != kept
    past = DATA[DATA.date < "2020"]
    if late:  # labels that come after the present may be anything
        past = past.assign(label=past.label.where(past.closed < "2020", "health"))
    future = [each.assign(closed=each.date) for each in future]
    assert classifiers(pd.concat([past, *future]))[0] == own
