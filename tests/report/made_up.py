"""Invented findings of every shape that the report must handle."""

import math
import random
from itertools import pairwise

import pyarrow as pa

from worthit.scores import results as r
from worthit.study.recipe import AdaptRecipe, Recipe

PREDICTIONS = pa.table({"model": ["small"], "row": [0], "gold": ["a"], "predicted": ["b"]})
HOSTILE = '=1+<script>alert("x")</script> $a_^$ \\input{x} & 50% [bold]|*é* 中文🙂\x1b[2J/../x'


def gain(value, half):
    return {"gain": value, "low": value - half, "high": value + half}


def model(name, adapt=0.0, finetune=4e-4, *, method="modelled", **fields):
    total = None if finetune is None else adapt + finetune
    footprint = r.Footprint(
        adapt_kg=adapt,
        finetune_kg=finetune,
        total_kg=total,
        kwh=total and total / 0.475,
        km=total and total / 0.1079,
        methods=[method] if total else [],
    )
    usual = {"revision": None, "parent": None, "until": None, "parameters": 4_400_000}
    usual |= {"source": None, "root": name, "static": "parent" not in fields}
    return r.ModelRow(name=name, footprint=footprint, **usual | fields)


def task(name, **fields):
    usual = {"parent": None, "metric": "macro-f1", "in_average": True, "imported": False}
    return r.TaskRow(
        name=name, **usual | {"periods": [], "train_until": None, "about": None} | fields
    )


def score(name, task, mean, period=None, sd=0.8):
    ends = {"low": sd and mean - 1.24 * sd, "high": sd and mean + 1.24 * sd}
    rest = {"metric": "macro-f1", "seeds": None, "examples": 400}
    return r.Score(model=name, task=task, period=period, mean=mean, sd=sd, **ends, **rest)


def option(name, value, half=1.0, kg=0.0, labels=0, periods=(), keep=(), **fields):
    verdict = "worth it" if value - half > 1 else "inconclusive"
    verdict = "not worth it" if value + half < 1 else verdict
    steps = [2 * value * (at + 1) / (len(periods) + 1) for at in range(len(periods))]
    by_period = [
        r.PeriodGain(period=period, score=base + step, **gain(step, 1.3 * half))
        for period, base, step in zip(periods, keep, steps, strict=True)
    ]
    settle = r.Settle(seeds=12, test_labels=1200)
    usual = {"verdict": verdict, "bar": 1.0, "methods": ["modelled"] if kg else []}
    usual |= {"settle": settle if verdict == "inconclusive" else None, "by_period": by_period}
    usual |= {"score": value + (sum(keep) / len(keep) if keep else 60)}
    return r.OptionRow(name=name, extra_kg=kg, labels=labels, **gain(value, half) | usual | fields)


def decision(options, recommended="keep", reason="finding", **fields):
    usual = {"task": "topic", "periods": ["2018", "2019", "2020"], "min_gain": 1.0}
    usual |= {"current": None, "test_labels": 1200}
    return r.Decision(options=options, recommended=recommended, reason=reason, **usual | fields)


def findings(models, period="year", seeds=(1, 2, 3), comparisons_listed=(), **fields):
    setup = r.Setup(
        period=period,
        seeds=list(seeds),
        baseline=models[0].name,
        comparisons=list(comparisons_listed),
        recipes=[
            r.RecipeUsed(kind="finetune", applies_to="all", settings=Recipe().model_dump()),
            r.RecipeUsed(
                kind="finetune", applies_to="large", settings=Recipe(epochs=3).model_dump()
            ),
            r.RecipeUsed(kind="adapt", applies_to="all", settings=AdaptRecipe().model_dump()),
        ],
        grid=r.GridRow(g_per_kwh=475, source="the world average", pue=1.0),
        versions={"worthit": "0.1.0", "torch": "2.13.0"},
        hardware=["A 2-core processor"],
        precisions=["bf16"],
    )
    lists = "lines tasks scores perplexity comparisons trends alignment mean_alignment decisions"
    usual = {name: [] for name in [*lists.split(), "drift", "missing", "warnings"]}
    usual |= {
        "name": "News topics",
        "static_against_adapted": None,
        "jobs": r.Jobs(ran=60, reused=4, failed=0, missing=0),
        "spent": r.Spent(kg=0.0121, kwh=0.0255, seconds=263, methods=["modelled"]),
    }
    return r.Findings(schema=1, setup=setup, models=models, **usual | fields)


def comparison(name, baseline, task, value, half=1.0, p_boostsa=None):
    p = math.erfc(abs(value) / half * 1.96 / math.sqrt(2))
    tests = {"p": p, "p_adjusted": min(1, 4 * p), "p_boostsa": p_boostsa}
    return r.ComparisonRow(
        model=name, baseline=baseline, task=task, period=None, **gain(value, half), **tests
    )


