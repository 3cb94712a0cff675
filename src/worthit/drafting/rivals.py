"""The models that `--rival` and `--labeller` add to a drafted study, and their options."""

from worthit.drafting import guesses
from worthit.drafting.document import StudyFile
from worthit.drafting.models import NAMES, Entry, traits
from worthit.drafting.options import AskOptions, key_of, listed
from worthit.policies.parse import parse, parse_all
from worthit.policies.policy import Policy, switch_to
from worthit.study.errors import InputError

Roles = dict[str, list[str]]  # the names of the models, for "rival" and for "labeller"


def put_rivals(file: StudyFile, options: AskOptions) -> Roles:
    """Give each column that is named an entry. A flag replaces what the same flag named before."""
    models, policies = file.get("models"), _policies(file)
    first = file.get("baseline") or models[0]["name"]
    names = {m["predictions"]: m["name"] for m in models if traits(m).logged and m["name"] != first}
    labellers = [name for name in names.values() if any(p.labeller == name for p in policies)]
    roles = {
        "rival": [n for n in names.values() if n not in labellers or switch_to(n) in policies],
        "labeller": labellers,
    }
    before = {*names.values()}
    for flag in roles:
        if (given := getattr(options, flag)) is not None:
            roles[flag] = [names.setdefault(each, each) for each in dict.fromkeys(listed(given))]
        elif flag in options.forget:
            roles[flag] = []
    used = dict.fromkeys([*roles["rival"], *roles["labeller"]])
    if used.keys() != before:
        kept = [model for model in models if model["name"] not in before - used.keys()]
        added = [_entry(name, kept) for name in used if name not in before]
        file.put_entries("models", kept + added)
    for name in before - used.keys():
        file.put(key_of(f"price:prediction:{name}"), None)
    stale = [p for p in policies if p.labeller and p.labeller not in roles["labeller"]]
    stale += [switch_to(name) for name in before - {*roles["rival"]}]
    if any(policy in policies for policy in stale):
        file.put("decision.options", [str(policy) for policy in policies if policy not in stale])
    return roles


def put_rivals_options(file: StudyFile, roles: Roles) -> None:
    """Add a switch to each rival, and routines for each labeller that has none."""
    if not any(roles.values()):
        return
    models, policies = file.get("models"), _policies(file)
    trained = next(model for model in models if traits(model).trainable)
    added = [switch_to(name) for name in roles["rival"]]
    for name in (n for n in roles["labeller"] if all(p.labeller != n for p in policies)):
        routines = guesses.labelled_by(name, file.study().period)
        moved = "" if trained is models[0] else f"switch:{trained['name']}+"
        added += [
            parse(moved + each, [name]) for each in routines[: 1 if traits(trained).tuned else None]
        ]
    if new := [str(policy) for policy in added if policy not in policies]:
        file.put("decision.options", [*listed(file.get("decision.options") or ()), *new])


def _policies(file: StudyFile) -> list[Policy]:
    names = [model["name"] for model in file.get("models")]
    return parse_all(listed(file.get("decision.options") or ()), names)


def _entry(column: str, others: list[Entry]) -> Entry:
    if column in (*NAMES, "keep", *(model["name"] for model in others)) or ":" in column:
        raise InputError(
            f"A rival or a labeller is named after its column, and {column!r} cannot name another "
            f"model. Rename the column, or add a [[models]] entry with predictions = {column!r} "
            "and a name of its own."
        )
    return {"name": column, "predictions": column}
