"""Pages from templates. An HTML page needs no other file."""

import base64
from typing import Any

import jinja2

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("ensmix.report"),
    autoescape=jinja2.select_autoescape(),
    keep_trailing_newline=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)


def page(template: str, **content: Any) -> str:
    return _TEMPLATES.get_template(template).render(**content)


def embedded(image: bytes, kind: str = "svg+xml") -> str:
    """The `src` of an image."""
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"
