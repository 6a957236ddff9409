import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from ensmix import InputError
from ensmix.data.images.edges import edges_of, is_fixed_camera
from ensmix.data.images.fingerprints import Fingerprints
from ensmix.data.images.listing import Layout, Listing, Photo
from ensmix.data.images.units import with_units
from tests.photo_files import picture, read, write_photos


def splits_of(files, unit_of):
    found = {}
    for file, (split, _) in files.items():
        found.setdefault(unit_of(file), set()).add(split)
    return {len(splits) for splits in found.values()}


def number(file):
    return int(Path(file).stem)


@pytest.mark.parametrize("heading", ["patient_id", "group", "MRN"])
def test_a_column_of_many_small_sets_is_the_unit_whatever_its_heading(heading):
    write_photos("photos", "ab", 60)
    rows = [f"{c}/{n}.png,{c},P{n // 3}" for c in "ab" for n in range(60)]
    Path("photos/list.csv").write_text("\n".join([f"file,label,{heading}", *rows]))
    files, notes, data = read("photos/list.csv")
    assert splits_of(files, lambda file: number(file) // 3) == {1}
    assert (f"20 values of {heading} are taken as units" in notes, data.info.group_names) == (
        True,
        (),
    )
    files = read("photos/list.csv", unit_column="none")[0]
    assert splits_of(files, lambda file: number(file) // 3) != {1}
    with pytest.raises(InputError, match="no column 'lot' for `unit_column`"):
        read("photos/list.csv", unit_column="lot")


@pytest.mark.parametrize(
    ("columns", "chosen"),
    [
        ({"group": lambda n: n % 4, "lot": lambda n: n % 3}, None),
        ({"age": lambda n: n % 60, "exposure": lambda n: n % 70 + 0.5}, None),
        ({"class_id": lambda n: n % 20, "id": lambda n: n, "bytes_read": lambda n: n // 2}, None),
        ({"day": lambda n: n // 30, "Patient ID": lambda n: n // 4}, "Patient ID"),
        ({"lesion_id": lambda n: n // 2, "patient": lambda n: n // 6}, "patient"),
        ({"batch": lambda n: n % 13, "patient_id": lambda n: n // 6}, "patient_id"),
        ({"session": lambda n: n // 30, "subject": lambda n: n // 6}, "session"),
        ({"who": lambda n: f"P{n // 50:03}"}, "who"),
    ],
)
def test_sites_measures_and_classes_are_no_units(columns, chosen):
    tags = [{heading: str(value(n)) for heading, value in columns.items()} for n in range(600)]
    listing = Listing([Photo("", b"", str(n % 20), tags=tags[n]) for n in range(600)])
    units = [photo.unit for photo in with_units(listing, Layout()).photos]
    assert units == [row.get(chosen, "") for row in tags]


@pytest.mark.parametrize("name", ["{c}/patient_{unit:03}", "{c}/images/{c}{unit}"])
def test_folders_inside_a_class_are_units(name):
    for c, n in np.ndindex(2, 60):
        (folder := Path("photos", name.format(c="ab"[c], unit=n // 4))).mkdir(
            parents=True, exist_ok=True
        )
        picture(c, n).save(folder / f"{n}.png")
    files, notes, data = read()
    assert splits_of(files, lambda file: Path(file).parent.name) == {1}
    assert (data.info.class_names, "taken as units" in notes) == (("a", "b"), True)


def test_near_copies_stay_together_and_none_is_calibrated_on():
    write_photos("photos/train", "ab", 40)
    write_photos("photos/calibration", "ab", 5, first=100)
    for n in range(30):
        ImageOps.mirror(Image.open(f"photos/train/a/{n}.png")).save(f"photos/train/a/0{n}.png")
    files, notes, _ = read(size=16)
    assert splits_of(files, lambda file: (files[file][1], number(file))) == {1}
    assert "flatters" not in notes

    seen = next(file for file, (split, _) in files.items() if split == "train")
    shutil.copy(f"photos/{seen}", "photos/calibration/a/seen.png")
    files, notes, data = read(size=16)
    assert (data.info.counts["calibration"], "calibration/a/seen.png" in files) == (10, False)
    assert "1 image has a copy in another split" in data.info.warnings[0]


def scenes(count, seed):
    coarse = np.random.default_rng(seed).integers(256, size=(count, 10, 10, 3), dtype=np.uint8)
    return np.array([Image.fromarray(x).resize((48, 48), Image.BICUBIC) for x in coarse])


def saved_again(pixels):
    ImageOps.mirror(Image.fromarray(pixels)).resize((40, 40)).save(file := io.BytesIO(), "JPEG")
    return np.asarray(Image.open(file).resize((48, 48)))


def test_fingerprints_know_a_photo_that_was_saved_again_and_no_other():
    trained, others = scenes(300, 0), scenes(100, 1)
    known = Fingerprints.of(edges_of(trained), np.arange(300), np.arange(300), ["P1"])
    asked = np.concatenate([[*map(saved_again, trained[:100])], others])
    is_seen = known.recognise(edges_of(asked), np.full(200, 999), [""] * 199 + ["P1"])
    assert is_seen.tolist() == [True] * 100 + [False] * 99 + [True]
    assert not is_fixed_camera(edges_of(trained))


def test_a_fixed_cameras_new_photos_are_not_all_taken_for_copies():
    (scene,), gains = scenes(1, 0), np.random.default_rng(0).uniform(0, 40, 300)
    photos = np.repeat(scene[None] // 2, 300, axis=0)
    photos[:, :10, :10] += gains.astype(np.uint8)[:, None, None, None]
    known = Fingerprints.of(edges_of(photos[:200]), np.arange(200), np.arange(200), [])
    assert (is_fixed_camera(edges_of(photos)), known.finds_copies) == (True, False)
    assert not known.recognise(edges_of(photos[200:]), np.full(100, 999), [""] * 100).any()


@pytest.mark.parametrize(("heading", "warns"), [("batch", False), ("patient", True)])
def test_a_few_small_sets_cannot_be_held_out(heading, warns):
    listing = Listing([Photo("", b"", str(n % 2), tags={heading: f"{n % 3}"}) for n in range(90)])
    found = with_units(listing, Layout())
    assert not any(photo.unit for photo in found.photos)
    assert ("only 3 people" in " ".join(found.notes)) == warns
