"""The models of a drafted study, and the options and recipes that go with them."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from worthit.drafting import guesses
from worthit.drafting.document import StudyFile
from worthit.drafting.folder import near
from worthit.drafting.options import AskOptions, key_of
from worthit.drafting.timeline import Timeline, sample_size
from worthit.engine.hub import locate, modules_of
from worthit.engine.model_files import has_lm_head, head_labels
from worthit.engine.usage import setfit_advice
from worthit.learners.entry import LEARNERS, READY_MADE, STAND_IN, ModelEntry
from worthit.learners.estimator import Estimator
from worthit.learners.learner import Traits
from worthit.policies.parse import parse, parse_all
from worthit.replay.expand import make_plan
from worthit.replay.plan import Plan
from worthit.replay.sources import pin
from worthit.replay.study import Study
from worthit.store.store import Store
from worthit.study.columns import Columns
from worthit.study.errors import InputError
from worthit.study.periods import Period
from worthit.study.recipe import AdaptRecipe, Recipe

_IN_PYTHON = "given_in_python:estimator"  # stands in a study for an estimator that is an object
_LINEAR = {"name": "linear", "learner": STAND_IN.name}
NAMES = ("deployed", "ours", "pipeline", "linear")  # those that the flags give their models
_CHOOSING = ("predictions", "estimator", "learner", "source")  # the keys that say which it is
_FEWEST_SAMPLED = 1000  # for fine-tuning, since a verdict needs rows to score

Entry = dict[str, Any]  # a [[models]] table
Texts = Callable[[], list[str]]


def traits(entry: Entry) -> Traits:
    return ModelEntry(**entry).traits


def learner_of(options: AskOptions, default: Traits) -> Traits | None:
    """Return the learner that the flags imply, or None if they choose no model."""
    named = options.model not in (None, "none")
    own = options.estimator is not None or options.predictions is not None
    if options.learner is not None:
        learner, flag = LEARNERS[options.learner].traits, f"--learner {options.learner}"
        if learner.tuned and (own or options.model == "none"):
            raise InputError(
                f"{flag} needs a model, and goes with neither --estimator nor --predictions. "
                f"Use --learner {STAND_IN.name}."
            )
        if learner.ready_made and not named:
            raise InputError(f"{flag} needs --model: your classifier's folder or Hub id.")
        return learner
    if named:
        located = locate(model := str(options.model))
        if not own and modules_of(model, located)[0].setfit:
            raise InputError(f"{setfit_advice(model)}. --learner linear takes its encoder alone.")
        if default.stand_in and head_labels(located.folder):
            return READY_MADE
    return STAND_IN if own else default if named else None


def named_models(options: AskOptions, learner: Traits, folder: Path, beside: Path) -> list[Entry]:
    """List the user's own models. An estimator's module may stand in the folder `beside`."""
    models: list[Entry] = []
    if options.predictions is not None:
        models.append({"name": "deployed", "predictions": options.predictions})
    if not (learner.stand_in or learner.tuned):
        source = {"source": _source(options, folder)} if learner.needs_source else {}
        models.append({"name": "ours", "learner": learner.name, **source})
    if isinstance(options.estimator, str):
        module = f"{Path(*options.estimator.partition(':')[0].split('.'))}.py"
        home = next((p for p in (folder, Path.cwd(), beside) if (p / module).is_file()), folder)
        elsewhere = {} if home == folder else {"folder": near(home, folder)}
        models.append({"name": "pipeline", "estimator": options.estimator, **elsewhere})
    elif options.estimator is not None:
        models.append({"name": "pipeline", "estimator": _IN_PYTHON})
    return models


def put_own_models(file: StudyFile, options: AskOptions, named: list[Entry] | None) -> bool:
    """Put `named` in place of the models that flags chose before, and tell whether any changed.

    If the flags name none, those stay that are not forgotten. So do models that were added by hand.
    """
    earlier: list[Entry] = file.get("models")
    first = file.get("baseline") or earlier[0]["name"]
    linear = [m for m in earlier if traits(m).stand_in and m["name"] in (first, *NAMES)][:1]
    own = [m for m in earlier if m["name"] in (first, *NAMES) and m not in linear]
    if named is None:
        forgotten = {"model" if flag == "learner" else flag for flag in options.forget}
        named = [m for m in own if (traits(m).chosen_by or "model") not in forgotten]
        named = [m for m in named if not (options.model == "none" and traits(m).tuned)]
    same = {tuple(map(m.get, _CHOOSING)): m for m in own}
    named = [same.get(tuple(map(m.get, _CHOOSING)), m) for m in named]
    if named == own:
        return False
    others = [m for m in earlier if m not in own + linear]
    file.put_entries("models", [*named, *(linear or [_LINEAR]), *others])
    file.put("baseline", None)
    gone = [m["name"] for m in own if m not in named]
    file.put_entries("chains", [c for c in file.get("chains") or () if c["base"] not in gone])
    return True


def put_confidence(file: StudyFile, options: AskOptions) -> None:
    """Name the column of the logged model's confidences. That model is the study's first."""
    if options.confidence is None:
        return
    if file.get("models.0.predictions") is None:
        raise InputError(
            "--confidence names the column of a logged model's confidences, so it needs "
            "--predictions. Any other model gives its own."
        )
    file.put(key_of("confidence"), options.confidence)


def put_encoder(file: StudyFile, options: AskOptions, afresh: bool, texts: Texts) -> str:
    """Give the linear model the encoder that is named, or guess one. Return the reason for it."""
    models = file.get("models")
    places = [at for at, model in enumerate(models) if traits(model).stand_in]
    as_is = any(traits(model).ready_made for model in models)
    if options.model not in (None, "none") and not (as_is or traits(models[0]).tuned):
        encoder = guesses.Encoder(_source(options, file.path.parent), None, "")
    elif options.model == "none" or (afresh and any("estimator" in model for model in models)):
        encoder = guesses.Encoder(None, None, "")
    elif not afresh:
        return ""
    elif (encoder := guesses.encoder_for(texts())).source and as_is:
        try:  # `--model` names the classifier, so it cannot say `none` as well
            locate(encoder.source)
        except InputError:
            encoder = guesses.Encoder(None, None, f"{encoder.source} could not be downloaded")
    if places and models[places[0]].get("source") != encoder.source:
        keys = {"source": encoder.source, "max_length": encoder.max_length, "revision": None}
        for key, value in keys.items():
            file.put(f"models.{places[0]}.{key}", value)
    return encoder.why


def has_named_encoder(models: list[Entry]) -> bool:
    """Tell whether the linear model reads an encoder that worthit would not have guessed."""
    guessable = (None, guesses.ENGLISH, guesses.ENGLISH_ONNX, guesses.MULTILINGUAL)
    return any(traits(model).stand_in and model.get("source") not in guessable for model in models)


def put_options(file: StudyFile, options: AskOptions, before: list[Entry]) -> None:
    """List the options for a quick learner. The routines of the models `before` carry over."""
    models, names = file.get("models"), [model["name"] for model in file.get("models")]
    trained = next(model for model in models if traits(model).trainable)
    abilities: set[str] = set(traits(trained).abilities)
    if options.estimator is not None:
        home = (file.path.parent / trained.get("folder", ".")).resolve()
        abilities = Estimator.of(trained["name"], options.estimator, home).abilities
    routines = list(map(parse, guesses.routines(file.study().period)))
    listed = [f"switch:{model['name']}" for model in models[1:] if not traits(model).logged]
    was = next((model["name"] for model in before if traits(model).trainable), None)
    for policy in parse_all(file.get("decision.options") or (), names):
        if policy.model in (None, was) and policy.buys_labels and not policy.lineage:
            routines.append(policy.without("model"))
        elif policy.model in names[1:]:
            listed.append(str(policy))
    prefix = "" if trained is models[0] else f"switch:{trained['name']}+"
    listed += [f"{prefix}{policy}" for policy in routines if policy.asks <= abilities]
    file.put("decision.options", list(dict.fromkeys(listed)))


def starter_for(options: AskOptions, folder: Path, texts: Texts) -> guesses.Starter:
    """Return the encoder to fine-tune: the one that is named, or one that suits the texts."""
    starter = guesses.starter_model(guesses.is_english(texts()))
    if options.model is None:
        return guesses.paper_starter(starter) if options.paper else starter
    rate = 5e-5 if has_lm_head(locate(str(options.model)).folder) else None
    starter = replace(starter, name="ours", source=_source(options, folder), why="you named it")
    return replace(starter, learning_rate=2e-5, adapt_rate=rate)


def put_fine_tuning(
    file: StudyFile, starter: guesses.Starter, times: Timeline, replays: bool
) -> str:
    """Write the recipe of a model to fine-tune and, if it `replays`, a chain and options.

    Return the reason for the model.
    """
    task, until = file.get("task"), Period.parse(str(file.get("task.train_until")))
    old = [count for period, count in times.labels.items() if period <= until]
    sampled = task.get("rows_per_period")
    if (fewer := sample_size(old, starter.old_labels)) and file.is_open("task.rows_per_period"):
        sampled = min(filter(None, [max(fewer, _FEWEST_SAMPLED), sampled]))
        file.put("task.rows_per_period", sampled, guessed=True)
    epochs, steps = guesses.epochs_and_eval_steps(sum(min(n, sampled or n) for n in old))
    options = ["fresh-labels:200", "switch:linear", "switch:linear+fresh-labels:200"]
    keys: dict[str, Any] = {
        "seeds": "auto",
        "scope": "verdict" if replays else "advice",
        "finetune.learning_rate": starter.learning_rate,
        "finetune.epochs": epochs,
        "finetune.eval_steps": steps,
        "finetune.max_length": starter.max_length,
        "perplexity.texts_per_period": 100,
    }
    if starter.adapt_rate and replays:
        options[1:1] = ["adapt-once:dct", "continuous:dct"]
        chain: Entry = {"name": "dct", "base": starter.name, "start": str(until)}
        chain |= {"texts_per_period": starter.texts_per_period}
        others = [each for each in file.get("chains") or () if each["name"] != "dct"]
        file.put_entries("chains", [chain, *others])
        corpus = {key: task[key] for key in ("file", *Columns.model_fields) if key in task}
        keys |= {"chains.0.corpus": corpus, "chains.0.end": task.get("end")}
        keys["adapt.learning_rate"] = starter.adapt_rate
        keys["adapt.max_length"] = starter.max_length
    for key, value in (keys | {"decision.options": options * replays}).items():
        file.put(key, value)
    return starter.why


def put_paper(file: StudyFile, texts: Texts) -> str:
    """Turn a study of fine-tuning into the paper's protocol. Return a line that says so."""
    base = file.get("models.0")
    if not file.get("chains"):
        raise InputError(
            f"--paper trains {base['source']} further on plain text, but it has no head that "
            "predicts tokens. Name the model that it was trained from, or leave --model out."
        )
    source, rate = guesses.larger_than(base["source"], guesses.is_english(texts()))
    larger: Entry = {"name": "larger", "source": source}
    if rate != file.get("finetune.learning_rate"):
        larger["finetune"] = {"learning_rate": rate}
    file.put_entries("models", [base, larger])
    options = ["continuous:dct", "continuous:dct-control", "adapt-once:dct", "switch:larger"]
    keys = {"seeds": 5, "scope": "paper", "chains.0.control": True, "advice": None}
    for key, value in (keys | {"decision.options": [*options, "fresh-labels:200"]}).items():
        file.put(key, value)
    return (
        f"As in the paper, a chain of {base['name']} is set against its control and against "
        f"{source}, with five seeds. For another static model, edit the `source` of larger."
    )


