"""How often a fitted run flags single images, and batches of 100, of several kinds.

The kinds are its own test images, as they are, blurred and darkened; blank and noise images; and
any other folders. Last, it is recalibrated on 200 of its test images and checked on the rest.
"""

import argparse
import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageFilter

from ensmix.config import build
from ensmix.core.dataset import Split
from ensmix.core.types import Prediction
from ensmix.data.photos.tree import images_in
from ensmix.deploy.drift import Watch
from ensmix.deploy.served_run import ServedRun
from ensmix.evaluation.evaluate import own_data
from ensmix.evaluation.scoring import caching_inference
from ensmix.io import pictures
from ensmix.metrics import LabelledPredictions
from ensmix.metrics.safeguards import Safeguards
from ensmix.predictors.calibrator import Calibrator
from ensmix.runs.run import Run, load_run
from ensmix.runtime.devices import Devices

_DRAWS, _BATCH, _OF_EACH_KIND, _LABELLED = 200, 100, 150, 200


def kinds_of_image(run: Run, folders: list[Path], *, only_own: bool) -> Iterator[tuple[str, Any]]:
    random, shape = np.random.default_rng(0), run.data.input_shape
    yield "own", (own := own_data(run, run.experiment).splits["test"].inputs[:])
    if only_own:
        return
    some = random.permutation(own)[:_OF_EACH_KIND]
    yield "blurred", [Image.fromarray(x).filter(ImageFilter.GaussianBlur(1)) for x in some]
    yield "darkened", np.uint8(0.8 * some)
    yield "blank", np.broadcast_to(random.integers(256, size=(_BATCH, 1, 1, 3)), (_BATCH, *shape))
    yield "noise", random.integers(256, size=(_BATCH, *shape))
    for folder in folders:
        files = random.permutation(np.array(images_in(folder)))[:_OF_EACH_KIND]
        yield str(folder), [pictures.decode(file, shape) for file in files]


def flagged(run: Run, images: np.ndarray) -> dict[str, float]:
    found = caching_inference(run.experiment, Devices.first()).predict(run.predictor, images)
    answers, alarms = LabelledPredictions(**vars(found), labels=found.classes), []
    for seed in range(_DRAWS):
        rows = np.random.default_rng(seed).choice(len(images), _BATCH, replace=False)
        (watch := Watch(ServedRun.open(run))).add(rows.tolist(), images[rows], answers.take(rows))
        alarms.append(watch.drift().drifted)
    assert run.predictor.safeguards is not None
    unfamiliar = run.predictor.safeguards.measured(answers)["unfamiliar"]
    return {"unfamiliar": unfamiliar, "drifted": float(np.mean(alarms))}


def recalibrated(run: Run, max_error: float) -> dict[str, float]:
    experiment = run.experiment.changed({"predictor.max_error": max_error})
    stage, test, draws = build.predictor(experiment), run.predictions("test"), []
    assert isinstance(stage, Calibrator)
    for seed in range(_DRAWS):
        order = np.random.default_rng(seed).permutation(len(test.labels))
        labelled, rest = map(test.take, np.split(order, [_LABELLED]))
        state = stage.fit(_in_logs(labelled), Split(labelled.labels, labelled.labels))
        probs = np.exp(stage.apply(state, _in_logs(rest)).log_probs)
        safeguards = Safeguards.in_state(state)
        assert safeguards is not None
        draws.append(safeguards.measured(dataclasses.replace(rest, probs=probs)))
    return {
        "max_error": max_error,
        "error_promise_held": float(
            np.mean([(d["accepted_error"] or 0) <= max_error for d in draws])
        ),
        **{k: float(np.mean([d[k] for d in draws])) for k in ("coverage", "set_size", "referred")},
    }


def _in_logs(saved: LabelledPredictions) -> Prediction:
    log_probs: Any = np.log(saved.probs.clip(1e-30))
    scores: Any = saved.scores
    return Prediction(log_probs=log_probs, members=log_probs[:, None], scores=scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="from `ensmix fit`, with 400 test images or more")
    parser.add_argument("folders", nargs="*", type=Path, help="of images of other things")
    parser.add_argument("--only-own", action="store_true")
    arguments = parser.parse_args()
    run = load_run(arguments.run)
    for kind, images in kinds_of_image(run, arguments.folders, only_own=arguments.only_own):
        print(json.dumps({"images": kind} | flagged(run, np.array(images, np.uint8))), flush=True)
    for max_error in (0.05, 0.2):
        print(json.dumps(recalibrated(run, max_error)))


if __name__ == "__main__":
    main()
