"""Which options a decision weighs, and on which periods."""

from dataclasses import dataclass

from worthit.jobs.lineage import Line, Member
from worthit.study import entries
from worthit.study.errors import InputError, suggestion
from worthit.study.options import KEEP, Option
from worthit.study.periods import Period
from worthit.tasks.load import TaskData, When

DEFAULT_FRESH_LABELS = 200


@dataclass(frozen=True)
class Choice:
    options: list[Option]  # `keep` first
    references: list[Option]  # not judged, but needed to judge the others
    served: list[When]
    judged: list[When]
    warnings: list[str]


def asked_for(decision: entries.Decision) -> list[Option]:
    return [*(decision.options or ()), *([decision.current] if decision.current else [])]


def check_options(
    decision: entries.Decision, members: dict[str, Member], lines: dict[str, Line]
) -> None:
    for option in asked_for(decision):
        known, what = (members, "model") if option.kind == "switch" else (lines, "chain")
        if option.subject is not None and option.subject not in known:
            hint = suggestion(option.subject, known) if known else "The study has no [[chains]]."
            raise InputError(f"decision: in {str(option)!r}, there is no such {what}. {hint}")


def dated_choice(
    task: TaskData,
    decision: entries.Decision,
    baseline: Member,
    members: dict[str, Member],
    lines: dict[str, Line],
) -> Choice:
    until = task.train_until
    assert until is not None
    notes = []
    later = [when for when in task.test if when is not None and when > until]
    served = [when for when in later if baseline.can_serve(when)]
    if served != later:
        notes.append(
            f"the baseline {baseline.name} has seen text until {baseline.seen(until.unit)}, so "
            "only later periods are replayed."
        )
    judged = [when for when in served if when >= until + 2]
    if not judged:
        notes.append(
            f"more history is needed for a verdict. No update can differ from `keep` before "
            f"{until + 2}, and there is no period to test from then on. Add newer data, choose an "
            "earlier `train_until`, or a shorter `period`."
        )
    if not any(task.is_later(when) for when in task.test):
        notes.append("no period follows `train_until`, so its overall score is of the old ones.")

    wanted = [KEEP, *asked_for(decision)]
    if decision.options is None:
        wanted[1:1] = _defaults(baseline, members, lines)
    options = []
    for option in dict.fromkeys(wanted):
        obstacle = _obstacle(option, until, judged, baseline, members, lines)
        if obstacle is None:
            options.append(option)
        elif option == decision.current:
            raise InputError(f"decision.current: {option} cannot serve {task.name}: {obstacle}.")
        else:
            notes.append(f"{option} is no option: {obstacle}.")
    references = [
        Option("adapt-once", option.subject) for option in options if option.kind == "continuous"
    ]
    return Choice(
        options,
        [option for option in dict.fromkeys(references) if option not in options],
        list(served),
        list(judged),
        [f"Task {task.name}: {note}" for note in notes + _shortfalls(task, options, judged, lines)],
    )


def _defaults(baseline: Member, members: dict[str, Member], lines: dict[str, Line]) -> list[Option]:
    options = [Option("recalibrate"), Option("fresh-labels", fresh=DEFAULT_FRESH_LABELS)]
    for line in lines.values():
        if line.control_of is None:
            options += [Option("adapt-once", line.name), Option("continuous", line.name)]
    in_lines = {member for line in lines.values() for member in line.members}
    others = [m for m in members.values() if m not in in_lines and m is not baseline]
    return options + [Option("switch", member.name) for member in others if member.checkpoint]


def _obstacle(
    option: Option,
    until: Period,
    judged: list[Period],
    baseline: Member,
    members: dict[str, Member],
    lines: dict[str, Line],
) -> str | None:
    if option.subject is None:
        return None
    if option.kind == "switch":
        member = members[option.subject]
        if member is baseline:
            return "that is the baseline"
        if judged and not member.can_serve(judged[0]):
            return f"it has seen text until {member.seen(until.unit)}, so cannot serve {judged[0]}"
        return None if member.checkpoint else "the model has no `source`"
    line = lines[option.subject]
    if line.at(until) is None:
        return f"its first checkpoint has seen text from after train_until ({until})"
    return None if all(m.checkpoint for m in line.members) else "a checkpoint has no `source`"


def _shortfalls(
    task: TaskData, options: list[Option], judged: list[Period], lines: dict[str, Line]
) -> list[str]:
    if not judged:
        return []
    notes = []
    since = {p: len(part) for p, part in task.train.items() if p and p < judged[-1]}
    for count in dict.fromkeys(o.fresh for o in options if isinstance(o.fresh, int)):
        if few := {p: n for p, n in since.items() if task.is_later(p) and n < count}:
            fewest = min(few, key=few.__getitem__)
            notes.append(
                f"{len(few)} period(s) have fewer than {count} training labels ({fewest} has "
                f"{few[fewest]}). fresh-labels:{count} takes all of them there, and counts those."
            )
    for name in dict.fromkeys(str(o.subject) for o in options if o.kind == "continuous"):
        last = lines[name].members[-1]
        if (seen := last.seen(judged[-1].unit)) and seen + 1 < judged[-1]:
            notes.append(f"{name} ends at {seen}, so {last.name} serves every period after it.")
    return notes
