"""The model card of an exported checkpoint or classifier."""

from dataclasses import dataclass, field
from typing import Any

from huggingface_hub import ModelCardData

from worthit.energy.carbon import Carbon
from worthit.learners.exports import Exported
from worthit.report import units
from worthit.report.answer import money
from worthit.report.formats import markdown_text
from worthit.report.lookup import Lookup
from worthit.scores.advice import LOSS, Advice
from worthit.scores.results import Decision, Findings, ModelRow
from worthit.stats.stakes import Stakes
from worthit.study.units import mass


@dataclass(frozen=True)
class Card:
    title: str
    model: str
    carbon: Carbon
    hardware: list[str]  # of the jobs that made it; empty if none did
    features: Carbon = field(default_factory=Carbon)  # the part of `carbon` that an encoder took
    causal: bool = False  # whether it is a decoder
    task: str | None = None
    option: str | None = None
    exported: Exported | None = None  # None for a checkpoint
    rows: int = 0  # that it was trained on
    periods: list[str] = field(default_factory=list)  # of those rows
    seed: int | None = None  # None if every seed gives the same
    stakes: Stakes | None = None  # where errors are priced
    notes: list[str] = field(default_factory=list)  # on how it stands to the model in service


def export_notes(advice: Advice, decision: Decision, lookup: Lookup) -> list[str]:
    """Say how the advice's model compares with the one in service, and whether it was due."""
    stand_in = lookup.models[advice.in_service].stand_in
    old = "a stand-in as old as your model" if stand_in else "the one in service"
    lead = "The model in service is too new for a lead over it to be measured."
    if advice.lead is not None and advice.metric == LOSS:
        side = "less" if advice.lead >= 0 else "more"
        saved = money.cash(abs(advice.lead) * (decision.mean_error or 0), decision)
        lead = (
            f"In the latest periods, such a model cost {saved} {side} "
            f"than {old}, in {money.losses(decision)} for 100 texts."
        )
    elif advice.lead is not None:
        lead = (
            f"In the latest periods, such a model scored {units.signed(advice.lead)} points of "
            f"{units.metric_name(advice.metric)} against {old}."
        )
    notes = [lead + " Your own model was not measured." * stand_in]
    if not advice.retrain_now:
        later = f"the next one is at the end of {advice.next_update}"
        notes.append(f"No update was due: {later if advice.next_update else 'none is planned'}.")
    return notes


def model_card(card: Card, findings: Findings) -> str:
    models = {model.name: model for model in findings.models}
    lineage = [models[card.model]]
    while lineage[0].source is None and lineage[0].parent is not None:
        lineage.insert(0, models[lineage[0].parent])
    base, grid = lineage[0], findings.setup.grid
    facts = [f"Study: {findings.name}"]
    if base.revision is not None:
        facts.append(f"Base model: {base.name}, revision {base.revision}")
    if lineage[1:]:
        periods = ", ".join(str(model.until) for model in lineage[1:])
        facts.append(f"Trained further as a language model on the text of: {periods}")
    if exported := card.exported:
        seeded = "" if card.seed is None else f" (seed {card.seed})"
        labels = ", ".join(dict.fromkeys(exported.saved.labels))
        facts.append(f"{exported.how}{seeded}, with the labels: {labels}")
    if exported and models[card.model].stand_in:
        facts.append("This is worthit's own linear stand-in, not an update of your classifier")
        if card.stakes and not card.stakes.errors:
            facts.append("Errors are priced, so it aims at accuracy, and seldom gives a rare label")
    if card.stakes and card.stakes.errors and models[card.model].trainable:
        facts.append("The command predict and worthit.load weigh each label by its error's price")
    if card.stakes and card.stakes.review is not None:
        facts.append(
            f"A row is marked for review where its expected loss is above {card.stakes.review:g}"
        )
    if card.rows:
        facts.append(f"Training rows: {card.rows:,}")
    if card.periods:
        facts.append(f"Periods of the training labels: {', '.join(card.periods)}")
    if card.hardware:
        facts.append(
            f"Training{', without the pretraining of the base model' if base.revision else ''}: "
            f"{units.carbon(card.carbon.kg, card.carbon.methods)}, at {grid.g_per_kwh:g} g per kWh "
            f"({grid.source})"
        )
    if card.features.kg:
        facts.append(
            f"Of that, {mass(card.features.kg)} went into the encoder's features. A later update "
            "with the same encoder and store reuses those of unchanged periods"
        )
    lines = [
        f"---\n{_metadata(card, base).to_yaml()}\n---\n",
        f"# {markdown_text(units.sentence(card.title))}\n",
        *(f"- {markdown_text(fact)}" for fact in facts),
        *(f"- {markdown_text(note)}" for note in card.notes),
        *([f"\n## Use\n\n{exported.usage}"] if exported else []),
        *_scores(card, findings),
    ]
    return "\n".join(lines) + "\n"


