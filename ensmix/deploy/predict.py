"""A model that is loaded once, and then answers for images in any form."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ensmix.core.errors import InputError
from ensmix.data.images.in_memory import contents_of
from ensmix.deploy.answers import Answer, answer_fields
from ensmix.deploy.backend import Backend, open_export
from ensmix.deploy.drift import Drift, DriftMonitor
from ensmix.io import pictures
from ensmix.io.console import logger, with_progress
from ensmix.io.machine import thread_map
from ensmix.io.paths import PathLike

if TYPE_CHECKING:
    from ensmix.deploy.jax_model import JaxModel

_IMAGES_AT_ONCE = 128
_LARGE_BATCH = 100


def load_model(model: PathLike, *, trust_code: bool = False) -> "Classifier":
    """Opens a run or an export, to answer many times.

    `trust_code` lets it import code that lies in its own folder.
    """

    @functools.cache
    def in_jax() -> "JaxModel":
        from ensmix.deploy.jax_model import JaxModel  # JAX is slow to import.

        opened = JaxModel(model if export is None else export.workdir, trust_code=trust_code)
        if export is not None and opened.run.results != export.results:
            raise InputError(f"{export.workdir} has changed since it was loaded. Load it again.")
        return opened

    export = open_export(Path(model).expanduser())
    return Classifier(export or in_jax().backend, in_jax)


def predict(
    model: PathLike, *inputs: Any, nearest: int = 0, trust_code: bool = False
) -> Iterator[Answer]:
    """Yields an answer for each image, as it is made. `pandas.DataFrame` takes them as they are.

    Args:
        model: A run, or the folder of a run or an export.
        inputs: Files, folders to search at any depth, bytes, PIL images and arrays of any size,
            alone or in a list or a Series.
        nearest: How many of the most similar training images to name.
        trust_code: Whether the model may import code that lies in its own folder.
    """
    contents = _list_contents(inputs)
    return load_model(model, trust_code=trust_code).stream(contents, nearest=nearest)


class Classifier:
    """What `load_model` returns. Its methods take images as `ensmix.predict` does."""

    def __init__(self, model: Backend, in_jax: Callable[[], "JaxModel"]) -> None:
        """`in_jax` opens the same model with its inner parts, for vectors and nearest images."""
        if len(shape := model.data.input_shape) != 3 or shape[-1] not in (1, 3):
            raise InputError(
                f"{model.workdir} takes inputs of shape {shape}, and not grey or RGB images. "
                "Give those to `ensmix.load_run(...).predict` in Python."
            )
        self._model, self._in_jax = model, in_jax

    @property
    def class_names(self) -> tuple[str, ...]:
        return self._model.data.class_names

    def predict(self, *inputs: Any, nearest: int = 0) -> list[Answer]:
        """Returns an answer for each image, in their order."""
        return [*self.stream(*inputs, nearest=nearest)]

    def stream(self, *inputs: Any, nearest: int = 0) -> Iterator[Answer]:
        """Yields the answers as they are made. After a large batch, it warns of any drift."""
        contents, watch = _list_contents(inputs), DriftMonitor(self._model)
        if nearest < 0:
            raise InputError(f"`nearest` is {nearest}. Give a number of images.")
        if nearest:
            self._in_jax().training_images  # noqa: B018 - it is refused now, if they are unknown.
        answers = self._answers(contents, watch, nearest)

        def then_warning() -> Iterator[Answer]:
            yield from with_progress(answers, len(contents), "Predicting")
            can_tell = watch.count >= _LARGE_BATCH and watch.can_tell
            if can_tell and (found := watch.drift(len(contents))).drifted:
                logger.warning(f"{found.verdict} `drift` says more.")

        return then_warning()

    def vectors(self, *inputs: Any) -> np.ndarray:
        """Returns unit vectors, `[N, F]`, whose dot products say how alike the images are."""
        contents, parts = _list_contents(inputs), []
        for chunk in self._decode_in_chunks(contents):
            for content, image in chunk:
                if isinstance(image, str):
                    raise InputError(f"Cannot read {_file(content) or 'an image'}: {image}.")
            images = np.stack([image for _, image in chunk])
            parts.append(self._in_jax().embeddings(images, len(contents)))
        return np.concatenate(parts)

    def drift(self, *inputs: Any) -> Drift:
        """Checks whether these images are like those that the promises were fitted on."""
        contents, watch = _list_contents(inputs), DriftMonitor(self._model)
        watch.check()
        for _ in with_progress(self._answers(contents, watch, 0), len(contents), "Predicting"):
            pass
        return watch.drift(len(contents))

    def _pixels(self, content: pictures.Content) -> np.ndarray:
        data = self._model.data
        return pictures.decode(content, data.input_shape, crop=data.cropped, levels=data.levels)

    def _answers(
        self, contents: Sequence[pictures.Content], watch: DriftMonitor, nearest: int
    ) -> Iterator[Answer]:
        for start, chunk in zip(
            itertools.count(0, _IMAGES_AT_ONCE), self._decode_in_chunks(contents)
        ):
            fields = {
                n: _unreadable_fields(x) for n, (_, x) in enumerate(chunk) if isinstance(x, str)
            }
            if rows := [n for n in range(len(chunk)) if n not in fields]:
                images = np.stack([chunk[n][1] for n in rows])
                if nearest:
                    predictions, closest = self._in_jax().predict_with_nearest(
                        images, len(contents), nearest
                    )
                else:
                    predictions = self._model.predict(images, len(contents))
                    closest = [[]] * len(rows)
                found = zip(rows, answer_fields(self._model, predictions), closest, strict=True)
                fields |= {n: answer | {"nearest": tuple(files)} for n, answer, files in found}
                watch.add([_file(chunk[n][0]) or start + n for n in rows], images, predictions)
            yield from (Answer(file=_file(c), **fields[n]) for n, (c, _) in enumerate(chunk))

    def _decode_in_chunks(
        self, contents: Sequence[pictures.Content]
    ) -> Iterator[list[tuple[Any, Any]]]:
        """Yields chunks of images, each image with its pixels or the reason why it has none."""

        def decoded(content: pictures.Content) -> tuple[pictures.Content, np.ndarray | str]:
            try:
                return content, self._pixels(content)
            except pictures.UnreadableError as error:
                return content, str(error)

        stream = thread_map(decoded, contents)
        while chunk := list(itertools.islice(stream, _IMAGES_AT_ONCE)):
            yield chunk


def _list_contents(inputs: Any) -> list[pictures.Content]:
    if not (contents := [*contents_of(inputs)]):
        raise InputError("There are no images there. Give image files, or folders that hold some.")
    return contents


def _file(content: pictures.Content) -> Path | None:
    return content if isinstance(content, Path) else None


def _unreadable_fields(reason: str) -> dict[str, Any]:
    return {"error": reason, "reason": "unreadable"}
