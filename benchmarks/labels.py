"""Measure how well ensmix finds wrong labels, and chooses images to label. Print JSON lines."""

import dataclasses
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from benchmarks.measuring import Commands, print_line
from benchmarks.pool import Pool, plan_default_fit
from ensmix.config.experiment import Experiment
from ensmix.core.dataset import Dataset
from ensmix.metrics.audit import suspects
from ensmix.photos.audit import cross_validate, job_on_all

_STRENGTHS = (0.001, 0.01, 0.1)
_FIRST, _MORE = 100, 150


def audit(data: Path, draws: int) -> None:
    """Change 5% of the labels at random, and print the share of them among as many top suspects.

    cleanlab, which you must install, gets the same vectors through cross-validated logistic
    regression, as its guide advises. Its best of three strengths of regularisation counts.
    """
    experiment, dataset = plan_default_fit(data, {})
    found = np.array([_shares_found(experiment, dataset, seed) for seed in range(draws)])
    listed, ours, *theirs = found.T.tolist()
    print_line(data=data.name, listed=listed, ensmix=ours, cleanlab=max(theirs, key=sum))


def rank(data: Path, draws: int) -> None:
    """Train on 100 images, add 150 at random or as `predict --rank` orders them, and test both."""
    pool = Pool(data, {"train.folds": 2})  # The folds serve only to weight the members.
    random, ranked = np.array([_accuracies(pool, seed) for seed in range(draws)]).T
    print_line(
        data=data.name,
        random=random.mean().round(4),
        ranked=ranked.mean().round(4),
        ranked_won=int((ranked > random).sum()),
    )


def _shares_found(experiment: Experiment, dataset: Dataset, seed: int) -> list[float]:
    """Returns the share in ensmix's whole list, at its top, and at cleanlab's for each strength."""
    from cleanlab.rank import get_label_quality_scores

    random, splits, names = np.random.default_rng(seed), {}, dataset.info.class_names
    changed: set[str] = set()
    for name, split in dataset.splits.items():
        rows, labels = random.choice(len(split), len(split) // 20, False), split.labels.copy()
        labels[rows] = (labels[rows] + random.integers(1, len(names), len(rows))) % len(names)
        splits[name] = dataclasses.replace(split, labels=labels)
        changed.update(np.asarray(split.files)[rows].tolist())
    job = job_on_all(experiment, Dataset(splits, dataset.info))
    whole, vectors = job.setup.dataset.splits["train"], np.asarray(job.splits["train"].inputs)
    ours = suspects([cross_validate(job)[0]], vectors, names)
    lists = [[suspect.file for suspect in ours if suspect.problem == "label"]]
    for strength in _STRENGTHS:
        model = LogisticRegression(C=strength, max_iter=1000)
        probs = cross_val_predict(model, vectors, whole.labels, method="predict_proba")
        order = np.argsort(get_label_quality_scores(whole.labels, probs))
        lists.append(np.asarray(whole.files)[order].tolist())
    lists = [lists[0], *(files[: len(changed)] for files in lists)]
    return [len(changed.intersection(files)) / len(changed) for files in lists]


def _accuracies(pool: Pool, seed: int) -> list[float]:
    count = len(pool.dataset.splits["train"])
    first, others = np.split(np.random.default_rng(seed).permutation(count), [_FIRST])
    probs = np.sort(pool.inference.predict(pool.fit(first), pool.all.inputs[others]).probs)
    ranked = others[np.argsort(probs[:, -1] - probs[:, -2])]
    test = pool.all.take(np.arange(count, len(pool.all)))
    models = (pool.fit(np.append(first, chosen[:_MORE])) for chosen in (others, ranked))
    return [np.mean(pool.inference.predict(m, test.inputs).classes == test.labels) for m in models]


def main() -> None:
    commands = Commands(__doc__)
    for parser in map(commands.add, (audit, rank)):
        parser.add_argument("data", type=Path, help="as for `ensmix fit`")
        parser.add_argument("--draws", type=int, default=5)
    commands.run()


if __name__ == "__main__":
    main()
