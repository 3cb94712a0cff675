"""The model card of an exported checkpoint or classifier."""

from dataclasses import dataclass, field
from typing import Any

from huggingface_hub import ModelCardData

from worthit.energy.carbon import Carbon
from worthit.report import units
from worthit.report.formats import markdown_text
from worthit.scores.results import Findings, ModelRow


@dataclass(frozen=True)
class Card:
    title: str
    model: str
    carbon: Carbon
    task: str | None = None
    option: str | None = None
    labels: list[str] = field(default_factory=list)
    periods: list[str] = field(default_factory=list)  # of the labels that it was trained on
    seed: int | None = None


def model_card(card: Card, findings: Findings) -> str:
    models = {model.name: model for model in findings.models}
    lineage = [models[card.model]]
    while lineage[0].source is None and lineage[0].parent is not None:
        lineage.insert(0, models[lineage[0].parent])
    base, grid = lineage[0], findings.setup.grid
    facts = [f"Study: {findings.name}", f"Base model: {base.name}, revision {base.revision}"]
    if lineage[1:]:
        periods = ", ".join(str(model.until) for model in lineage[1:])
        facts.append(f"Trained further by masked language modelling on the text of: {periods}")
    if card.task is not None:
        facts.append(f"Fine-tuned with seed {card.seed} on the labels: {', '.join(card.labels)}")
    if card.periods:
        facts.append(f"Periods of the training labels: {', '.join(card.periods)}")
    facts.append(
        f"Training, without the base model's own pretraining: "
        f"{units.carbon(card.carbon.kg, card.carbon.methods)}, at {grid.g_per_kwh:g} g per kWh "
        f"({grid.source})"
    )
    lines = [
        f"---\n{_metadata(card, base, findings).to_yaml()}\n---\n",
        f"# {markdown_text(units.sentence(card.title))}\n",
        *(f"- {markdown_text(fact)}" for fact in facts),
        *_scores(card, findings),
    ]
    return "\n".join(lines) + "\n"


def _metadata(card: Card, base: ModelRow, findings: Findings) -> ModelCardData:
    emissions: dict[str, Any] = {
        "emissions": None
        if card.carbon.kg is None
        else 1000 * card.carbon.kg,  # the Hub takes grams
        "source": f"worthit with CodeCarbon ({units.provenance(card.carbon.methods)})",
        "training_type": "fine-tuning" if card.task else "pre-training",
        "geographical_location": findings.setup.grid.source,
        "hardware_used": "; ".join(findings.setup.hardware),
    }
    return ModelCardData(
        library_name="transformers",
        pipeline_tag="text-classification" if card.task else "fill-mask",
        base_model=_hub_id(base),
        co2_eq_emissions=emissions,
    )


def _hub_id(model: ModelRow) -> str | None:
    """A folder on the user's machine has no place in a card that may be published."""
    return None if str(model.revision).startswith("sha256:") else model.source


def _scores(card: Card, findings: Findings) -> list[str]:
    decisions = [d for d in findings.decisions if d.task == card.task]
    replayed = [o for d in decisions for o in d.options if o.name == card.option and o.by_period]
    if replayed:
        metric = next(task.metric for task in findings.tasks if task.name == card.task)
        rows = [(card.task, p.period, metric, p.score) for p in replayed[0].by_period]
        note = (
            "Means over seeds, from replaying this option: each period was served by a classifier "
            "built before it. This folder holds the one for the period after the last, which has "
            "no test rows yet."
        )
    else:
        own = [s for s in findings.scores if s.model == card.model and card.task in (None, s.task)]
        rows = [
            (s.task, s.period or "overall", s.metric, s.mean) for s in own if s.task != "average"
        ]
        note = "Means over seeds, after fine-tuning on each task."
    if not card.task:
        fits = [p for p in findings.perplexity if p.model == card.model]
        rows += [("held-out text", p.period, "pseudo-perplexity", p.value) for p in fits]
    if not rows:
        return []
    return [
        f"\n## Scores\n\n{note}\n",
        "| Task | Period | Metric | Value |\n| --- | --- | --- | ---: |",
        *(
            f"| {' | '.join(markdown_text(str(cell)) for cell in row[:3])} | {row[3]:.2f} |"
            for row in rows
        ),
    ]
