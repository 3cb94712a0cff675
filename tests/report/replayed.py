"""Invented findings of `worthit ask`: a linear model, eight judged quarters, and round numbers."""

from report import made_up
from report.made_up import gain

from worthit.scores import results as r

QUARTERS = [f"{2020 + at // 4}-Q{at % 4 + 1}" for at in range(11)]
JUDGED = QUARTERS[3:]
KEPT = dict(zip(QUARTERS[2:], range(68, 50, -2), strict=True))
PRICES = {"currency": "EUR", "error": 2.0, "label": 0.5, "update": 400.0}
# An option's gain, labels and updates. Its gain in accuracy is half as large.
OPTIONS = {
    "fresh-labels:50": (4, 400, 8),
    "fresh-labels:200": (10, 1600, 8),
    "fresh-labels:all": (12, 8000, 8),
    "fresh-labels:200+every:2": (9, 1600, 4),
    "fresh-labels:all+window:2": (-2, 8000, 8),
}


def _option(name, value, labels, updates, prices):
    half = 1.0 if updates else 0.0
    fields = {"updates": updates, "beats_guessing": True, "recent": gain(1.5 * value, 2 * half)}
    fields |= {"accuracy": gain(value / 2, half / 2)}
    fields["updated"] = dict.fromkeys(JUDGED[::-1][:: 8 // updates], 1.0) if updates else {}
    fields["beaten_by"] = "keep" if value < 0 else None
    if prices:
        fields["cost"] = cost = (labels * (prices.label or 0) + updates * (prices.update or 0)) / 8
    if prices and prices.error:
        point = prices.error * 100 / 2  # of the metric, at 10,000 predictions
        net, low, high = (end * point - cost for end in gain(value, half).values())
        fields |= {"benefit": value * point, "net": net, "net_low": low, "net_high": high}
        fields["recent_net"] = 1.5 * value * point - cost
        fields["verdict"] = (
            "worth it" if low > 0 else "inconclusive" if high > 0 else "not worth it"
        )
    along = {"periods": JUDGED, "keep": [KEPT[period] for period in JUDGED]}
    return made_up.option(name, value, half, 1e-6, labels, **along, settle=None, **fields)


def study(prices=None, learner="linear", options=OPTIONS, drift=(), task=(), **fields):
    unset = {name: None for name, field in r.PricesRow.model_fields.items() if field.is_required()}
    prices = prices and r.PricesRow(**unset | prices)
    rows = [_option(name, *row, prices) for name, row in {"keep": (0, 0, 0), **options}.items()]
    worth = [row for row in rows if row.verdict == "worth it"]
    best = max(
        worth, key=lambda row: (row.net or row.gain, -row.labels, -row.updates), default=rows[0]
    )
    cheapest = min(worth, key=lambda row: row.cost or row.labels, default=None)
    usual = {"recommended": best.name, "reason": "gain" if worth else "finding", "prices": prices}
    usual |= {"periods": JUDGED, "recent_periods": JUDGED[-2:], "keep_accuracy": 70.0}
    usual |= {"fresh_rows": 1000}
    usual |= {"volume": 10_000, "volume_assumed": False, "cheapest": cheapest and cheapest.name}
    usual |= {"guessing": 20.0, "guessing_by_period": dict.fromkeys(QUARTERS, 20.0)}
    name = "linear" if learner == "linear" else "ours"
    learners = {name: learner, "linear": "linear"}
    drifted = made_up.dated().drift[0].model_copy(update={"keep_before": 71.0, **dict(drift)})
    history = {"periods": QUARTERS, "train_until": QUARTERS[1], "score_on": "all"} | dict(task)
    return made_up.findings(
        [made_up.model(name, learner=kind) for name, kind in learners.items()],
        "quarter",
        tasks=[made_up.task("topic", **history)],
        # On the test parts alone. Those after `train_until` must never be shown as keep's.
        scores=[made_up.score(name, "topic", 71 if p < "2020-Q3" else 33, p) for p in QUARTERS],
        decisions=[made_up.decision(rows, **usual | fields)],
        drift=[drifted],
    )


def ageing(value, half):
    return {"ageing": r.Ageing(**gain(value, half), model="linear", labels=100, classifiers=9)}


def outlook(**fields):
    usual = {"period": "2022-Q4", "rows": 1500, "option": "keep", "shares": {"Health": 0.7}}
    usual |= {"estimate": 61.2, "error": 4.5, "last_accuracy": 66.0, "labels_needed": 350}
    return {"outlook": [r.Outlook(**usual | {"new_words": ["mpox"]} | fields)]}


def priced():
    return study(PRICES, drift=ageing(-2, 0.5) | outlook())


def with_option(findings, name, **changes):
    (decision,) = findings.decisions
    rows = [o.model_copy(update=changes) if o.name == name else o for o in decision.options]
    return findings.model_copy(
        update={"decisions": [decision.model_copy(update={"options": rows})]}
    )
