"""Is updating your language model worth its cost?

The names in `__all__` are the whole public interface. Everything else may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from worthit.api.asking import ask
    from worthit.api.results import Results
    from worthit.api.scoring import compare
    from worthit.api.studies import run
    from worthit.replay.study import Study
    from worthit.serving.classifier import load
    from worthit.study.errors import InputError

__all__ = ["InputError", "Results", "Study", "ask", "compare", "load", "run"]

# Imported on first use, so that `worthit --help` waits for none of it.
_HOMES = {
    "InputError": "study.errors",
    "Results": "api.results",
    "Study": "replay.study",
    "ask": "api.asking",
    "compare": "api.scoring",
    "load": "serving.classifier",
    "run": "api.studies",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'worthit' has no attribute {name!r}")
    return getattr(import_module(f"worthit.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
