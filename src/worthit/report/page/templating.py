"""The Jinja environment that the page and the notebook share."""

import re
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from worthit.report import units
from worthit.study.units import figure


@cache
def environment() -> Environment:
    templates = Environment(
        loader=PackageLoader("worthit.report.page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: units.printable(value) if type(value) is str else value,
    )
    templates.globals["units"] = units
    templates.filters |= {"breakable": _breakable, "figure": figure, "coded": _coded}
    templates.filters["flagged"] = _flagged
    return templates


def _breakable(name: str) -> Markup:
    """Lets a name such as `continuous:dct+fresh-labels:200` wrap at its joints."""
    return Markup("<wbr>").join(re.split(r"(?<=[:+@])", units.printable(name)))


def _coded(message: str) -> Markup:
    """Sets a message's `keys` as code."""
    # A plain string, since `re.sub` on Markup would escape the tags that it adds.
    escaped = str(escape(units.printable(message)))
    return Markup(re.sub(r"`([\w-]+)`", r"<code>\1</code>", escaped))


def _flagged(text: str) -> Markup:
    """Sets --flags as code, so that no line ends between their dashes."""
    escaped = str(escape(units.printable(text)))
    return Markup(
        re.sub(
            r"(?<![\w-])--[a-z]{1,12}(-[a-z]{1,12})?( N| [a-z]+=X)?\b",
            r"<code>\g<0></code>",
            escaped,
        )
    )
