"""Filling in the templates, which escape every value."""

from functools import cache
from importlib.metadata import version
from typing import Any

from surrograph._report import colours, text
from surrograph._text import p_value


def render(template: str, **values: Any) -> str:
    """A file of `templates/`, filled in. Pages extend base.html."""
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Any:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("surrograph._report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(colours=colours, version=version("surrograph"))
    environment.filters.update(number=text.number, signed=text.signed, p_value=p_value)
    return environment
