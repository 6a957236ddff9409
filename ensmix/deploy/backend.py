"""The interface by which a model answers for images, and an export's, which needs no JAX."""

import dataclasses
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ensmix.core.dataset import DatasetInfo
from ensmix.core.errors import InputError
from ensmix.io.machine import thread_map
from ensmix.metrics import Predictions
from ensmix.metrics.safeguards import Safeguards
from ensmix.runtime.host import may_use_accelerator
from ensmix.runtime.onnx.session import Session
from ensmix.stored import names
from ensmix.stored.reader import Reader
from ensmix.stored.record import RunRecord
from ensmix.stored.results import Results


@dataclasses.dataclass(frozen=True)
class Backend:
    """A model's metadata, and the one function that runs it, in ONNX Runtime or in JAX."""

    workdir: Path
    data: DatasetInfo
    results: Results
    predict: Callable[[np.ndarray, int], Predictions]
    """Takes some images, and how many there are in all. Scores have the names that answers use."""

    @functools.cached_property
    def safeguards(self) -> Safeguards | None:
        return Safeguards.from_results(self.results)


def open_export(folder: Path) -> Backend | None:
    """Opens an export's ONNX file. Returns None for anything that JAX should run instead.

    That includes an export that has been changed, since only `load_run` can check it.
    """
    if may_use_accelerator() or not _is_as_exported(reader := Reader(folder)):
        return None
    record, results = reader.read_record(), reader.read_results()
    if record is None or results is None or not suits_onnx(record):
        return None
    session = Session(folder / names.ONNX)
    return Backend(folder.absolute(), record.dataset, results, onnx_predictor(session))


def suits_onnx(record: RunRecord) -> bool:
    """ONNX computes in float32, and promises hold for the numbers that they were fitted on."""
    return record.config["train"]["dtype"] == "float32"


def onnx_predictor(session: Session) -> Callable[[np.ndarray, int], Predictions]:
    def predict(images: np.ndarray, count: int) -> Predictions:
        outputs = session(images)
        scores = {k.removeprefix("score_"): a for k, a in outputs.items() if k.startswith("score_")}
        probs = np.minimum(outputs["probabilities"], 1)
        return Predictions(probs=probs, member_probs=outputs["member_probabilities"], scores=scores)

    return predict


def _is_as_exported(reader: Reader) -> bool:
    def checksum(name: str) -> str:
        with (reader.path / name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    try:
        expected = (reader.read(names.DESCRIPTION) or {})["sha256"]
        files = [n for n in names.CHECKSUMMED if n in expected and n != names.JAX_EXPORT]
        is_whole = {names.ONNX, names.CONFIG, names.RESULTS} <= set(files)
        return is_whole and [*thread_map(checksum, files)] == [expected[name] for name in files]
    except (InputError, OSError, KeyError, TypeError):
        return False
