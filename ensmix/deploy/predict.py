"""A model that is loaded once, and then answers for images in any form."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ensmix.core.errors import InputError
from ensmix.data.photos.in_python import contents_of
from ensmix.deploy.answers import Answer, described
from ensmix.deploy.drift import Drift, Watch
from ensmix.deploy.served import Served
from ensmix.deploy.served_onnx import ServedOnnx
from ensmix.io import pictures
from ensmix.io.console import say, tracked
from ensmix.io.paths import PathLike
from ensmix.io.threads import mapped

_IMAGES_AT_ONCE = 128
_LARGE_BATCH = 100


def load_model(model: PathLike, *, trust_code: bool = False) -> "Classifier":
    """Opens a run or an export, to answer many times.

    `trust_code` lets it import code that lies in its own folder.
    """
    if export := ServedOnnx.open(Path(model).expanduser(), trust_code=trust_code):
        return Classifier(export)
    from ensmix.deploy.served_run import ServedRun  # JAX is slow to import.

    return Classifier(ServedRun.open(model, trust_code=trust_code))


def predict(
    model: PathLike, *inputs: Any, nearest: int = 0, trust_code: bool = False
) -> Iterator[Answer]:
    """An answer for each image, as it is made. `pandas.DataFrame` takes them as they are.

    Args:
        model: A run, or the folder of a run or an export.
        inputs: Files, folders to search at any depth, bytes, PIL images and arrays of any size,
            alone or in a list or a Series.
        nearest: How many of the most similar training images to name.
        trust_code: Whether the model may import code that lies in its own folder.
    """
    contents = _listed(inputs)
    return load_model(model, trust_code=trust_code).stream(contents, nearest=nearest)


class Classifier:
    """What `load_model` returns. Its methods take images as `ensmix.predict` does."""

    def __init__(self, model: Served) -> None:
        if len(shape := model.data.input_shape) != 3 or shape[-1] not in (1, 3):
            raise InputError(
                f"{model.workdir} takes inputs of shape {shape}, and not grey or RGB images. "
                "Give those to `ensmix.load_run(...).predict` in Python."
            )
        self._model = model

    @property
    def class_names(self) -> tuple[str, ...]:
        return self._model.data.class_names

    def predict(self, *inputs: Any, nearest: int = 0) -> list[Answer]:
        """An answer for each image, in their order."""
        return [*self.stream(*inputs, nearest=nearest)]

    def stream(self, *inputs: Any, nearest: int = 0) -> Iterator[Answer]:
        """The same answers as they are made. After a large batch, it warns of any drift."""
        contents, watch = _listed(inputs), Watch(self._model)
        if nearest < 0:
            raise InputError(f"--nearest is {nearest}. Give a number of images.")
        if nearest:
            self._model.in_jax.training_images  # noqa: B018 - it is refused now, if they are unknown.
        answers = self._answers(contents, watch, nearest)

        def then_warning() -> Iterator[Answer]:
            yield from tracked(answers, len(contents), "Predicting")
            if watch.count >= _LARGE_BATCH and watch.can_tell and (found := watch.drift()).drifted:
                say(f"warning: {found.verdict} `ensmix drift` says more.")

        return then_warning()

    def vectors(self, *inputs: Any) -> np.ndarray:
        """`[N, F]`, of unit length: the product of two says how alike their images are."""
        contents, parts = _listed(inputs), []
        for chunk in self._decoded(contents):
            for content, image in chunk:
                if isinstance(image, str):
                    raise InputError(f"Cannot read {_file(content) or 'an image'}: {image}.")
            images = np.stack([image for _, image in chunk])
            parts.append(self._model.in_jax.embeddings(images, len(contents)))
        return np.concatenate(parts)

    def drift(self, *inputs: Any) -> Drift:
        """Whether these images are like those that the promises were fitted on."""
        contents, watch = _listed(inputs), Watch(self._model)
        watch.check()
        for _ in tracked(self._answers(contents, watch, 0), len(contents), "Predicting"):
            pass
        return watch.drift()

    def _pixels(self, content: pictures.Content) -> np.ndarray:
        data = self._model.data
        return pictures.decode(content, data.input_shape, crop=data.cropped, levels=data.levels)

    def _answers(
        self, contents: Sequence[pictures.Content], watch: Watch, nearest: int
    ) -> Iterator[Answer]:
        for start, chunk in zip(itertools.count(0, _IMAGES_AT_ONCE), self._decoded(contents)):
            fields = {n: _unreadable(x) for n, (_, x) in enumerate(chunk) if isinstance(x, str)}
            if rows := [n for n in range(len(chunk)) if n not in fields]:
                images = np.stack([chunk[n][1] for n in rows])
                if nearest:
                    model = self._model.in_jax
                    predictions, closest = model.with_nearest(images, len(contents), nearest)
                else:
                    predictions = self._model.predict(images, len(contents))
                    closest = [[]] * len(rows)
                found = zip(rows, described(self._model, predictions), closest, strict=True)
                fields |= {n: answer | {"nearest": tuple(files)} for n, answer, files in found}
                watch.add([_file(chunk[n][0]) or start + n for n in rows], images, predictions)
            yield from (Answer(file=_file(c), **fields[n]) for n, (c, _) in enumerate(chunk))

    def _decoded(self, contents: Sequence[pictures.Content]) -> Iterator[list[tuple[Any, Any]]]:
        """A few at a time, each with its pixels or the reason why it has none."""

        def decoded(content: pictures.Content) -> tuple[pictures.Content, np.ndarray | str]:
            try:
                return content, self._pixels(content)
            except pictures.UnreadableError as error:
                return content, str(error)

        stream = mapped(decoded, contents)
        while chunk := list(itertools.islice(stream, _IMAGES_AT_ONCE)):
            yield chunk


def _listed(inputs: Any) -> list[pictures.Content]:
    if not (contents := [*contents_of(inputs)]):
        raise InputError("There are no images there. Give image files, or folders that hold some.")
    return contents


def _file(content: pictures.Content) -> Path | None:
    return content if isinstance(content, Path) else None


def _unreadable(reason: str) -> dict[str, Any]:
    return {"error": reason, "reason": "unreadable"}
