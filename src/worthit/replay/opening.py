"""Opens a study with its store, and finds the files of its models."""

import os
from pathlib import Path

from worthit.energy.carbon import Grid
from worthit.jobs.outputs import checkpoint_folder
from worthit.replay.lineage import Model
from worthit.replay.study import Study
from worthit.store.store import Store
from worthit.study.errors import InputError

Place = str | Path | None


def open_study(source: Study | str | Path, store: Place) -> tuple[Study, Store]:
    study = source if isinstance(source, Study) else Study.load(source)
    Grid.of(study.energy)  # an unknown country is refused now, not after the training
    folder = study.folder / ".worthit" if store is None else Path(store)
    # A store that exists may be read-only: `report` can still read it.
    return study, Store(folder if folder.is_dir() else check_writable(folder, "--store"))


def check_writable(folder: Path, flag: str) -> Path:
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(
            f"Cannot write to {folder}, since {existing} is not a writable folder. "
            f"Name another with {flag}."
        )
    return folder


def folder_of(model: Model, store: Store) -> Path:
    if model.origin is None:
        raise InputError(f"{model.name!r} has imported scores only. Give it a `source`.")
    if model.round is None:
        return model.origin.files()
    if store.result(model.round) is None:
        raise InputError(f"{model.name} has not been trained yet. `worthit run` trains it.")
    return checkpoint_folder(store, model.round)