def dated(months=0, name="topic", chain="dct", base="small", label="Sports"):
    """A dated task with a chain, its control and every kind of option."""
    noise = random.Random(1)
    periods = [f"{2018 + at // 12}-{at % 12 + 1:02d}" for at in range(months)]
    periods = periods or [str(year) for year in range(2016, 2021)]
    judged, last = periods[2:], len(periods) - 1
    source = {"source": "google/bert_uncased_L-2_H-128_A-2", "revision": "30b0a37ccaaa32f3" * 2}
    models = [model(base, **source), model("large", finetune=3e-3, parameters=66_000_000)]
    lines = [
        r.LineageRow(name=chain, models=[f"{chain}@{period}" for period in periods]),
        r.LineageRow(
            name=f"{chain}-control",
            models=[f"{chain}@{periods[0]}", *(f"{chain}-control@{p}" for p in periods[1:])],
            control_of=chain,
        ),
    ]
    keep = [75 - 22 * at / last + noise.gauss(0, 1) for at in range(len(periods))]
    lift = {base: 0.0, "large": 3.1}
    for line in lines:
        for at, (parent, checkpoint) in enumerate(pairwise([base, *line.models])):
            if checkpoint not in lift:
                lift[checkpoint] = 0.7 + (0.3 if line.control_of else 1.1) * at / last
                place = {"parent": parent, "until": periods[at], "root": base}
                models.append(model(checkpoint, 6e-4 * (at + 1), **place))
    scores, perplexity = [], []
    for each in models:
        means = [
            value + lift[each.name] + noise.gauss(0, 0.4) * (each.name != base) for value in keep
        ]
        scores += [score(each.name, name, *pair) for pair in zip(means, periods, strict=True)]
        scores += [score(each.name, t, sum(means[1:]) / last) for t in (name, r.AVERAGE)]
        for at, period in enumerate(periods):
            seen = period <= (each.until or "") and "-control@" not in each.name
            value = (80 + 20 * at / last) * (1 - 0.1 * lift[each.name] - 0.08 * seen)
            perplexity.append(
                r.PerplexityRow(model=each.name, period=period, value=value, texts=200)
            )
    along = {"periods": judged, "keep": keep[2:]}
    once = r.Gain(**gain(0.5, 0.9))
    options = [
        option("keep", 0, 0, frontier=True, **along),
        option("recalibrate", 1.6, 1.5, 2e-6, frontier=True, **along),
        option("self-label", -1.2, 1.4, 1.6e-3, **along),
        option("fresh-labels:200", 9.4, 2.6, 1.4e-3, 600, frontier=True, **along),
        option("fresh-labels:all", 12.1, 2.9, 3.3e-3, 9100, frontier=True, **along),
        option(f"adapt-once:{chain}", 0.7, 1.1, 6e-4, **along),
        option(f"continuous:{chain}", 1.2, 1.3, 3.6e-3, against_adapt_once=once, **along),
        option(f"continuous:{chain}+fresh-labels:200", 10.2, 2.7, 3.9e-3, 600, **along),
        option("switch:large", 3.1, 1.9, 2.6e-3, note="It may have seen later text.", **along),
    ]
    share = r.ChainShare(
        chain=chain,
        first_round=r.Gain(**gain(0.7, 0.8)),
        more_training=r.Gain(**gain(0.2, 0.5)),
        newer_text=r.Gain(**gain(0.3, 0.6)),
    )
    labels = [label, "Politics and elections", "Disasters", "Health", "Business"]
    shares = {}
    for at, period in enumerate(periods):
        weights = [3 - at / last, 4, 3, 0.3 + 5 * (at / last) ** 3, 1]
        shares[period] = {key: w / sum(weights) for key, w in zip(labels, weights, strict=True)}
    drift = r.Drift(
        task=name,
        keep_before=keep[0],
        slope=r.Gain(**gain(-22 / last, 4 / last)),
        shares=shares,
        labels=[
            r.LabelDrift(label=key, before=80, after=41 + 9 * at) for at, key in enumerate(labels)
        ],
        new_words=[
            r.NewWord(word=word, period=periods[-1 - at % 3], texts=90 - 9 * at)
            for at, word in enumerate(["covid", "huawei", "novichok", "lockdown", label])
        ],
    )
    checkpoints = [each.name for each in models[2:]]
    return findings(
        models,
        "month" if months else "year",
        lines=lines,
        tasks=[task(name, periods=periods, train_until=periods[0])],
        scores=scores,
        perplexity=perplexity,
        comparisons=[
            comparison(each.name, base, t, lift[each.name], p_boostsa=0.004 / lift[each.name] ** 3)
            for each in models[1:]
            for t in (name, r.AVERAGE)
        ],
        trends=[
            r.Trend(line=line.name, task=t, slope=slope, low=slope - 0.2, high=slope + 0.2)
            for line, slope in zip(lines, (0.27, 0.08), strict=True)
            for t in (name, r.AVERAGE)
        ],
        mean_alignment=[r.MeanAlignment(line=chain, task=name, confounded=False, **gain(0.1, 0.4))],
        static_against_adapted=r.StaticAgainstAdapted(
            static="large",
            chosen_by="validation",
            better=[],
            worse=checkpoints[:3],
            unclear=checkpoints[3:],
        ),
        decisions=[
            decision(options, "fresh-labels:200", "gain", task=name, periods=judged, chains=[share])
        ],
        drift=[drift],
        warnings=[f"{label} has under 10 test examples in {periods[1]}: intervals are too narrow."],
    )


