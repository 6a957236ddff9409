"""Pages from templates, and the thumbnails on them. An HTML page needs no other file."""

import base64
import dataclasses
import io
from collections.abc import Sequence
from typing import Any

import jinja2
import numpy as np
from PIL import Image

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("ensmix.report"),
    autoescape=jinja2.select_autoescape(),
    keep_trailing_newline=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)
_SIDE = 128


def page(template: str, **content: Any) -> str:
    return _TEMPLATES.get_template(template).render(**content)


def embedded(image: bytes, kind: str = "svg+xml") -> str:
    """Returns an image as a data URL, for an `src` attribute."""
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"


@dataclasses.dataclass(frozen=True)
class Card:
    images: Sequence[np.ndarray]
    facts: Sequence[tuple[str, str]]
    """The lines of the caption, each as its plain words and then its bold ones."""
    files: Sequence[str]

    @property
    def sources(self) -> list[str]:
        return [*map(_thumbnail, self.images)]


@dataclasses.dataclass(frozen=True)
class Section:
    title: str
    advice: str
    cards: Sequence[Card]


def thumbnail_page(title: str, paragraphs: Sequence[str], sections: Sequence[Section]) -> str:
    return page("pictures.html", title=title, paragraphs=paragraphs, sections=sections)


def _thumbnail(pixels: np.ndarray) -> str:
    image = Image.fromarray(pixels if pixels.shape[-1] == 3 else pixels[..., 0])
    image.thumbnail((_SIDE, _SIDE))
    image.save(content := io.BytesIO(), "JPEG", quality=85)
    return embedded(content.getvalue(), "jpeg")
