"""HTML pages that need no other file."""

import base64
from typing import Any

import jinja2

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("ensmix.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)


def page(template: str, **content: Any) -> str:
    return _TEMPLATES.get_template(template).render(**content)


def embedded(svg: bytes) -> str:
    """The `src` of an image."""
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
