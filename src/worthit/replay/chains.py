"""A chain of the study file to its rounds of language modelling, and its control."""

from dataclasses import dataclass, replace

from worthit.jobs.graph import Graph, check_size
from worthit.jobs.language_model import Adapt
from worthit.replay.lineage import Lineage, Model
from worthit.replay.study import Study
from worthit.study import entries
from worthit.study.errors import InputError
from worthit.study.periods import Period, Unit
from worthit.tasks import splits
from worthit.tasks.corpus import Corpus, held_out
from worthit.tasks.history import History
from worthit.tasks.parts import Part
from worthit.tasks.spans import check_resolution, span


@dataclass(frozen=True)
class Rounds:
    lineages: list[Lineage]  # the chain, then its control
    samples: dict[Period, Part]  # for perplexity
    warnings: list[str]


def periods_of(chain: entries.ChainEntry, corpus: Corpus, unit: Unit) -> list[Period]:
    place = f"chain {chain.name!r}"
    check_resolution(place, corpus.resolution, unit)
    start, end = span(place, list(corpus.periods), chain.start, chain.end, unit)
    return [period for period in corpus.periods if start <= period <= end]


def build_chain(
    chain: entries.ChainEntry,
    base: Model,
    corpus: Corpus,
    tasks: list[History],
    study: Study,
    graph: Graph,
) -> Rounds:
    place = f"chain {chain.name!r}"
    if base.origin is not None and not base.origin.language_model:
        raise InputError(
            f"{place}: its base {base.name!r} has no next-token or masked-LM head, so it cannot "
            "be trained further on plain text. Choose a base that has one; this can stay as a "
            "static model."
        )
    periods = periods_of(chain, corpus, study.period)
    start, end = periods[0], periods[-1]
    samples = corpus.samples(periods, study.perplexity.texts_per_period)
    papers = study.scope == "paper"
    check_size(len(periods) * (len(samples) if papers else 1))
    notes = list(corpus.notes)
    if chain.control and not papers:
        notes.append('its control enters no verdict, and is trained only with scope = "paper".')
    if gaps := end.index - start.index + 1 - len(periods):
        notes.append(f"{gaps} period(s) from {start} to {end} have no text, and so no checkpoint.")

    def advance(name: str, parent: Model, job: Adapt, period: Period) -> Model:
        graph.add(job, f"adapt {name}@{period}")
        checkpoint = replace(job.model, round=job.key)
        return Model(f"{name}@{period}", base.entry, parent, period, base.origin, checkpoint)

    main: list[Model] = []
    control: list[Model] = []
    for period in periods:
        excluded = held_out(tasks, samples, period)
        text = corpus.training_text(period, excluded)
        if chain.texts_per_period is not None:
            text = splits.draw(text, chain.texts_per_period, seed=0)
        if not text:
            notes.append(f"all the text of {period} is held out, so it has no checkpoint.")
            continue
        parent = main[-1] if main else base
        assert parent.checkpoint is not None
        job = Adapt(parent.checkpoint, graph.texts(text), study.adapt, seed=period.index)
        main.append(advance(chain.name, parent, job, period))
        if not control:
            control.append(main[0])
        elif chain.control and papers:
            # A new draw each round, so that the control is not starved of unseen text.
            assert main[0].until is not None and control[-1].checkpoint is not None
            old = splits.draw(
                corpus.training_text(main[0].until, excluded), len(text), period.index
            )
            if not old:
                raise InputError(f"{place}: the control has no text left. Choose a later `start`.")
            job = replace(
                job, model=control[-1].checkpoint, texts=graph.texts(old), steps=job.total_steps
            )
            control.append(advance(f"{chain.name}-control", control[-1], job, period))
    if not main:
        raise InputError(
            f"{place}: no text is left to train on once validation, test and perplexity texts "
            "are held out. Give it a larger corpus."
        )
    lineages = [Lineage(chain.name, tuple(main))]
    if len(control) > 1:
        lineages.append(Lineage(f"{chain.name}-control", tuple(control), control_of=chain.name))
    return Rounds(lineages, samples, [f"Chain {chain.name}: {note}" for note in notes])
