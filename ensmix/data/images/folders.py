"""Images in a folder for each class, and folders that only look like classes."""

import collections
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ensmix.core.errors import some_of
from ensmix.data.images import names
from ensmix.data.images.edges import edges_of
from ensmix.data.images.listing import Layout, Listing, Photo, clean, name_of
from ensmix.data.images.tree import Folder
from ensmix.data.splits import SPLIT_NAMES, name_splits
from ensmix.io import pictures

Classes = list[tuple[str, Folder]]
"""Pairs of a split's name and a class folder."""
_REMEDY = "Put each class's images in a folder named after it, or give a CSV of file and label."
_PAIRS_SEEN, _THUMBNAIL, _LEAD_OF_A_PAIR = 12, (32, 32, 1), 0.4
_OR_ELSE = "If they really are the classes, give `class_level=1`."


def class_folders(root: Folder, layout: Layout) -> Classes:
    top = _unwrap(root)
    splits = _split_folders(top) or [("train", top)]
    trained = _classes_in([_unwrap(f) for split, f in splits if split == "train"], layout)
    known = {folder.name for folder in trained}
    found: Classes = []
    for split, folder in splits:
        is_wrapped = split == "train" or known.isdisjoint(inner.name for inner in folder.folders)
        classes = _classes_in([_unwrap(folder) if is_wrapped else folder], layout)
        # A split with none of the classes, such as val/images, has not been sorted.
        if not known or not known.isdisjoint(inner.name for inner in classes):
            found += [(split, inner) for inner in classes]
    return found


def list_folders(root: Folder, classes: Classes, layout: Layout) -> Listing:
    photos, masks = [], []
    are_splits_inside = has_splits_inside(classes)
    split_of = name_splits(inner.name for _, folder in classes for inner in folder.folders)
    for split, folder in classes:
        files = folder.images()
        left_out = names.masks_among(files, folder.path)
        masks += [name_of(file, root.path) for file in files if file in left_out]
        for file in (file for file in files if file not in left_out):
            below = [*map(clean, file.parts[len(folder.path.parts) : -1])]
            inside = split_of[below.pop(0)] if are_splits_inside else None
            tags = {f"/{n}": _unit_name(folder.name, below[:n]) for n in range(1, len(below) + 1)}
            photos.append(
                Photo(name_of(file, root.path), file, folder.name, inside or split, tags=tags)
            )

    notes = [*_notes_on_the_rest(root, {folder for _, folder in classes})]
    if masks:
        notes.append(
            f"{len(masks):,} of the {len(masks) + len(photos):,} files seem to be masks of the "
            f"others, and are left out: {some_of(masks)}."
        )
    nested = {folder.name for _, folder in classes if len(folder.folders) > 1}
    if nested and not (are_splits_inside or masks or layout.class_level):
        notes.append(
            f"Each of these is one class, with all its folders: {some_of(sorted(nested))}."
        )
    return Listing(photos, notes)


def _unit_name(label: str, folders: Sequence[str]) -> str:
    """A patient's folder may be in several classes, but cats/1 has nothing to do with dogs/1."""
    return "/".join([label, *folders] if folders[-1].isdecimal() else folders)


def _unwrap(folder: Folder) -> Folder:
    """Descends through lone wrapper folders, since an archive often unpacks into one."""
    while len(folder.folders) == 1 and _holds_classes(folder.folders[0]):
        folder = folder.folders[0]
    return folder


def _holds_classes(folder: Folder) -> bool:
    return len(folder.folders) > (1 if folder.loose else 0)


def _split_folders(top: Folder) -> Classes:
    """Finds the split folders. A class called "train" holds images, where a split holds folders."""
    called = name_splits(folder.name for folder in top.folders)
    exact = {folder: called.get(folder.name) for folder in top.folders}
    found = dict(exact)
    if names.mention_several_splits(f.name for f in top.folders):
        mentioned = {folder: names.split_in(folder.name) for folder in top.folders}
        found |= {f: s for f, s in mentioned.items() if not exact[f] and s not in exact.values()}
    named = [(split, folder) for folder, split in found.items() if split]
    is_likely = len(named) > 1 or len(top.folders) <= 3
    return named if is_likely and any(_holds_classes(folder) for _, folder in named) else []


def _classes_in(folders: list[Folder], layout: Layout) -> list[Folder]:
    for _ in range(layout.class_level or 1):
        folders = [inner for folder in folders for inner in folder.folders]
    return folders


def has_splits_inside(classes: Classes) -> bool:
    """Returns whether the splits are inside the classes, as in cats/train and cats/test."""
    inner = {inner.name for _, folder in classes for inner in folder.folders}
    are_bare = all(split == "train" and not folder.loose for split, folder in classes)
    return are_bare and name_splits(inner).keys() == inner


