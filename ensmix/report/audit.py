"""An audit's suspects, in words and in pictures."""

from collections.abc import Mapping, Sequence

import numpy as np

from ensmix.core.dataset import Dataset
from ensmix.metrics.audit import Suspect
from ensmix.report.html import Card, Section

_PROBLEMS = {
    "label": (
        "Labels that may be wrong",
        "A model that had not seen the image finds its label unlikely. The first are the "
        "likeliest to be mislabelled, and further down most are only hard.",
    ),
    "duplicate": (
        "Near-duplicates",
        "The same picture twice, or the same object shot again. Keep both in one split and class.",
    ),
    "outlier": ("Outliers", "They are unlike the other images. Remove any that do not belong."),
}


def summary(counts: Mapping[str, int]) -> list[str]:
    said = [
        f"Among {counts['count']:,} images, labels in doubt: {counts['label']:,}; near-duplicates: "
        f"{counts['duplicate']:,}; outliers: {counts['outlier']:,}."
    ]
    if across := counts["across_splits"]:
        said.append(
            f"Warning: in {across:,} of the near-duplicate pairs the two images are in different "
            "splits, which flatters the test figures."
        )
    return said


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
