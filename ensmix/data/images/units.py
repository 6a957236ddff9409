"""Finds the patients, lots or scenes among a table's columns, or among the folders of a class."""

import collections
import dataclasses
from collections.abc import Iterator, Sequence

from ensmix.core.dataset import are_many_small_sets
from ensmix.core.errors import some_of
from ensmix.data.images.listing import GROUP, Layout, Listing, Photo
from ensmix.data.images.names import means_a_measure, means_a_person, means_a_unit
from ensmix.io.console import DataWarning
from ensmix.io.delimited import has_fractions

_FEWEST, _FEW, _LARGE = 6, 10, 50


def with_units(listing: Listing, layout: Layout, *, guesses: bool = True) -> Listing:
    """Gives the photos their units, unless a column of them was named, and says what it found."""
    photos, notes = listing.photos, [*listing.notes]
    tags = [*dict.fromkeys(tag for photo in photos for tag in photo.tags)]
    chosen = None
    if guesses and not (layout.has_no_units or any(photo.unit for photo in photos)):
        chosen = _likeliest(photos, tags)
        notes += () if chosen else _notes_on_few_people(photos, tags)
    if chosen:
        photos = [_with_unit(photo, chosen) for photo in photos]
        count = len({photo.unit for photo in photos} - {""})
        what = "folders inside the classes" if chosen[0] == "/" else f"values of {chosen}"
        notes.append(
            f"The {count:,} {what} are taken as units, such as patients or scenes, so each stays "
            "in one split and one fold. If the photos are independent, give `unit_column='none'`."
        )
    if unused := [tag for tag in tags if tag not in (chosen, GROUP) and tag[0] != "/"]:
        notes.append(f"These columns are not used: {some_of(unused)}.")
    return Listing(photos, notes)


def _with_unit(photo: Photo, tag: str) -> Photo:
    group = None if tag == GROUP else photo.group
    return dataclasses.replace(photo, unit=photo.tags.get(tag, ""), group=group)


def _likeliest(photos: Sequence[Photo], tags: Sequence[str]) -> str | None:
    """Prefers a tag that is called like a person, or else like a unit, and then the largest sets.

    A tag whose sets hold those of the best one whole keeps more together, and takes its place.
    """
    merits = {}
    for tag in tags:
        pairs = [(photo.tags[tag], photo.label) for photo in photos if photo.tags.get(tag)]
        sizes = collections.Counter(value for value, _ in pairs)
        if len(sizes) in (1, len(pairs)) or len({*pairs}) == len({label for _, label in pairs}):
            continue  # It links nothing, or only says the class again.
        is_named = means_a_unit(tag) or all(map(means_a_unit, sizes))
        if is_named:
            are_small = len(pairs) <= _LARGE * len(sizes)
            is_unit = len(sizes) >= (_FEWEST if are_small else _FEW)
        else:
            is_mostly_shared = 2 * sum(n for n in sizes.values() if n > 1) > len(pairs)
            is_unit = is_mostly_shared and are_many_small_sets(len(sizes), len(pairs))
            is_unit &= not (means_a_measure(tag) or has_fractions(sizes))
        if is_unit:
            merits[tag] = means_a_person(tag), is_named, len(pairs) - len(sizes)
    if not merits:
        return None
    best = max(merits, key=merits.__getitem__)
    wider = [tag for tag in merits if tag == best or (merits[tag][1] and _holds(photos, tag, best))]
    return max(wider, key=lambda tag: merits[tag][2])


def _holds(photos: Sequence[Photo], outer: str, inner: str) -> bool:
    pairs = {
        (photo.tags[inner], photo.tags.get(outer)) for photo in photos if photo.tags.get(inner)
    }
    return len(pairs) == len(dict(pairs)) and all(value for _, value in pairs)


def _notes_on_few_people(photos: Sequence[Photo], tags: Sequence[str]) -> Iterator[str]:
    for tag in filter(means_a_person, tags):
        count = len({photo.tags.get(tag) for photo in photos} - {"", None})
        if 1 < count < min(_FEW, len(photos)):
            summary = (
                f"The images are of only {count} people, too few to hold any out, so the figures "
                "say nothing of other people"
            )
            yield DataWarning.of(summary, [tag], "Add images of more.")
