"""Columns of ours beside the user's, none of which is lost."""

from worthit.files.blocks import Record


class Additions:
    def __init__(self) -> None:
        self._renamed: dict[str, str] = {}

    def to(self, record: Record, **added: object) -> Record:
        """A column of the user's that has one of these names gets `_before` behind it."""
        for name in added:
            if name in record:
                free = f"{name}_before"
                while free in record:
                    free += "_before"
                record = {free if key == name else key: cell for key, cell in record.items()}
                self._renamed[name] = free
        return record | added

    @property
    def warnings(self) -> list[str]:
        return [
            f"Your own column {old!r} is written as {new!r}." for old, new in self._renamed.items()
        ]
