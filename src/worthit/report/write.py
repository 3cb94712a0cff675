"""Writes the report folder."""

import re
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from worthit.report.figures import figures
from worthit.report.formats import FORMATS
from worthit.report.lookup import Lookup
from worthit.report.option_table import option_table
from worthit.report.page import page
from worthit.report.summary import markdown
from worthit.report.tables import tables
from worthit.scores.results import Findings
from worthit.store.files import replacing

# Lists the tables and figures of the last report, which are the only files that we ever remove.
_LEDGER = ".worthit-files"
_OURS = re.compile(r"(tables|figures)/\w[\w.-]*\.(csv|md|tex|svg|pdf|png)")


def write_report(findings: Findings, predictions: pa.Table, out: Path) -> Path:
    """Writes every file of the report into `out`, and returns the path of `report.html`."""
    # The numbers go first, so that a fault in drawing cannot cost them.
    _put(out / "results.json", f"{findings.model_dump_json(indent=1)}\n".encode())
    parquet = pa.BufferOutputStream()
    pq.write_table(predictions, parquet, compression="zstd")
    _put(out / "predictions.parquet", parquet.getvalue().to_pybytes())

    _put(out / "summary.md", markdown(findings).encode())

    lookup = Lookup(findings)
    all_tables = [*filter(None, [option_table(lookup)]), *tables(lookup)]
    all_figures = figures(lookup)
    files = {
        f"tables/{table.name}.{suffix}": render(table).encode()
        for table in all_tables
        for suffix, render in FORMATS.items()
    }
    for drawn in all_figures:
        for suffix, content in drawn.chart.files.items():
            files[f"figures/{drawn.stem}.{suffix}"] = content
    _replace_files(out, files)

    report = out / "report.html"
    _put(report, page(lookup, all_tables, all_figures).encode())
    return report


def _replace_files(out: Path, files: dict[str, bytes]) -> None:
    ledger = out / _LEDGER
    earlier = ledger.read_text("utf-8", "replace").splitlines() if ledger.is_file() else []
    for name in earlier:
        if name not in files and _OURS.fullmatch(name):
            (out / name).unlink(missing_ok=True)
    _put(ledger, "".join(f"{name}\n" for name in files).encode())
    for name, content in files.items():
        _put(out / name, content)


def _put(path: Path, content: bytes) -> None:
    """A reader sees the old file or the new one, never a part of either."""
    with replacing(path) as draft:
        draft.write_bytes(content)
