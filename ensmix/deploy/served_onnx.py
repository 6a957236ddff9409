"""An export that answers through its ONNX file, and so starts without importing JAX."""

import dataclasses
import functools
import hashlib
import json
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from ensmix.core.dataset import DatasetInfo
from ensmix.deploy.served import Served
from ensmix.io.threads import mapped
from ensmix.metrics import Predictions
from ensmix.metrics.safeguards import Safeguards
from ensmix.runs.names import CHECKSUMMED, DESCRIPTION, FORMAT, JAX_EXPORT, ONNX
from ensmix.runtime.onnx.session import Session

if TYPE_CHECKING:
    from ensmix.deploy.served_run import ServedRun


@dataclasses.dataclass(frozen=True, kw_only=True)
class ServedOnnx(Served):
    session: Session
    trust_code: bool

    @classmethod
    def open(cls, folder: Path, *, trust_code: bool = False) -> Self | None:
        """None unless it is just as it was exported. `load_run` can say what has changed."""
        if not _is_as_exported(folder):
            return None
        config, results = (
            json.loads((folder / name).read_bytes()) for name in ("config.json", "results.json")
        )
        return cls(
            workdir=folder.absolute(),
            data=DatasetInfo.from_json(config["dataset"]),
            predictor_keys=config["predictor"],
            results=results,
            safeguards=Safeguards.in_results(results),
            session=Session(folder / ONNX),
            trust_code=trust_code,
        )

    @functools.cached_property
    def in_jax(self) -> "ServedRun":
        from ensmix.deploy.served_run import ServedRun

        return ServedRun.open(self.workdir, trust_code=self.trust_code)

    def predict(self, images: np.ndarray, count: int) -> Predictions:
        outputs = self.session(images)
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
