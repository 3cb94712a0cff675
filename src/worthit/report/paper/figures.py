"""Which figures a study gets, and the names of their files."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING

from worthit.report.lookup import Lookup
from worthit.report.plots import over_time
from worthit.scores.results import AVERAGE
from worthit.study.errors import InputError

if TYPE_CHECKING:
    from worthit.report.paper.canvas import Chart

# Even in four-byte letters, this leaves a file name under the usual limit of 255 bytes.
_LONGEST_NAME = 50


@dataclass(frozen=True)
class Drawn:
    kind: str
    task: str | None
    stem: str
    chart: "Chart"


def figures(lookup: Lookup) -> list[Drawn]:
    """Draw the paper's figures. Other studies get none, since matplotlib is slow to load."""
    if not lookup.follows_paper:
        return []
    if find_spec("matplotlib") is None:
        raise InputError(
            "The paper's figures need matplotlib, which the plain install leaves out. Run "
            "`pip install matplotlib`, and then this command again."
        )
    from worthit.report.paper.canvas import house_style

    names = file_names([AVERAGE, *lookup.tasks])
    with house_style():
        return [
            Drawn(kind, task, kind if task is None else f"{kind}-{names[task]}", chart)
            for kind, task, chart in _charts(lookup)
            if chart is not None
        ]


def _charts(lookup: Lookup) -> Iterator[tuple[str, str | None, "Chart | None"]]:
    from worthit.report.paper import model_charts, option_charts

    yield "cost", None, model_charts.cost(lookup)
    timelines = {task: model_charts.timeline(lookup, task) for task in lookup.tasks}
    if len(lookup.averaged) == 1:
        timelines[AVERAGE] = timelines[lookup.averaged[0]]
    else:
        timelines[AVERAGE] = model_charts.timeline(lookup, AVERAGE)
    yield from (("timeline", task, chart) for task, chart in timelines.items())
    # For the undated decision, gain against carbon is the cost figure over again.
    for decision in lookup.findings.decisions:
        if decision.task != AVERAGE:
            yield "history", decision.task, option_charts.line_chart(over_time(decision, lookup))
            yield "gain-carbon", decision.task, option_charts.against_carbon(decision)
            yield "gain-labels", decision.task, option_charts.against_labels(decision)


def file_names(tasks: list[str]) -> dict[str, str]:
    """Safe names that differ even where a file system ignores case. Plain names keep their own."""
    safe = {
        task: re.sub(r"[^\w.-]+|\.{2,}", "-", unicodedata.normalize("NFC", task))[:_LONGEST_NAME]
        for task in tasks
    }
    names: dict[str, str] = {}
    for task in sorted(tasks, key=lambda task: safe[task] != task):
        name = safe[task]
        if name.casefold() in {taken.casefold() for taken in names.values()}:
            name += f"-{hashlib.sha256(task.encode(errors='replace')).hexdigest()[:8]}"
        names[task] = name
    return names