def put_lora(file: StudyFile, rank: int) -> None:
    """Set `lora` in the recipes in use. A rate that is only the default gives way to LoRA's."""
    recipes = {"finetune": Recipe()} | ({"adapt": AdaptRecipe()} if file.get("chains") else {})
    for table, plain in recipes.items():
        file.put(f"{table}.lora", rank)
        for key in (table, *(f"models.{at}.{table}" for at in range(len(file.get("models"))))):
            if file.get(f"{key}.learning_rate") == plain.learning_rate:
                file.put(f"{key}.learning_rate", None)


def plan_with_models(study: Study, store: Store, estimator: object) -> Plan:
    """Plan a drafted study, with an estimator that is an object in the place of its name."""
    entries = list(study.models)
    for at, entry in enumerate(entries):
        if entry.estimator == _IN_PYTHON:
            if isinstance(estimator, str | None):
                raise InputError(
                    "The study's estimator was an object, which is not saved. Pass it to "
                    "worthit.ask again, or drop it with --forget estimator."
                )
            entries[at] = entry.model_copy(update={"estimator": estimator})
        elif entry.source is not None and entry.traits.stand_in:
            try:
                pin(entry, study.folder, store, may_load=True)
            except InputError as error:
                remedy = "Or add --model none: n-grams alone need no download."
                raise InputError(f"{error} {remedy}") from None
    return make_plan(study.model_copy(update={"models": tuple(entries)}), store)


def _source(options: AskOptions, folder: Path) -> str:
    path = Path(os.path.expanduser(str(options.model)))
    return near(path, folder) if path.is_dir() else str(options.model)
