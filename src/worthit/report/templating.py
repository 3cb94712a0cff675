"""The Jinja environment that the page and the notebook share."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from worthit.report import units


@cache
def environment() -> Environment:
    templates = Environment(
        loader=PackageLoader("worthit.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: units.printable(value) if type(value) is str else value,
    )
    templates.globals["units"] = units
    return templates
