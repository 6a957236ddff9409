"""Measure how well a rare or a chosen class is protected. Print JSON lines."""

import dataclasses
import logging
import tempfile
from pathlib import Path

import numpy as np
from scipy.stats import binom

import ensmix
from benchmarks.measuring import Commands, print_line
from benchmarks.pool import Pool
from ensmix.data.images.tree import images_in
from ensmix.evaluation.scoring import caching_inference
from ensmix.io import pictures
from ensmix.metrics.promises import Promises
from ensmix.metrics.referral import CERTAINTY
from ensmix.metrics.safeguards import Safeguards
from ensmix.runtime.devices import Devices

_RARE, _MOST_COMMON, _FEWEST_NEW = 10, 300, 50
_TRAINED, _HELD_OUT = 400, 600


def rare(data: Path, common: str, scarce: str, draws: int) -> None:
    """Run `fit` on 10 photos of one class among up to 300 of another, and predict all the rest."""
    logging.getLogger("ensmix").setLevel(logging.ERROR)
    files = [np.array([f for f in images_in(data) if f.parent.name == c]) for c in (common, scarce)]
    sizes = min(_MOST_COMMON, len(files[0]) - _FEWEST_NEW), _RARE
    found = []
    for random in map(np.random.default_rng, range(draws)):
        parts = [np.split(random.permutation(f), [n]) for f, n in zip(files, sizes, strict=True)]
        found.append(_fit_and_predict(*zip(*parts, strict=True)))
    missed, by_top_class, referred = np.mean(found, axis=0).round(4)
    print_line(
        common=common, rare=scarce, missed=missed, by_top_class=by_top_class, referred=referred
    )


def _fit_and_predict(known: tuple[np.ndarray, ...], new: tuple[np.ndarray, ...]) -> list[float]:
    labels, keys = np.repeat([0, 1], [*map(len, known)]), {"damage.size": 0, "audit.enabled": False}
    with tempfile.TemporaryDirectory() as workdir:
        run = ensmix.fit([*np.concatenate(known)], workdir, labels=labels, overrides=keys)
        inference, safeguards = (
            caching_inference(run.experiment, Devices.first()),
            run.predictor.safeguards,
        )
        assert safeguards is not None
        shape = run.data.input_shape
        images = [np.stack([pictures.decode(file, shape) for file in files]) for files in new]
        common, scarce = (inference.predict(run.predictor, x) for x in images)
    referred = [safeguards.decisions(p.probs, p.scores)["refer"] for p in (common, scarce)]
    is_wrong = scarce.classes == 0
    return [(is_wrong & ~referred[1]).mean(), is_wrong.mean(), referred[0].mean()]


def catch(data: Path, share: float, draws: int) -> None:
    """Fit `--catch` for each class on draws of held-out photos, from all that the model never saw.

    The draws are with replacement, so that the true share is known exactly. The rival refers at the
    highest probability that a binomial test allows. No limit on errors is set for either.
    """
    pool = Pool(data, {})
    trained, others = np.split(np.random.default_rng(0).permutation(len(pool.all)), [_TRAINED])
    every = pool.inference.predict_split(pool.fit(trained), pool.all.take(others))
    every = dataclasses.replace(every, scores={})
    for c, name in enumerate(pool.dataset.info.class_names):
        shares = tuple(share * (np.arange(every.probs.shape[1]) == c))
        promises, found = Promises(catch=shares, max_error=0.99, protect_rare=False), []
        for random in map(np.random.default_rng, range(draws)):
            held_out = every.take(random.choice(len(others), _HELD_OUT))
            refer = Safeguards.fit(held_out, promises).decisions(every.probs, {})["refer"]
            own = np.sort(held_out.probs[held_out.labels == c, c])
            rank = (binom.cdf(np.arange(len(own)), len(own), 1 - share) <= 1 - CERTAINTY).sum()
            rival = (every.probs[:, c] >= (own[rank - 1] if rank else 0)) & (every.classes != c)
            caught = (refer | (every.classes == c))[every.labels == c].mean()
            found.append([caught >= share, refer.mean(), rival.mean()])
        held, referred, rival_referred = np.mean(found, axis=0).round(4)
        print_line(name=name, held=held, referred=referred, rival_referred=rival_referred)


def main() -> None:
    commands = Commands(__doc__)
    of_rare, of_catch = commands.add(rare), commands.add(catch)
    for parser, draws in ((of_rare, 20), (of_catch, 400)):
        parser.add_argument("data", type=Path, help="a folder of SPLIT/CLASS/photos")
        parser.add_argument("--draws", type=int, default=draws)
    of_rare.add_argument("common")
    of_rare.add_argument("scarce")
    of_catch.add_argument("--share", type=float, default=0.95)
    commands.run()


if __name__ == "__main__":
    main()
