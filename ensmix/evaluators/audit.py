"""What a model can say of its own training photos: which are suspect, and which are alike."""

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ensmix.core.dataset import Dataset
from ensmix.data.source import DataSettings
from ensmix.evaluators.base import Evaluator, Findings
from ensmix.metrics import LabelledPredictions
from ensmix.metrics.audit import suspects, tally, worst
from ensmix.metrics.neighbours import normalise_rows
from ensmix.predictors.base import FittedPredictor
from ensmix.stored.names import AUDIT, TRAINING_IMAGES

if TYPE_CHECKING:
    from ensmix.runtime.inference import Inference

_MOST_SUSPECTS_KEPT = 6


@dataclasses.dataclass(frozen=True, kw_only=True)
class Audit(Evaluator[Dataset]):
    """Finds suspect photos. It needs the `distance` predictor, an encoder and folds.

    Without the last two, it only keeps the photos' embeddings.
    """

    short_name = "audit"
    keeps_vectors = True
    only_after_training = True

    enabled: bool = True
    """Keep the training photos' embeddings, for `predict --nearest`, and look for suspects."""

    def prepare(self, data: Dataset, source: DataSettings) -> Dataset | None:
        return data if self.enabled and data.info.is_of_photos else None

    def run(
        self,
        inputs: Dataset,
        inference: "Inference",
        predictor: FittedPredictor,
        known: Mapping[str, LabelledPredictions],
    ) -> Findings:
        if "distance" not in known["test"].scores:
            return Findings(None)
        model, splits = predictor.model, inputs.splits
        embeddings = normalise_rows(inference.embeddings(model, splits["train"])).astype(np.float16)
        files: dict[str, Mapping[str, Any]] = {
            TRAINING_IMAGES: {"files": splits["train"].files, "embeddings": embeddings}
        }
        if model.encoder is None or "out_of_fold" not in known:
            return Findings(None, files)

        vectors = np.concatenate([inference.vectors(model, s.inputs) for s in splits.values()])
        parts = [known["out_of_fold" if name == "train" else name] for name in splits]
        if (offsets := predictor.state.get("offsets")) is not None:
            parts = [_undo_class_shares(part, offsets) for part in parts]
        found = suspects(parts, vectors, inputs.info.class_names)
        kept = [*map(dataclasses.asdict, worst(found, _MOST_SUSPECTS_KEPT))]
        return Findings(tally(found, inputs), files | {AUDIT: {"suspects": kept}})


def _undo_class_shares(
    predictions: LabelledPredictions, offsets: np.ndarray
) -> LabelledPredictions:
    odds = predictions.probs * np.exp(-offsets)
    return dataclasses.replace(predictions, probs=odds / odds.sum(axis=1, keepdims=True))
