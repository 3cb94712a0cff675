"""The paper's three research questions, answered in words from a study's numbers."""

from dataclasses import dataclass

from worthit.report.answer.paragraphs import perplexity_change
from worthit.report.lookup import Lookup
from worthit.report.units import carbon, change, count, listing, points
from worthit.scores.results import AVERAGE, Gain, LineageRow, MeanAlignment, ModelRow
from worthit.study.units import distance, figure, mass


@dataclass(frozen=True)
class Reply:
    short: str
    paragraphs: list[str]


_NO_CHECKPOINTS = Reply("Not tested.", ["This study has no continuously trained checkpoints."])
_NO_RESULTS = Reply("Unavailable.", ["The results that would tell are missing."])
_NO_TASKS = "Without a labelled task there are no scores to compare."


def over_time(lookup: Lookup) -> Reply:
    """RQ1: do scores rise along a line, and does it help to match the test data's period?"""
    if not lookup.lines:
        return _NO_CHECKPOINTS
    trends, paragraphs = [], []
    for line in lookup.lines:
        sentences = []
        if trend := lookup.trend(line.name, lookup.overall):
            trends.append(trend)
            sentences += _trend(line, trend, lookup)
        sentences += filter(None, [perplexity_change(line, lookup)])
        paragraphs += [" ".join(sentences), _alignment(line, lookup) if trend else ""]
    paragraphs = [text for text in paragraphs if text]
    if not lookup.tasks:
        return Reply("Not tested on a task.", [*paragraphs, _NO_TASKS])
    if not trends:
        return Reply("Unavailable.", [*paragraphs, "Too few checkpoints have scores for a trend."])
    scores = (lookup.score(name, lookup.overall) for line in lookup.lines for name in line.models)
    one_seed = any(len(score.seeds or ()) == 1 for score in scores if score)
    if one_seed or all(trend.low is None or trend.few_seeds for trend in trends):
        return Reply("Too few seeds to tell.", paragraphs)
    shorts = {1: "Yes.", 0: "No clear sign of it.", -1: "No, they fall."}
    directions = {trend.direction for trend in trends}
    return Reply(shorts[directions.pop()] if len(directions) == 1 else "It varies.", paragraphs)


def _trend(line: LineageRow, trend: Gain, lookup: Lookup) -> list[str]:
    unit = f"points a {lookup.findings.setup.period}"
    sentences = [
        f"From {line.models[0]} to {line.models[-1]}, the "
        f"{lookup.metric(lookup.overall).removeprefix('the ')} changes by {change(trend, unit)}."
    ]
    if len(lookup.top_tasks) > 1:
        slopes = {
            task: (lookup.trend(line.name, task) or Gain()).direction for task in lookup.top_tasks
        }
        clear = [
            f"{verb} on {listing(tasks)}"
            for verb, sign in (("rises", 1), ("falls", -1))
            if (tasks := [task for task in slopes if slopes[task] == sign])
        ]
        sentences += [f"Task by task, it clearly {', and '.join(clear)}."] if clear else []
    for control in lookup.findings.lines:
        if control.control_of == line.name and (flat := lookup.trend(control.name, lookup.overall)):
            sentences.append(
                "Its control, trained as long but on old text only, changes by "
                f"{change(flat, unit)}."
            )
    return sentences


def _alignment(line: LineageRow, lookup: Lookup) -> str:
    rows = [
        row
        for row in lookup.findings.mean_alignment
        if row.line == line.name and row.gain is not None
    ]
    question = "Does it help to use the checkpoint from the same period as the test texts?"
    if not rows:
        return f"{question} That is unavailable: it takes predictions on texts of those periods."
    return " ".join([question, *map(_aligned, rows)])


def _aligned(row: MeanAlignment) -> str:
    reading = {1: "it does", 0: "there is no clear sign of it", -1: "it does harm"}[row.direction]
    text = f"On {row.task}, {reading}: {change(row)}."
    if row.confounded:
        text += " With one test period, timing cannot be told apart from the amount of training."
    return text


def against_static(lookup: Lookup) -> Reply:
    """RQ2: does any checkpoint beat the best model that was never updated?"""
    contest = lookup.findings.static_against_adapted
    if not lookup.lines:
        return _NO_CHECKPOINTS
    if not lookup.tasks:
        return Reply("Not tested.", [_NO_TASKS])
    if not any(model.static for model in lookup.findings.models):
        return Reply("Not tested.", ["This study has no static model."])
    if contest is None or (level := lookup.mean(contest.static, AVERAGE)) is None:
        return _NO_RESULTS
    names = [*contest.better, *contest.unclear, *contest.worse]
    means = {name: mean for name in names if (mean := lookup.mean(name, AVERAGE)) is not None}
    if not means:
        return _NO_RESULTS
    best = max(means, key=means.__getitem__)
    key = (best, contest.static, AVERAGE, None)
    gap = next(
        (c for c in lookup.findings.comparisons if (c.model, c.baseline, c.task, c.period) == key),
        Gain(gain=means[best] - level),
    )
    chosen = "on validation data" if contest.chosen_by == "validation" else "by average score"
    tallies = (
        (contest.better, "clearly better"),
        (contest.worse, "clearly worse"),
        (contest.unclear, "too close to call"),
    )
    tally = listing(
        f"{len(group) or 'none'} {'are' if len(group) > 1 else 'is'} {reading}"
        for group, reading in tallies
        if group or reading == "clearly better"
    )
    text = (
        f"The best static model {chosen} is {contest.static}, which scores {points(level)}. "
        f"The best checkpoint, {best}, scores {points(means[best])}: a difference of "
        f"{change(gap)}, for this comparison alone. Of {count(len(names), 'checkpoint')}, "
        f"allowing for that many comparisons, {tally}."
    )
    if contest.better:
        return Reply("Yes." if len(contest.better) == len(names) else "Some do.", [text])
    return Reply("No clear sign of it." if means[best] > level else "No.", [text])


def at_what_cost(lookup: Lookup) -> Reply:
    """RQ3: the footprint of each line's newest checkpoint, beside the best static model's."""
    newest = [lookup.models[line.models[-1]] for line in lookup.lines]
    models = newest or [lookup.models[lookup.findings.setup.baseline]]
    known = [(model, kg) for model in models if (kg := _kg(model, lookup)) is not None]
    if not known:
        return _NO_RESULTS
    paragraphs = [_footprint(model, kg, lookup) for model, kg in known]
    return Reply(
        f"{'Up to ' if len(known) > 1 else ''}{mass(max(kg for _, kg in known))} CO₂e.", paragraphs
    )


def _kg(model: ModelRow, lookup: Lookup) -> float | None:
    return model.footprint.total_kg if lookup.averaged else model.footprint.adapt_kg


def _footprint(model: ModelRow, kg: float, lookup: Lookup) -> str:
    cost = model.footprint
    steps = [f"training up to {model.name}", *(["fine-tuning it"] if lookup.averaged else [])]
    work = f"fine-tuning {model.name}" if model.static else " and ".join(steps)
    text = f"In all, {work} emits {carbon(kg, cost.methods)}"
    text += f", as much as driving a car {distance(cost.km)}." if cost.km else "."
    if contest := lookup.findings.static_against_adapted:
        static = lookup.models[contest.static].footprint
        if static.total_kg:
            text += (
                f" That is {figure(kg / static.total_kg)} times the "
                f"{carbon(static.total_kg, static.methods)} of {contest.static}, "
                "the best static model."
            )
    return text
