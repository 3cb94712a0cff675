"""Whether the extra `train` is installed, which brings torch and transformers."""

from importlib.util import find_spec

from worthit.study.errors import InputError

INSTALL = 'pip install ".[train]"'


def is_installed() -> bool:
    return all(map(find_spec, ("torch", "transformers")))


def require(what: str) -> None:
    """Refuse `what`, the subject of a sentence, if the extra is not installed."""
    if not is_installed():
        raise InputError(
            f"{what} needs torch and transformers, which the plain install leaves out. "
            f"To add them, run `{INSTALL}` in a clone of worthit."
        )
