"""Filling in the templates, which escape every value."""

from __future__ import annotations

from functools import cache
from importlib.metadata import version
from importlib.resources import files
from typing import TYPE_CHECKING

from surrograph._report import colours, text
from surrograph._text import counted, p_value

if TYPE_CHECKING:
    import jinja2


def render(template: str, **values: object) -> str:
    """A file of `templates/`, filled in. Pages extend base.html."""
    return _environment().get_template(template).render(values)


def _source(name: str) -> str:
    """A script as it is written. Included, its braces would be read as Jinja's."""
    return files("surrograph._report").joinpath("templates", name).read_text(encoding="utf-8")


@cache
def _environment() -> jinja2.Environment:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("surrograph._report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(colours=colours, version=version("surrograph"), source=_source)
    environment.filters.update(
        capital=text.capital,
        name_parts=text.name_parts,
        number=text.number,
        signed=text.signed,
        p_value=p_value,
        counted=counted,
    )
    return environment
