"""A study's results for Python: DataFrames over `results.json`."""

import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import ValidationError

from worthit.report.answer import paragraphs as words
from worthit.report.page import notebook
from worthit.scores import results
from worthit.study.errors import InputError

if TYPE_CHECKING:
    from pandas import DataFrame


class Results:
    """What a run found: the answer, and the tables of `results.json` as DataFrames.

    It stays what it was, whatever is run in its folder later.

    Example:
        >>> import worthit
        >>> folder = worthit.run("study.toml").report.parent
        >>> worthit.Results.load(folder).predictions.columns[:3].tolist()
        ['model', 'task', 'period']
    """

    def __init__(
        self, findings: results.Findings, predictions: pa.Table | None, folder: Path
    ) -> None:
        self._findings, self._predictions, self._folder = findings, predictions, folder.absolute()

    @classmethod
    def load(cls, folder: str | Path) -> "Results":
        """Open what a run wrote: its report folder, or the `results.json` in it."""
        path = Path(folder) / "results.json" if Path(folder).is_dir() else Path(folder)
        try:
            findings = results.Findings.model_validate_json(path.read_bytes())
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        except ValidationError as error:
            newer = any(found["loc"] == ("schema",) for found in error.errors())
            cause = "is from a newer worthit, or another program" if newer else "is damaged"
            raise InputError(f"{path} {cause}. `worthit report` writes it again.") from None
        with suppress(OSError, pa.ArrowException):
            return cls(findings, pq.read_table(path.with_name("predictions.parquet")), path.parent)
        return cls(findings, None, path.parent)

    @property
    def answer(self) -> str:
        """The sentences that open the report."""
        return " ".join(words.answer(self._findings))

    @property
    def advice(self) -> dict[str, Any] | None:
        """The first dated task's advice, with the fields of `decisions[].advice`, or None."""
        return next((d.advice.model_dump() for d in self._findings.decisions if d.advice), None)

    @property
    def report(self) -> Path:
        """The path of `report.html`: a copy in a temporary folder, once a run has replaced it."""
        from worthit.report.write import write_report

        with suppress(OSError, ValidationError):
            there = results.Findings.model_validate_json(
                (self._folder / "results.json").read_bytes()
            )
            if there.model_dump_json() == self._findings.model_dump_json():
                return self._folder / "report.html"
        self._copy = tempfile.TemporaryDirectory(prefix="worthit-")
        self._folder = Path(self._copy.name)
        return write_report(self._findings, self._predictions or pa.table({}), self._folder)

    @property
    def models(self) -> "DataFrame":
        """A row for each model, with the fields of its footprint as columns too."""
        models = self._findings.models
        return _frame([m.model_dump(exclude={"footprint"}) | dict(m.footprint) for m in models])

    @property
    def scores(self) -> "DataFrame":
        """Each model's score on each task and period."""
        return _table(self._findings.scores, results.Score)

    @property
    def perplexity(self) -> "DataFrame":
        """Each model's perplexity on each period's text. An encoder's is marked `pseudo`."""
        return _table(self._findings.perplexity, results.PerplexityRow)

    @property
    def comparisons(self) -> "DataFrame":
        """The gain of models over their baselines, with intervals."""
        return _table(self._findings.comparisons, results.ComparisonRow)

    @property
    def trends(self) -> "DataFrame":
        """How the scores move along each lineage of checkpoints."""
        return _table(self._findings.trends, results.Trend)

    @property
    def alignment(self) -> "DataFrame":
        """Whether the checkpoint of a task's own time does best on it."""
        return _table(self._findings.alignment, results.Alignment)

    @property
    def decisions(self) -> "DataFrame":
        """A row for each option, beside its decision's task, periods and recommendation."""
        shared = ["task", "periods", "recommended"]
        rows = [
            decision.model_dump(include=set(shared)) | option.model_dump()
            for decision in self._findings.decisions
            for option in decision.options
        ]
        own = [name for name in results.OptionRow.model_fields if name != "name"]
        return _frame(rows, [*shared, "name", *own])

    @property
    def predictions(self) -> "DataFrame":
        """Every test prediction."""
        if self._predictions is None:
            raise InputError(
                f"{self._folder} had no whole predictions.parquet. `worthit report` writes it."
            )
        return self._predictions.to_pandas()

    @property
    def jobs(self) -> dict[str, int]:
        """The number of jobs that `ran`, were `reused`, `failed` or are `missing`."""
        return self._findings.jobs.model_dump()

    @property
    def spent(self) -> dict[str, Any]:
        """The time, energy and carbon that the study took."""
        return self._findings.spent.model_dump()

    @property
    def warnings(self) -> list[str]:
        """What to know before trusting the answer."""
        return list(self._findings.warnings)

    def __repr__(self) -> str:
        return f"<Results of {self._findings.name!r}: {self.answer}>"

    def _repr_html_(self) -> str:
        return notebook.snippet(self._findings)


def _table(rows: Sequence[results.Row], kind: type[results.Row]) -> "DataFrame":
    subjects = ("model", "baseline", "line", "task", "period")
    columns = sorted(kind.model_fields, key=lambda name: name not in subjects)
    return _frame([row.model_dump() for row in rows], columns)


def _frame(rows: list[dict[str, Any]], columns: list[str] | None = None) -> "DataFrame":
    import pandas

    return pandas.DataFrame(rows, columns=columns)
