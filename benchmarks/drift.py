"""Measure how a model of photos meets images unlike its own, and print JSON lines."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageFilter

from benchmarks.measuring import Commands, print_line
from benchmarks.pool import Pool
from ensmix.core.dataset import Split
from ensmix.core.types import Prediction
from ensmix.data.images.tree import images_in
from ensmix.deploy.drift import DriftMonitor
from ensmix.deploy.jax_model import JaxModel
from ensmix.evaluation.evaluate import load_own_data
from ensmix.evaluation.scoring import caching_inference
from ensmix.io import pictures
from ensmix.metrics import LabelledPredictions
from ensmix.metrics.safeguards import Safeguards
from ensmix.predictors.base import Calibrator
from ensmix.predictors.distance import Distance
from ensmix.runs.run import Run, load_run
from ensmix.runtime.devices import Devices
from ensmix.runtime.fitting_splits import FittingSplits

_DRAWS, _BATCH, _OF_EACH_KIND, _LABELLED = 200, 100, 150, 200


def alarms(run: Path, folders: list[Path], only_own: bool) -> None:
    """Count how often a run flags single images, and batches of 100, of several kinds.

    The kinds are its own test images, as they are, blurred and darkened; blank and noise images;
    and the images of each folder.
    """
    opened = load_run(run)
    for kind, images in _kinds_of_image(opened, folders, only_own=only_own):
        print_line(images=kind, **_shares_flagged(opened, np.array(images, np.uint8)))


def recalibrate(run: Path, max_errors: list[float]) -> None:
    """Recalibrate a run on 200 of its test images, and check its promises on the rest."""
    opened = load_run(run)
    for max_error in max_errors:
        draws = [*_measure_recalibrated(opened, max_error)]
        print_line(
            max_error=max_error,
            error_promise_held=np.mean([(d["accepted_error"] or 0) <= max_error for d in draws]),
            **{k: np.mean([d[k] for d in draws]) for k in ("coverage", "set_size", "referred")},
        )


def new_class(data: Path) -> None:
    """Leave each class out of training in turn, and count how many of its test images are flagged.

    The threshold flags 1% of the other classes' test images.
    """
    names = (pool := Pool(data, {})).dataset.info.class_names
    shares = {name: round(_share_of_new_class(pool, n), 3) for n, name in enumerate(names)}
    print_line(data=data.name, mean=np.mean([*shares.values()]), classes=shares)


def _kinds_of_image(run: Run, folders: list[Path], *, only_own: bool) -> Iterator[tuple[str, Any]]:
    random, shape = np.random.default_rng(0), run.data.input_shape
    yield "own", (own := load_own_data(run, run.experiment).splits["test"].inputs[:])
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


def _shares_flagged(run: Run, images: np.ndarray) -> dict[str, float]:
    found = caching_inference(run.experiment, Devices.first()).predict(run.predictor, images)
    answers = LabelledPredictions(**vars(found), labels=found.classes)
    backend, drifted = JaxModel(run).backend, []
    for seed in range(_DRAWS):
        rows = np.random.default_rng(seed).choice(len(images), _BATCH, replace=False)
        monitor = DriftMonitor(backend)
        monitor.add(rows.tolist(), images[rows], answers.take(rows))
        drifted.append(monitor.drift(_BATCH).drifted)
    assert run.predictor.safeguards is not None
    unfamiliar = run.predictor.safeguards.measured(answers)["unfamiliar"]
    return {"unfamiliar": unfamiliar, "drifted": float(np.mean(drifted))}


def _measure_recalibrated(run: Run, max_error: float) -> Iterator[dict[str, Any]]:
    stage = run.experiment.changed({"predictor.max_error": max_error}).make_predictor()
    assert isinstance(stage, Calibrator)
    test = run.predictions("test")
    for seed in range(_DRAWS):
        order = np.random.default_rng(seed).permutation(len(test.labels))
        labelled, rest = map(test.take, np.split(order, [_LABELLED]))
        state = stage.fit(_in_logs(labelled), Split(labelled.labels, labelled.labels))
        probs = np.exp(stage.apply(state, _in_logs(rest)).log_probs)
        safeguards = Safeguards.from_state(state)
        assert safeguards is not None
        yield safeguards.measured(dataclasses.replace(rest, probs=probs))


def _in_logs(saved: LabelledPredictions) -> Prediction:
    log_probs: Any = np.log(saved.probs.clip(1e-30))
    scores: Any = saved.scores
    return Prediction(log_probs=log_probs, members=log_probs[:, None], scores=scores)


def _share_of_new_class(pool: Pool, left_out: int) -> float:
    """Trains no head, since the distance from the training images needs none."""
    is_trained = np.arange(len(pool.all)) < len(pool.dataset.splits["train"])
    train = pool.all.take(is_trained & (pool.all.labels != left_out))
    test = pool.all.take(~is_trained)
    state = Distance().prepare(pool.model, FittingSplits({"train": train}, pool.inference))
    scores = pool.inference.predict(Distance().bind(pool.model, state), test.inputs).scores
    new, known = (scores["distance"][(test.labels == left_out) == kind] for kind in (True, False))
    return float(np.mean(new > np.quantile(known, 0.99)))


def main() -> None:
    commands = Commands(__doc__)
    parser = commands.add(alarms)
    parser.add_argument("run", type=Path, help="from `ensmix fit`, with 100 test images or more")
    parser.add_argument("folders", nargs="*", type=Path, help="of images of other things")
    parser.add_argument("--only-own", action="store_true")
    parser = commands.add(recalibrate)
    parser.add_argument("run", type=Path, help="from `ensmix fit`, with 400 test images or more")
    parser.add_argument("--max-errors", nargs="+", type=float, default=[0.05, 0.1, 0.2])
    commands.add(new_class).add_argument("data", type=Path, help="as for `ensmix fit`")
    commands.run()


if __name__ == "__main__":
    main()
