"""Guesses the content of a folder or a file from its name."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

from ensmix.data.splits import SPLIT_NAMES

_IMAGES = re.compile(r"(jpeg)?(images?|imgs?)", re.IGNORECASE)
_PART = re.compile(r"(.*[\W_])?(part|fold|batch|split|shard|images)[\W_]*\d+", re.IGNORECASE)
_MASK = r"(?:masks?|seg|segmentations?|gt|ground[\W_]?truth|annotations?|labels?)"
_MASKS = re.compile(_MASK, re.IGNORECASE)
_MASK_OF = re.compile(rf"(.+?)[\W_]{_MASK}(?:[\W_]?\d+)?|{_MASK}[\W_](.+)", re.IGNORECASE)
_NO_LABEL = re.compile(
    r"unlabell?ed|unsorted|unclassified|uncategori[sz]ed|unassigned|predict|no(t)?[\W_]?label"
    r"|^(#?n/?a|nan|null|unknown|todo|to[\W_]?label|\?+)$"
    r"|^(seg[\W_])?(test|testing|val|valid|validation|eval)([\W_]?(set|data|images?|\d+))?$",
    re.IGNORECASE,
)
_HALF_OF_A_PAIR = re.compile(r"inputs?|targets?|outputs?|sources?|lr|hr|gt", re.IGNORECASE)
_PERSON = "patient|subject|person|participant"
_THING = "lesion|case|study|specimen|slide|lot|batch|scene|burst|session|video|unit"
_NUMBERED = r"(id|no|nr|number|name|code)?(\d.*)?"
_UNIT = re.compile(rf"({_PERSON}|{_THING}){_NUMBERED}|(p|pt|pat|sub|subj)\d{{2,}}")
_MEASURES = {
    *("age", "width", "height", "size", "area", "weight", "length", "x", "y", "w", "h", "xmin"),
    *("xmax", "ymin", "ymax", "score", "confidence", "count", "frame", "slice", "angle", "year"),
    *("fold", "kfold", "annotator", "bytes", "iso", "temperature", "percent"),
}


def split_in(name: str) -> str | None:
    """Returns the one split that `name` mentions, as seg_train, TestSet and val2017 do."""
    splits = {SPLIT_NAMES.get(re.sub(r"(set|data)$", "", word)) for word in _words(name)} - {None}
    return splits.pop() if len(splits) == 1 else None


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def means_a_unit(name: str) -> bool:
    """Matches names such as "Patient ID", lot_no, scene_05_left and P001."""
    return bool(_UNIT.fullmatch(re.sub(r"[\W_]+", "", name.casefold())))


def means_a_person(name: str) -> bool:
    return means_a_unit(name) and bool(re.match(_PERSON, name, re.IGNORECASE))


def means_a_measure(heading: str) -> bool:
    """Matches headings such as age_approx and ImageWidth, whose values repeat by chance."""
    return not _MEASURES.isdisjoint(_words(heading))


def mention_several_splits(names: Iterable[str]) -> bool:
    """Looks for two or more splits, since one proves little: "freight train" is a class."""
    return len(set(map(split_in, names)) - {None}) > 1


def means_images(name: str) -> bool:
    return bool(_IMAGES.fullmatch(name))


def means_masks(name: str) -> bool:
    return bool(_MASKS.fullmatch(name))


def ends_in_masks(name: str) -> bool:
    """Matches names such as train_masks and Part1_GroundTruth."""
    return bool(re.search(rf"(^|[\W_]){_MASK}$", name, re.IGNORECASE))


def means_half_of_a_pair(name: str) -> bool:
    return any(map(_HALF_OF_A_PAIR.fullmatch, _words(name)))


def may_be_unlabelled(name: str) -> bool:
    return bool(_NO_LABEL.search(name))


def means_a_part(name: str) -> bool:
    """Matches names such as fold_0 and images_part_2."""
    return bool(_PART.fullmatch(name))


def masks_among(files: Collection[Path], top: Path) -> set[Path]:
    """Returns the files named after another, as NAME_mask.png or masks/NAME.png below `top`."""
    apart = {f for f in files if any(map(means_masks, f.parts[len(top.parts) : -1]))}
    stems = {file.stem for file in files if file not in apart}
    beside = {file for file in files if (stem := masked_stem(file)) != file.stem and stem in stems}
    return beside | {file for file in apart if file.stem in stems}


def masked_stem(file: Path) -> str:
    """Returns the stem of the picture that `file` is the mask of, or else its own stem."""
    return (match[1] or match[2]) if (match := _MASK_OF.fullmatch(file.stem)) else file.stem
