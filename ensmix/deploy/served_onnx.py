"""An export that answers through its ONNX file, and so starts without importing JAX."""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from ensmix.core.dataset import DatasetInfo
from ensmix.core.errors import InputError
from ensmix.deploy.served import Served
from ensmix.io.threads import mapped
from ensmix.metrics import Predictions
from ensmix.metrics.safeguards import Safeguards
from ensmix.runs.names import CHECKSUMMED, DESCRIPTION, FORMAT, JAX_EXPORT, ONNX
from ensmix.runtime.onnx.session import Session
from ensmix.runtime.plugins import may_use_accelerator

if TYPE_CHECKING:
    from ensmix.deploy.served_run import ServedRun


@dataclasses.dataclass(frozen=True, kw_only=True)
class ServedOnnx(Served):
    session: Session
    trust_code: bool

    @classmethod
    def open(cls, folder: Path, *, trust_code: bool = False) -> Self | None:
        """None if JAX should run it. Only `load_run` can check an export that has been changed."""
        if may_use_accelerator() or not _is_as_exported(folder):
            return None
        config, results = (
            json.loads((folder / name).read_bytes()) for name in ("config.json", "results.json")
        )
        if (session := session_for(config["train"]["dtype"], lambda: folder / ONNX)) is None:
            return None
        return cls(
            workdir=folder.absolute(),
            data=DatasetInfo.from_json(config["dataset"]),
            predictor_keys=config["predictor"],
            results=results,
            safeguards=Safeguards.in_results(results),
            session=session,
            trust_code=trust_code,
        )

    @functools.cached_property
    def in_jax(self) -> "ServedRun":
        from ensmix.deploy.served_run import ServedRun

        served = ServedRun.open(self.workdir, trust_code=self.trust_code)
        if served.results != self.results:
            raise InputError(f"{self.workdir} has changed since it was loaded. Load it again.")
        return served

    def predict(self, images: np.ndarray, count: int) -> Predictions:
        return predicted_by(self.session, images)


def session_for(dtype: str, model: Callable[[], bytes | Path]) -> Session | None:
    """None where JAX should run a model that was trained in `dtype`."""
    # ONNX computes in float32, and promises hold for the numbers that they were fitted on.
    if dtype != "float32":
        return None
    try:
        return Session(model())
    except Exception:  # A user's own code may use anything, and JAX can run all of it.
        return None


def predicted_by(session: Session, images: np.ndarray) -> Predictions:
    outputs = session(images)
    scores = {k.removeprefix("score_"): a for k, a in outputs.items() if k.startswith("score_")}
    probs = np.minimum(outputs["probabilities"], 1)
    return Predictions(probs=probs, member_probs=outputs["member_probabilities"], scores=scores)


def _is_as_exported(folder: Path) -> bool:
    def checksum(name: str) -> str:
        with (folder / name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    try:
        description = json.loads((folder / DESCRIPTION).read_bytes())
        expected = {n: description["sha256"].get(n) for n in CHECKSUMMED if n != JAX_EXPORT}
        names = [name for name, known in expected.items() if known]
        return (
            description["format"] == FORMAT
            and {ONNX, "config.json", "results.json"} <= set(names)
            and [*mapped(checksum, names)] == [expected[name] for name in names]
        )
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return False
