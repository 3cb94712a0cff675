"""Opens a study with its store, and finds the files of its models."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from worthit.energy.carbon import Grid
from worthit.files.sources import Source
from worthit.jobs.outputs import checkpoint_folder
from worthit.replay.lineage import Model
from worthit.replay.study import Study
from worthit.store.files import check_writable, nearest, scratch_folder
from worthit.store.store import Store
from worthit.study.errors import InputError

Place = str | Path | None


def open_study(source: Study | str | Path, store: Place) -> tuple[Study, Store]:
    study = source if isinstance(source, Study) else Study.load(source)
    Grid.of(study.energy)  # an unknown country is refused now, not after the training
    folder = study.folder / ".worthit" if store is None else Path(store)
    # A store that exists may be read-only: `report` can still read it.
    return study, Store(folder if folder.is_dir() else check_writable(folder, "--store"))


@contextmanager
def open_for_jobs(source: Path, place: Place) -> Iterator[tuple[Study, Store]]:
    """Open a study with a store that takes new jobs. If its own is read-only, they are not kept."""
    study = Study.load(source)
    root = study.folder / ".worthit" if place is None else Path(place)
    if os.access(nearest(root), os.W_OK) or (place is not None and not root.is_dir()):
        yield open_study(study, place)
        return
    with scratch_folder() as scratch:
        for kept in ("store.json", "results/**/*", "attempts/*/*", "models/*", "weights/*"):
            for file in filter(Path.is_file, root.glob(kept)):
                link = scratch / file.relative_to(root)
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(file.absolute())
        yield open_study(study, scratch)


def inputs_of(study: Study) -> Iterator[Path]:
    """Yield each file of data that the study reads."""
    named = [files for t in study.tasks for files in (t.file, t.train, t.validation, t.test)]
    for files in (*named, *(chain.corpus.file for chain in study.chains)):
        if files is not None:
            yield from Source(files).paths()
    yield from filter(None, [study.scores])


def folder_of(model: Model, store: Store) -> Path:
    if model.origin is None:
        raise InputError(f"{model.name!r} has imported scores only. Give it a `source`.")
    if model.round is None:
        return model.origin.files()
    if store.result(model.round) is None:
        raise InputError(f"{model.name} has not been trained yet. `worthit run` trains it.")
    return checkpoint_folder(store, model.round, model.origin.files)
