import pandas as pd
import pytest
from worlds import history, keys, planned, rows

from worthit.jobs.language_model import Adapt, Perplexity
from worthit.learners.jobs import Fit

OPTIONS = {"options": ["recalibrate", "self-label", "continuous:dct+fresh-labels:all"]}


def plain(text):
    return " ".join(word for word in text.lower().split() if not word.startswith(("@", "http")))


def texts(made, *parts):
    return {plain(text) for part in parts for text in made.graph.parts[part.digest].column("text")}


def treacherous():
    """Texts come back in other years, in other spellings, by other authors, with no label."""
    data = history(150)
    data["text"] += " @anna https://example.org/1"
    again = data.assign(
        text=data.text.str.upper().str.replace("ANNA", "bob").str.replace("/1", "/2")
    )
    again["date"] = list(data.date.sample(frac=1, random_state=0))
    both = pd.concat([data, again.iloc[::2], again.iloc[1::4].assign(label=None)])
    return both.assign(author=[f"author {i % 211}" for i in range(len(both))])


@pytest.mark.parametrize("task", [{}, {"group": "author"}])
def test_no_held_out_text_reaches_training(task, tmp_path, world_model):
    data, undated = treacherous(), rows(2017, 150)
    undated["text"] += " @carl https://example.org/3"
    study = keys(world_model, data, chain=True, task=task, decision=OPTIONS)
    study["tasks"].append({"name": "undated", "train": undated[:100], "test": undated[100:]})
    made = planned(tmp_path, study)
    dated, other = made.tasks

    def held_out(task, until):
        parts = [*task.test.items(), *task.validation.items()]
        return {plain(t) for when, p in parts if str(when or "") <= until for t in p.column("text")}

    for member in made.models.values():
        if member.round:
            trained, until = texts(made, made.graph.jobs[member.round].texts), str(member.until)
            samples = [j.texts for (_, when), j in made.perplexities.items() if str(when) <= until]
            assert len(trained) > 20
            assert not trained & (held_out(dated, until) | held_out(other, until))
            assert not trained & texts(made, *samples)
    every = made.graph.jobs.values()
    trained = texts(made, *(job.texts for job in every if isinstance(job, Adapt)))
    first = {job.texts for (_, when), job in made.perplexities.items() if str(when) == "2016"}
    assert first and not trained & texts(made, *first)

    for (name, _), by_seed in made.served.items():
        for when, served in by_seed[1].items() if name == "topic" else ():
            job = served.version.fit
            train = [p.texts for p in job.train if not p.labelled_by]
            pools = [p.texts for p in job.train if p.labelled_by]
            assert not texts(made, *train) & held_out(dated, "9999")
            assert not texts(made, *pools) & held_out(dated, "2017")
            assert not texts(made, *train, *job.validation) & texts(made, served.job.texts), when


def test_later_rounds_are_not_measured_on_text_that_earlier_ones_saw(tmp_path, world_model):
    made = planned(tmp_path, keys(world_model, treacherous(), chain=True, tasks=[]))
    jobs = made.graph.jobs.values()
    trained = texts(made, *(job.texts for job in jobs if isinstance(job, Adapt)))
    assert not trained & texts(made, *(job.texts for job in jobs if isinstance(job, Perplexity)))


def test_the_control_takes_the_same_steps_on_old_text(tmp_path, world_model):
    data = pd.concat([rows(2016, 100), rows(2017, 400)])
    made = planned(tmp_path, keys(world_model, data, chain=True))
    new, old = (made.graph.jobs[made.models[n].round] for n in ("dct@2017", "dct-control@2017"))
    assert old.total_steps == new.total_steps > 5
    assert old.model == new.model == made.models["dct@2016"].checkpoint
    assert texts(made, old.texts) <= set(data.text[:100])


def test_each_seed_draws_its_own_labels_blind_and_validates_on_a_tenth(tmp_path, world_model):
    def drawn(data):
        study = keys(world_model, data, decision={"options": ["fresh-labels:50"]})
        made = planned(tmp_path, study)
        served = made.served["topic", "fresh-labels:50"]
        jobs = [served[seed][max(served[seed])].version.fit for seed in (1, 2)]
        assert all(isinstance(job, Fit) for job in jobs)
        assert [(job.train[-1].texts.count, job.validation[-1].count) for job in jobs] == [
            (45, 5)
        ] * 2
        return [texts(made, job.train[-1].texts) for job in jobs]

    data = history(200)
    first, second = drawn(data)
    assert first != second
    assert drawn(data.assign(label=list(data.label[::-1]))) == [first, second]


def test_nothing_serves_a_period_that_it_has_seen(tmp_path, world_model):
    def model(name, **more):
        return {"name": name, "source": str(world_model), **more}

    models = [
        model("tiny"),
        model("future", until=2018),
        model("root", until="2016-Q4"),
        model("next", parent="root", until="2018-Q2"),
    ]
    study = keys(world_model, history(), chain=True, models=models)
    study["chains"][0]["start"] = 2017
    made = planned(tmp_path, study)
    assert list(map(str, made.choices["topic"].policies)) == [
        "keep",
        "recalibrate",
        "fresh-labels:200",
        "adapt-once:root",
        "continuous:root",
    ]
    served = made.served["topic", "continuous:root"][1].values()
    assert [s.version.model.name for s in served] == ["root", "root", "next"]
    warnings = " ".join(made.warnings)
    for said in ("switch:future is no option", "continuous:dct is no option", "unknown for tiny"):
        assert said in warnings
