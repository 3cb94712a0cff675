import shutil

import pandas as pd
import pytest
from tiny import tiny_model
from worlds import WORDS, history, keys, planned, rows, tasks_of

from worthit.jobs.job import Checkpoint, Texts
from worthit.jobs.language_model import Adapt, Perplexity
from worthit.learners.finetune import FineTuning
from worthit.learners.jobs import Fit, Portion, Predict
from worthit.study.recipe import AdaptRecipe, Recipe

GOLDEN = [
    "4f7b1f67f3ec9f0fc01cc6a8fb3fdabc",
    "fcc0b276d399a204d5f61633c13591af",
    "005e34d60e504945e42fb5ae096f9bc9",
    "e34ba9ce53fbc3437fd9ee981210ccfb",
]
DATA = history(120)
EVERY_KIND = {"options": ["recalibrate", "self-label", "continuous:dct+fresh-labels:20"]}
CHANGES = {
    "lora": 4,
    "max_length": 6,
    "batch_size": 8,
    "micro_batch_size": 4,
    "epochs": 2,
    "learning_rate": 3e-3,
    "warmup": 0.3,
    "weight_decay": 0.2,
    "precision": "bf16",
    "eval_steps": 7,
    "patience": 2,
    "mask_rate": 0.3,
}


@pytest.fixture
def jobs(tmp_path, world_model):
    def of(data=DATA, kind=object, model=world_model, **changes):
        study = keys(model, data, **{"chain": True, "decision": EVERY_KIND, **changes})
        return {
            key for key, job in planned(tmp_path, study).graph.jobs.items() if isinstance(job, kind)
        }

    return of


def test_golden_keys():
    """If this fails, every stored result is orphaned."""
    data = pd.DataFrame(
        {"date": "2016-01-01", "text": [f"Text {i}" for i in range(20)], "label": "a"}
    )
    [task] = tasks_of(**keys("model", data))
    train, validation, test = (
        Texts.of(*p.values()) for p in (task.train, task.validation, task.test)
    )
    adapt = Adapt(Checkpoint("abc"), train, AdaptRecipe(), seed=1)
    model = Checkpoint("abc", adapt.key)
    finetune = Fit(FineTuning(model, Recipe()), (Portion(train),), (validation,), seed=1)
    others = Predict(finetune, test), Perplexity(model, test, 256)
    assert [job.key for job in (adapt, finetune, *others)] == GOLDEN


def test_appending_a_period_changes_no_key(jobs):
    repeated = DATA.head(40).assign(date="2020-01-01", label="SPORT")
    assert jobs() < jobs(pd.concat([DATA, rows(2020, 120), repeated]))


def test_appending_a_period_changes_no_key_with_groups(jobs):
    longer = pd.concat([DATA, rows(2020, 120), DATA.head(40).assign(date="2020-01-01")])
    longer["author"] = [f"author {i % 97}" for i in range(len(longer))]
    grouped = {"task": {"group": "author"}}
    assert jobs(longer.head(len(DATA)), **grouped) < jobs(longer, **grouped)


def test_what_changes_no_result_changes_no_key(jobs, tmp_path, world_model):
    DATA.to_parquet(tmp_path / "data.parquet")
    moved = shutil.copytree(world_model, tmp_path / "moved")
    assert jobs() == jobs(DATA.sample(frac=1, random_state=0))
    assert jobs() == jobs(tmp_path / "data.parquet", model=moved)
    assert jobs() == jobs(
        name="x", metric="accuracy", energy={"country": "FRA"}, task={"name": "y"}
    )
    assert jobs(finetune={}) == jobs(finetune={"epochs": 10, "learning_rate": 2e-5})
    assert jobs() < jobs(seeds=3)
    assert jobs(kind=Adapt) == jobs(kind=Adapt, finetune={"epochs": 1}, seeds=[7])


def test_every_setting_that_changes_a_result_changes_its_key(jobs):
    assert set(CHANGES) == set(AdaptRecipe.model_fields)
    finetuned, adapted = jobs(kind=Fit | Predict, finetune={}), jobs(kind=Adapt, adapt={})
    for name, value in CHANGES.items():
        if name != "mask_rate":
            assert not finetuned & jobs(finetune={name: value}), name
        if name not in ("eval_steps", "patience"):
            assert not adapted & jobs(adapt={name: value}), name


def test_other_weights_texts_labels_or_seeds_change_the_key(jobs, tmp_path):
    finetuned = jobs(kind=Fit)
    assert not jobs() & jobs(model=tiny_model(tmp_path / "other", words=WORDS, seed=1))
    assert not finetuned & jobs(DATA.assign(text=DATA.text.str.upper()))
    assert not finetuned & jobs(DATA.assign(label=list(DATA.label[::-1])))
    assert not finetuned & jobs(seeds=[3, 4])


def test_a_models_recipe_wins_over_a_tasks_over_the_studys(tmp_path, world_model):
    model = {"name": "tiny", "source": str(world_model), "finetune": {"epochs": 10}}
    task = {"finetune": {"epochs": 3, "warmup": 0.5}}
    made = planned(tmp_path, keys(world_model, DATA, chain=True, task=task, models=[model]))
    recipes = {job.learner.recipe for job in made.graph.jobs.values() if isinstance(job, Fit)}
    assert [(r.epochs, r.warmup, r.learning_rate) for r in recipes] == [(10, 0.5, 1e-2)]
