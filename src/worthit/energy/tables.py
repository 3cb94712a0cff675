"""CodeCarbon's tables, read without importing it, which takes longer than a small job."""

import csv
import json
from importlib.util import find_spec
from pathlib import Path
from typing import Any


def _read(name: str) -> str:
    spec = find_spec("codecarbon")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("No module named 'codecarbon'")
    return (Path(spec.origin).parent / "data" / name).read_text(encoding="utf-8")


def rated_powers() -> dict[str, float]:
    """Each processor's thermal design power in watts, by name."""
    _, *rows = csv.reader(_read("hardware/cpu_power.csv").splitlines())
    return {name: float(watts) for name, watts in rows if watts.replace(".", "", 1).isdecimal()}


def energy_mixes() -> dict[str, dict[str, Any]]:
    """Each country's grid, by its three-letter code."""
    return dict(json.loads(_read("private_infra/global_energy_mix.json")))
