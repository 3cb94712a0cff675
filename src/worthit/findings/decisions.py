"""Each task's history, replayed: its options gathered for the judge."""

from worthit.energy.carbon import Carbon
from worthit.findings.costs import Costs
from worthit.findings.guessing import Guess
from worthit.findings.results import AVERAGE, ChainShare, Decision, PeriodGain
from worthit.findings.scoreboard import Scoreboard
from worthit.findings.verdicts import Candidate, Judge, between, gain_row
from worthit.jobs.choices import Choice
from worthit.jobs.design import Design
from worthit.jobs.lineage import Line
from worthit.stats.gain import Measure, mean_of
from worthit.study.options import KEEP, Option
from worthit.tasks.load import When


def decisions(design: Design, board: Scoreboard, costs: Costs) -> list[Decision]:
    found = [_dated(design, board, costs, task, choice) for task, choice in design.choices.items()]
    undated = [name for name in board.parts_of(AVERAGE) if name not in design.choices]
    return [*found, _undated(design, board, costs, undated)] if design.undated_options else found


def _current(design: Design, options: list[Option]) -> str | None:
    current = design.study.decision.current
    return str(current) if current in options else None


def _dated(design: Design, board: Scoreboard, costs: Costs, task: str, choice: Choice) -> Decision:
    def candidate(option: Option) -> Candidate:
        name, served = str(option), design.served[task, str(option)][design.study.seeds[0]]
        return Candidate(
            name,
            board.over(task, name, choice.judged),
            Carbon() if option == KEEP else costs.beyond_keep(task, name, len(choice.judged)),
            max((s.classifier.fresh_labels for s in served.values()), default=0),
            option.kind == "continuous",
            board.over(task, str(Option("adapt-once", option.subject)), choice.judged),
        )

    test_labels = sum(board.examples(task, when) for when in choice.judged)
    judge = Judge([candidate(o) for o in choice.options], design.study.decision, test_labels)
    recommended, reason = judge.recommend()
    chains = {option.subject for option in choice.options if option.kind == "continuous"}
    return Decision(
        task=task,
        periods=[str(when) for when in choice.judged],
        recommended=recommended,
        options=[
            option.model_copy(update={"by_period": _by_period(board, task, option.name, choice)})
            for option in judge.options()
        ],
        reason=reason if choice.judged else "history",
        min_gain=design.study.decision.min_gain,
        current=_current(design, choice.options),
        test_labels=test_labels,
        unlearnt=Guess(board.data[task], board).shows_no_learning(design.baseline.name),
        chains=[
            _share(board, task, design.lines[line.control_of], line, choice.judged)
            for line in design.lines.values()
            if line.control_of is not None and line.control_of in chains and choice.judged
        ],
    )


def _by_period(board: Scoreboard, task: str, option: str, choice: Choice) -> list[PeriodGain]:
    gains = []
    for when in choice.served:
        own = board.measure(task, option, when)
        if own is not None and (estimate := between(own, board.measure(task, "keep", when))):
            gain = gain_row(estimate).model_dump()
            gains.append(PeriodGain(**gain, period=str(when), score=own.mean))
    return gains


def _share(
    board: Scoreboard, task: str, chain: Line, control: Line, periods: list[When]
) -> ChainShare:
    def following(line: Line) -> Measure | None:
        serving = [(line.at(when + -1), when) for when in periods if when is not None]
        return mean_of([board.measure(task, m.name, when) if m else None for m, when in serving])

    keep, first = (board.over(task, name, periods) for name in ("keep", chain.members[0].name))
    return ChainShare(
        chain=chain.name,
        first_round=gain_row(between(first, keep)),
        more_training=gain_row(between(following(control), first)),
        newer_text=gain_row(between(following(chain), following(control))),
    )


def _undated(design: Design, board: Scoreboard, costs: Costs, tasks: list[str]) -> Decision:
    options = design.undated_options
    candidates = []
    for option in options:
        member = design.members[option.subject] if option.subject else design.baseline
        measure = mean_of([board.measure(task, member.name) for task in tasks])
        cost = Carbon() if option == KEEP else costs.switch(member)
        candidates.append(Candidate(str(option), measure, cost))
    predicted = not any(board.tasks[task].imported for task in tasks)
    test_labels = sum(board.examples(task) for task in tasks) if predicted else None
    judge = Judge(candidates, design.study.decision, test_labels)
    recommended, reason = judge.recommend()
    return Decision(
        task=AVERAGE,
        periods=[],
        recommended=recommended,
        options=judge.options(),
        reason=reason,
        min_gain=design.study.decision.min_gain,
        current=_current(design, options),
        test_labels=test_labels,
    )
