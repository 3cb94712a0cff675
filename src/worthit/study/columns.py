"""The keys that say how a table of texts is read, which tasks and corpora share."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from worthit.study.recipe import Table


def _values(value: object) -> object:
    """One value or a list of them. A cell is compared as text, so `false` is "false"."""
    listed = value if isinstance(value, list | tuple) else [value]
    return tuple(str(each).lower() if isinstance(each, bool) else each for each in listed)


def _label(value: object) -> object:
    if isinstance(value, str) and not value.strip():
        raise ValueError("a new name cannot be empty. For no label, use `unlabelled`")
    return str(value) if isinstance(value, int) else value


def _one_or_several(value: object) -> object:
    if isinstance(value, list | tuple) and len(value) < 2:
        if not value:
            raise ValueError("the list of columns is empty")
        return value[0]
    return value


_Values = Annotated[tuple[str, ...], BeforeValidator(_values)]


class Columns(Table):
    """How to read a table of texts. A column that is not named is guessed."""

    text: Annotated[str | tuple[str, ...], BeforeValidator(_one_or_several)] | None = None
    date: str | None = None
    date_format: str | None = None
    encoding: str | None = None
    header: bool = True
    table: str | None = None
    where: dict[str, Annotated[_Values, Field(min_length=1)]] | None = None
    unlabelled: _Values = ()
    rename: dict[str, Annotated[str, BeforeValidator(_label)]] | None = None
    accept: _Values = ()

    def reading(self) -> dict[str, Any]:
        """These keys, as keyword arguments of `Source`."""
        return {key: getattr(self, key) for key in Columns.model_fields}


READING_KEYS = frozenset(Columns.model_fields) - {"date", "date_format"}  # those of any file
