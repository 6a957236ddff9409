"""Attack some runs with the probe's FGSM step and with a stronger one. Print a JSON line each."""

import argparse
import json

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

import ensmix
from ensmix.core.dataset import to_float
from ensmix.evaluation.evaluate import load_own_data
from ensmix.predictors.base import FittedPredictor
from ensmix.runtime.devices import Devices
from ensmix.runtime.inference import Inference

_EPSILON, _BATCH = 0.1, 20


@jax.jit
def against_every_member(
    predictor: FittedPredictor, images: Array, labels: Int[Array, " B"]
) -> Float[Array, "B ..."]:
    """The gradient of a member's log-odds does not vanish when it is sure, as its loss's does."""

    def log_odds_of_an_error(x: Float[Array, "B ..."]) -> Float[Array, ""]:
        members = predictor(jax.random.key(0), x).members
        right = jax.nn.one_hot(labels, members.shape[-1], dtype=bool)[:, None]
        return jax.nn.logsumexp(members, -1, where=~right).sum() - members.sum(where=right)

    x, unit = to_float(images), jnp.array(predictor.model.preprocess.std)
    return x + _EPSILON * unit * jnp.sign(jax.grad(log_odds_of_an_error)(x))


def accuracies(run: ensmix.Run, count: int) -> dict[str, float]:
    test = load_own_data(run, run.experiment).splits["test"].take(np.arange(count))
    inference, predictor = Inference(Devices.first(), _BATCH), run.predictor
    found = {
        "clean": inference.predict(predictor, test.inputs),
        "probe": inference.predict_attacked(predictor, test, _EPSILON),
        "stronger": inference.predict_transformed(
            predictor,
            test.inputs,
            lambda rows: against_every_member(predictor, test.inputs[rows], test.labels[rows]),
        ),
    }
    return {name: float((p.probs.argmax(-1) == test.labels).mean()) for name, p in found.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+")
    parser.add_argument("--images", type=int, default=500)
    arguments = parser.parse_args()
    for folder in arguments.runs:
        print(json.dumps({"run": folder} | accuracies(ensmix.load_run(folder), arguments.images)))


if __name__ == "__main__":
    main()