def _notes_on_the_rest(root: Folder, classes: set[Folder]) -> Iterator[str]:
    above = {path for folder in classes for path in folder.path.parents}
    on_the_way = [folder for folder in root.walk() if folder.path in above or folder is root]
    beside = (inner for folder in on_the_way for inner in folder.folders)
    if unused := [f.path for f in beside if f not in classes and f.path not in above]:
        shown = some_of([name_of(path, root.path) for path in unused])
        yield f"These folders are not classes or splits of them, and are left out: {shown}."
    if loose := [name_of(file, root.path) for folder in on_the_way for file in folder.loose]:
        yield f"These images are in no class's folder, and are left out: {some_of(loose)}."

    others = (file for top in classes for folder in top.walk() for file in folder.other_files)
    if kinds := collections.Counter(clean(f.suffix) for f in others):
        counts = [f"{n:,} {kind or 'with no suffix'}" for kind, n in sorted(kinds.items())]
        yield (
            f"{kinds.total():,} files in class folders are not named as images, and are passed "
            f"over: {some_of(counts)}. Give any that is an image the suffix of its format."
        )


def check_class_folders(classes: Classes, layout: Layout) -> str | None:
    """Returns why the folders may not be classes, worded to follow their parent folder's name."""
    if not classes:
        return f"has no images in class folders. {_REMEDY}"
    if layout.class_level:
        return None
    folders = [folder for split, folder in classes if split == classes[0][0]]
    called = [folder.name for folder in folders]
    holds = f"holds {some_of(called)}"
    if layout.known_classes.isdisjoint(called) and _are_pairs(folders):
        return (
            f"{holds}, with the same names in each. Those are pairs, such as pictures and their "
            f"masks, and not classes. {_REMEDY} {_OR_ELSE}"
        )
    if len(shared := _shared_inner_names(folders)) > 1:
        return (
            f"{holds}, and each holds the same folders: {some_of(shared)}. Give `class_level=2` if "
            f"{shared[0]} is a class, or `class_level=1` if {called[0]} is."
        )
    are_splits = all(map(names.split_in, called)) and names.mention_several_splits(called)
    if are_splits or all(map(names.means_a_part, called)) or any(map(names.means_images, called)):
        return f"has no class folders: it {holds}. {_REMEDY} {_OR_ELSE}"
    for folder in () if has_splits_inside(classes) else folders:
        inner = [each.name for each in folder.folders]
        if names.mention_several_splits(inner) or len({*inner} & {*called}) > 1:
            return (
                f"{holds}, and {folder.name} holds {some_of(inner)}, as if it were a data set of "
                f"its own. Give that folder instead, or move it away. {_OR_ELSE}"
            )
    return None


def _are_pairs(folders: Sequence[Folder]) -> bool:
    """Classes may number their files alike, so the same names need one further sign of pairs."""
    if len(folders) != 2:
        return False
    first, second = ({names.masked_stem(file): file for file in f.images()} for f in folders)
    pairs = [(first[stem], second[stem]) for stem in first if stem in second]
    if 2 * len(pairs) <= min(len(first), len(second)):
        return False
    is_named = all(names.means_half_of_a_pair(folder.name) for folder in folders)
    is_named |= sum(names.ends_in_masks(folder.name) for folder in folders) == 1
    differ_in_kind = all(one.suffix.lower() != other.suffix.lower() for one, other in pairs)
    return is_named or differ_in_kind or _show_the_same(pairs[:: 1 + len(pairs) // _PAIRS_SEEN])


def _show_the_same(pairs: Sequence[tuple[Path, Path]]) -> bool:
    """Returns whether the pictures in a pair are far more alike than those of different pairs."""
    try:
        seen = [
            [pictures.decode(file, _THUMBNAIL, levels="own") for file in pair] for pair in pairs
        ]
    except pictures.UnreadableError:
        return False
    first, second = (edges_of(np.array(side)) for side in zip(*seen, strict=True))
    cosines = np.abs(first @ second.T)
    return bool(np.median(np.diag(cosines)) - np.median(cosines) > _LEAD_OF_A_PAIR)


def _shared_inner_names(folders: Sequence[Folder]) -> list[str]:
    """Returns the inner names that most of the folders have, as folds or sites have the classes."""
    counts = collections.Counter(inner.name for folder in folders for inner in folder.folders)
    return [
        name
        for name, count in counts.items()
        if count > max(1, len(folders) / 2)
        and not (names.means_images(name) or names.means_masks(name) or name.lower() in SPLIT_NAMES)
        and not names.means_a_unit(name)
    ]
