"""An audit's suspects and a model's mistakes, in words and in pictures."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ensmix.core.dataset import Dataset, LazyImages
from ensmix.metrics import LabelledPredictions
from ensmix.metrics.audit import Suspect
from ensmix.report.html import Card, Section

_MOST_MISTAKES = 18
_PROBLEMS = {
    "label": (
        "Labels that may be wrong",
        "A model that had not seen the image finds its label far less likely than is usual in that "
        "class. The first are the likeliest to be mislabelled, and some are only hard.",
    ),
    "duplicate": (
        "Near-duplicates",
        "The same picture twice, or the same object shot again. Keep both in one split and class.",
    ),
    "outlier": ("Outliers", "They are unlike the other images. Remove any that do not belong."),
}


def summary(counts: Mapping[str, int]) -> list[str]:
    return [
        f"Among {counts['count']:,} images, labels in doubt: {counts['label']:,}; near-duplicates: "
        f"{counts['duplicate']:,}; outliers: {counts['outlier']:,}.",
        *leaks(counts),
    ]


def leaks(counts: Mapping[str, int]) -> Iterator[str]:
    if across := counts.get("across_splits"):
        pairs = "pair of near-duplicates is" if across == 1 else "pairs of near-duplicates are"
        yield f"{across:,} {pairs} in two splits, which flatters the figures."


def sections(suspects: Sequence[Suspect], dataset: Dataset) -> list[Section]:
    places, names = dataset.places(), dataset.info.class_names

    def labelled_image(file: str) -> tuple[str, np.ndarray]:
        split, row = dataset.splits[places[file][0]], places[file][1]
        return names[split.labels[row]], split.inputs[row]

    def card(one: Suspect) -> Card:
        files = [one.file, one.suggestion] if one.problem == "duplicate" else [one.file]
        labels, images = zip(*map(labelled_image, files), strict=True)
        facts = [("labelled", " and ".join(dict.fromkeys(labels)))]
        if one.problem == "label":
            facts.append(("looks like", one.suggestion))
        return Card(images, facts, files)

    def is_there(one: Suspect) -> bool:  # Files may have been renamed since.
        return one.file in places and (one.problem != "duplicate" or one.suggestion in places)

    return [
        Section(*words, [card(one) for one in suspects if one.problem == problem and is_there(one)])
        for problem, words in _PROBLEMS.items()
    ]


def confident_mistakes(
    found: LabelledPredictions, names: Sequence[str], inputs: np.ndarray | LazyImages | None = None
) -> list[Card]:
    wrong = np.flatnonzero(found.classes != found.labels)
    rows = wrong[np.argsort(-found.confidence[wrong], kind="stable")][:_MOST_MISTAKES].tolist()
    return [
        Card(
            [inputs[row]] if inputs is not None and inputs.ndim == 4 else [],
            [
                (f"{found.probs[row].max():.1%} sure of", names[found.probs[row].argmax()]),
                ("labelled", names[found.labels[row]]),
            ],
            [inputs.name(row) if isinstance(inputs, LazyImages) else f"row {row}"],
        )
        for row in rows
    ]