def monthly():
    return dated(months=36)


def imported():
    """Sixteen models on eight tasks, with declared costs and no predictions."""
    noise = random.Random(2)
    sizes = {"plain-base": 0.17, "plain-large": 0.69, "social-base": 0.1, "social-large": 0.43}
    models = [
        model(name, 0, kg, method="declared", parameters=int(355e6 if "large" in name else 125e6))
        for name, kg in sizes.items()
    ]
    quarters = ["2019-Q4", *(f"{2020 + at // 4}-Q{at % 4 + 1}" for at in range(11))]
    names = [quarter[2:].replace("Q", "") for quarter in quarters]
    for at, (parent, name) in enumerate(pairwise([None, *names])):
        place = {
            "parent": parent,
            "until": quarters[at],
            "root": names[0],
            "parameters": int(125e6),
        }
        models.append(
            model(name, 6.169 * (13 if at == 11 else at), 0.17, method="declared", **place)
        )
    levels = [61, 64.2, 63.9, 66.4, *(64.3 - 0.07 * at for at in range(12))]
    tasks = ["emoji", "emotion", "hate", "irony", "offensive", "sentiment", "stance", "topic"]
    scores = []
    for each, level in zip(models, levels, strict=True):
        wobble = [noise.gauss(0, 0.15) for _ in tasks]
        for at, name in enumerate(tasks):
            scores.append(score(each.name, name, level + 4 * at - 14 + wobble[at], sd=0.5 + at / 4))
        scores.append(score(each.name, r.AVERAGE, level + sum(wobble) / 8, sd=None))
    gains = {each.name: level - 61 for each, level in zip(models, levels, strict=True)}
    options = [option("keep", 0, 0)] + [
        option(
            f"switch:{each.name}",
            gains[each.name],
            1.7,
            each.footprint.total_kg - 0.17,
            methods=["declared"],
        )
        for each in models[1:]
    ]
    return findings(
        models,
        "quarter",
        name="Published scores",
        lines=[r.LineageRow(name=names[0], models=names)],
        tasks=[task(name, imported=True) for name in tasks],
        scores=scores,
        comparisons=[
            comparison(each.name, "plain-base", name, gains[each.name], 2.5)
            for each in models[1:]
            for name in [*tasks, r.AVERAGE]
        ],
        trends=[r.Trend(line=names[0], task=r.AVERAGE, slope=-0.07, low=-0.15, high=0.01)],
        static_against_adapted=r.StaticAgainstAdapted(
            static="social-large",
            chosen_by="average",
            better=[],
            worse=names[2:],
            unclear=names[:2],
        ),
        decisions=[decision(options, "switch:social-large", "gain", task=r.AVERAGE, periods=[])],
        spent=r.Spent(kg=0, kwh=0, seconds=0, methods=[]),
    )


def single():
    """One model, one undated task, one seed."""
    return findings(
        [model("small")],
        seeds=[1],
        tasks=[task("emotion")],
        scores=[score("small", name, 61.24, sd=None) for name in ("emotion", r.AVERAGE)],
        decisions=[decision([option("keep", 0, 0)], task=r.AVERAGE, periods=[])],
    )


def chains_only():
    whole = dated()
    kept = {"lines": whole.lines, "perplexity": whole.perplexity}
    return findings(whole.models, **kept)


def empty():
    """A dated study of which no job has run."""
    whole = dated()
    nothing = dict.fromkeys(["adapt_kg", "finetune_kg", "total_kg", "kwh", "km"])
    unknown = {"footprint": r.Footprint(**nothing, methods=[]), "parameters": None}
    options = [
        r.OptionRow(
            name=each.name, extra_kg=None, labels=each.labels, verdict="inconclusive", bar=1
        )
        for each in whole.decisions[0].options
    ]
    drift = {"keep_before": None, "slope": r.Gain(), "labels": [], "new_words": None}
    return findings(
        [each.model_copy(update=unknown) for each in whole.models],
        lines=whole.lines,
        tasks=whole.tasks,
        decisions=[decision(options, reason="missing", test_labels=None)],
        drift=[whole.drift[0].model_copy(update=drift)],
        jobs=r.Jobs(ran=0, reused=0, failed=1, missing=63),
        missing=[f"fine-tune small on topic, seed {seed}: has not run" for seed in range(64)],
        spent=r.Spent(kg=0, kwh=0, seconds=0, methods=[]),
    )


def hostile():
    names = {"name": HOSTILE, "chain": f"@{HOSTILE}", "base": f"[{HOSTILE}", "label": HOSTILE}
    return dated(**names).model_copy(update={"name": HOSTILE})


ALL = [monthly, imported, single, chains_only, empty, hostile]
