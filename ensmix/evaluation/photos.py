"""What a run on photos keeps for later: for its audit, for drift, and to show nearest photos."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from ensmix.core.dataset import Dataset
from ensmix.metrics import LabelledPredictions, class_mix, drift
from ensmix.metrics.audit import suspects
from ensmix.metrics.copies import of_unit_length
from ensmix.predictors.base import Bound
from ensmix.report import audit
from ensmix.runs.folder import RunFolder
from ensmix.runs.names import AUDIT, TRAINING_IMAGES
from ensmix.runtime.inference import Inference

_MOST_SUSPECTS_KEPT = 6


def write_about_photos(
    folder: RunFolder,
    dataset: Dataset,
    inference: Inference,
    predictor: Bound,
    known: Mapping[str, LabelledPredictions],
) -> dict[str, Any]:
    """Returns its part of the results. `known` has each split's predictions, as they are saved."""
    model, splits, results = predictor.model, dataset.splits, dict[str, Any]()
    if safeguards := predictor.safeguards:
        held_out, shares = splits.get("calibration", splits["train"]), safeguards.class_shares
        in_use = held_out.take(class_mix.rows_in_mix(held_out.labels, shares.tolist()))
        results |= drift.usual_pixels(in_use.inputs)
    if not dataset.info.is_of_photos or "distance" not in known["test"].scores:
        return results
    train = splits["train"]
    embeddings = of_unit_length(inference.embeddings(model, train)).astype(np.float16)
    folder.write_findings(TRAINING_IMAGES, {"files": train.files, "embeddings": embeddings})
    if model.encoder is not None and "out_of_fold" in known:
        vectors = np.concatenate([inference.vectors(model, s.inputs) for s in splits.values()])
        parts = [known["out_of_fold" if name == "train" else name] for name in splits]
        if (offsets := predictor.state.get("offsets")) is not None:
            parts = [_as_in_the_data(part, offsets) for part in parts]
        found = suspects(parts, model.encoder.standardised(vectors), dataset.info.class_names)
        kept = [*map(dataclasses.asdict, audit.worst(found, _MOST_SUSPECTS_KEPT))]
        folder.write_findings(AUDIT, {"suspects": kept})
        results["audit"] = audit.tally(found, dataset)
    return results


def _as_in_the_data(predictions: LabelledPredictions, offsets: np.ndarray) -> LabelledPredictions:
    """Undoes the correction for the class shares in use."""
    odds = predictions.probs * np.exp(-offsets)
    return dataclasses.replace(predictions, probs=odds / odds.sum(axis=1, keepdims=True))
