"""What the benchmarks share: the corpora, and the cost of a whole process."""

import json
import os
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

CORPORA = {name: f"corpora/{name}.csv.gz" for name in ("reddit", "jser", "cve", "arxiv")}
CORPORA["events"] = "events/events.csv"
OTHERS = {name: f"corpora/{name}.csv.gz" for name in ("hadoop", "jser-tags")}
SMALL = "google/bert_uncased_L-2_H-128_A-2"


class Timed(NamedTuple):
    printed: Any
    seconds: float
    cpu_seconds: float
    gb: float  # the peak resident set, of the process and its workers together


def data(name: str) -> Path:
    return Path(os.environ["WORTHIT_TEST_DATA"], (CORPORA | OTHERS).get(name, name)).absolute()


def timed(*arguments: object, **environment: str) -> Timed:
    """Run a Python command that prints JSON."""
    command, began, together = [sys.executable, *map(str, arguments)], time.perf_counter(), 0
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
        process = psutil.Popen(command, stdout=out, stderr=errors, env=os.environ | environment)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                together = max(together, sum(each.memory_info().rss for each in family))
            time.sleep(0.2)
        seconds, (_, status, used) = time.perf_counter() - began, ended
        out.seek(0)
        errors.seek(0)
        if status:
            sys.exit(errors.read().decode())
        peak = max(together, 1024 * used.ru_maxrss)
        return Timed(json.load(out), seconds, used.ru_utime + used.ru_stime, peak / 1e9)
