"""The files that jobs leave in the store, and how to read them without a model."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from worthit.engine.model_files import ROUND_ADAPTER, mount
from worthit.store.files import naming
from worthit.store.store import Store

MODEL = "model"
_PROBABILITIES = "probabilities.parquet"


def checkpoint_folder(
    store: Store, key: str, base: Callable[[], Path], scratch: Path | None = None
) -> Path:
    """Return the folder of a round's model. Only an adapter needs the `base` of its chain."""
    folder = store.folder(key) / MODEL
    return mount(folder, base(), scratch) if (folder / ROUND_ADAPTER).exists() else folder


def write_probabilities(
    folder: Path, labels: list[str], probabilities: NDArray[np.float32]
) -> None:
    """A column for each label, and a row for each text in the order of its part."""
    columns = [np.ascontiguousarray(column) for column in probabilities.T]
    table = pa.table(columns, names=labels)
    with naming(folder / _PROBABILITIES):
        pq.write_table(table, folder / _PROBABILITIES, use_dictionary=False, write_statistics=False)


def read_probabilities(folder: Path) -> tuple[list[str], NDArray[np.float32]]:
    table = pq.ParquetFile(folder / _PROBABILITIES).read(use_threads=False)
    return table.column_names, np.column_stack([column.to_numpy() for column in table.columns])