def _metadata(card: Card, base: ModelRow) -> ModelCardData:
    library = card.exported.library if card.exported else "transformers"
    language_model = "text-generation" if card.causal else "fill-mask"
    emissions: dict[str, Any] | None = None
    # The Hub's schema has no place for an unknown amount.
    if card.hardware and card.carbon.kg is not None:
        emissions = {
            "emissions": 1000 * card.carbon.kg,  # the Hub takes grams
            "source": f"worthit with CodeCarbon ({units.provenance(card.carbon.methods)})",
            "hardware_used": "; ".join(card.hardware),
        }
        if library == "transformers":  # a linear head is neither of the Hub's two kinds
            emissions["training_type"] = "fine-tuning" if card.task else "pre-training"
    return ModelCardData(
        library_name=library,
        pipeline_tag="text-classification" if card.task else language_model,
        base_model=_hub_id(base),
        co2_eq_emissions=emissions,
    )


def _hub_id(model: ModelRow) -> str | None:
    """A folder on the user's machine has no place in a card that may be published."""
    return None if str(model.revision).startswith("sha256:") else model.source


def _scores(card: Card, findings: Findings) -> list[str]:
    decisions = [d for d in findings.decisions if d.task == card.task]
    replayed = [o for d in decisions for o in d.options if o.name == card.option and o.by_period]
    untested = ""
    if decisions and card.rows:
        untested = (
            "This very model was not tested: it is trained on every label that its option may "
            "read, the test rows included. "
        )
    if replayed:
        metric = next(task.metric for task in findings.tasks if task.name == card.task)
        rows = [(card.task, p.period, metric, p.score) for p in replayed[0].by_period]
        note = (
            f"These are the scores of the replay of {markdown_text(str(card.option))}, as means "
            "over seeds. Each period was served by a classifier that was built before it."
        )
    else:
        own = [s for s in findings.scores if s.model == card.model and card.task in (None, s.task)]
        rows = [
            (s.task, s.period or "overall", s.metric, s.mean) for s in own if s.task != "average"
        ]
        note = f"Means over seeds, of {markdown_text(card.model)} on each task's test rows."
    if any(d.advice and d.advice.metric != row[2] for d in decisions for row in rows):
        note += " The advice measures something else, so do not set its figures beside these."
    if not card.task:
        fits = [p for p in findings.perplexity if p.model == card.model]
        rows += [
            ("held-out text", p.period, "pseudo-" * p.pseudo + "perplexity", p.value) for p in fits
        ]
    if not rows:
        return [f"\n## Scores\n\n{untested.strip()}"] if untested else []
    return [
        f"\n## Scores\n\n{untested}{note}\n",
        "| Task | Period | Metric | Value |\n| --- | --- | --- | ---: |",
        *(
            f"| {' | '.join(markdown_text(str(cell)) for cell in row[:3])} | {row[3]:.2f} |"
            for row in rows
        ),
    ]
