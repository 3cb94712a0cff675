"""Writes the report folder."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock

from worthit.report.answer.option_table import option_table
from worthit.report.answer.summary import markdown
from worthit.report.formats import FORMATS
from worthit.report.lookup import Lookup
from worthit.report.page.document import page
from worthit.report.paper.figures import figures
from worthit.report.paper.paper_tables import tables
from worthit.scores.results import Findings
from worthit.store.files import check_writable, read_sealed, replacing, write_sealed
from worthit.store.overwriting import check_replaceable, fingerprint, spare_inputs

_RECORD = ".worthit-files"  # the checksums of the last report's files, by name
_LOCK = ".worthit-lock"
_ALWAYS = ("results.json", "predictions.parquet", "summary.md", "report.html")
_SOMETIMES = re.compile(
    r"tables/(options|scores|recipe|deviations|significance|footprint)\.(csv|md|tex)"
    r"|figures/(cost|(timeline|history|gain)-[\w.-]+)\.(svg|pdf|png)"
)


def check_report(out: Path, force: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuse a folder in which a report would replace a user's file. Call it before any work."""
    check_writable(out, "--out")
    with FileLock(out / _LOCK) if (out / _LOCK).exists() else nullcontext():
        ours = _recorded(out)
        # Which tables and figures a study has is known only from its last report.
        names = ours or [path.relative_to(out).as_posix() for path in sorted(out.glob("*/*"))]
        names = [*_ALWAYS, *filter(_SOMETIMES.fullmatch, names)]
        spare_inputs([out / name for name in names], inputs)
        for name in names:
            check_replaceable(out / name, ours.get(name, ()), force)


def write_report(findings: Findings, predictions: pa.Table, out: Path, force: bool = False) -> Path:
    """Write every file of the report into `out`, and return the path of `report.html`."""
    with FileLock(out / _LOCK):  # so that the files of two runs are never mixed
        _write_files(findings, predictions, out, force)
    return out / "report.html"


def _write_files(findings: Findings, predictions: pa.Table, out: Path, force: bool) -> None:
    ours, written = _recorded(out), {}
    for name, content in _files(findings, predictions):
        check_replaceable(out / name, ours.get(name, ()), force)
        written[name] = [hashlib.sha256(content).hexdigest()[:32]]
        # Both versions are on record while a kill could leave either.
        ours[name] = [*ours.get(name, ())[-1:], *written[name]]
        write_sealed(out / _RECORD, {"files": ours})
        with replacing((out / name).resolve()) as draft:
            draft.write_bytes(content)
    for name in filter(_SOMETIMES.fullmatch, ours.keys() - written.keys()):
        if (out / name).is_file() and fingerprint(out / name) in ours[name]:
            (out / name).unlink()
    write_sealed(out / _RECORD, {"files": written})


def _files(findings: Findings, predictions: pa.Table) -> Iterator[tuple[str, bytes]]:
    """Yield each file's name and content: the numbers first, so that no fault can cost them."""
    yield "results.json", f"{findings.model_dump_json(indent=1)}\n".encode()
    parquet = pa.BufferOutputStream()
    pq.write_table(predictions, parquet, compression="zstd")
    yield "predictions.parquet", parquet.getvalue().to_pybytes()
    yield "summary.md", markdown(findings).encode()

    lookup = Lookup(findings)
    all_tables = [*filter(None, [option_table(lookup)]), *tables(lookup)]
    all_figures = figures(lookup)
    for table in all_tables:
        for suffix, render in FORMATS.items():
            yield f"tables/{table.name}.{suffix}", render(table).encode()
    for drawn in all_figures:
        for suffix, content in drawn.chart.files.items():
            yield f"figures/{drawn.stem}.{suffix}", content
    yield "report.html", page(lookup, all_tables, all_figures).encode()


def _recorded(out: Path) -> dict[str, list[str]]:
    """Return the checksums that the last report's files may have."""
    if record := read_sealed(out / _RECORD):
        return dict(record["files"])
    # A report of 0.1.0 has no checksums, only a list of its tables and figures.
    names: list[str] = []
    with suppress(OSError, ValueError, LookupError, TypeError):
        versions = json.loads((out / "results.json").read_bytes())["setup"]["versions"]
        if versions["worthit"] == "0.1.0":
            names = list(_ALWAYS)
        listed = (out / _RECORD).read_text("utf-8").splitlines()
        if all(map(_SOMETIMES.fullmatch, listed)):
            names = [*_ALWAYS, *listed]
    return {name: [fingerprint(out / name)] for name in names if (out / name).is_file()}
