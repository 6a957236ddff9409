import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from ensmix import InputError
from ensmix.core.dataset import StoredSplits
from ensmix.data.images import Photos
from ensmix.data.images.listing import Photo
from ensmix.data.images.splitting import assign_splits
from ensmix.io import pictures
from tests.photo_files import picture, read, write_photos


def test_missing_splits_are_drawn_in_proportion_and_names_keep_their_order():
    write_photos("photos", ("10", "2"), 100)
    write_photos("photos", ("10", "2", "1"), 20)
    files, _, data = read()
    assert data.info.class_names == ("1", "2", "10")
    assert all(name.partition("/")[0] == label for name, (_, label) in files.items())
    for split, share in {"validation": 0.06, "calibration": 0.12, "test": 0.15}.items():
        counts = np.bincount(data.splits[split].labels)
        np.testing.assert_allclose(counts, share * np.array([20, 100, 100]), atol=1)
    assert read()[0] == files != read(seed=1)[0]


@pytest.mark.parametrize("names", [("Train", "val", "test"), ("training", "VALID", "Test")])
def test_given_splits_are_kept_and_a_class_that_one_lacks_matches_by_name(names):
    for n, split in enumerate(names):
        write_photos(f"photos/unzipped/{split}", ("a", "b", "c"), first=10 * n)
    shutil.rmtree(f"photos/unzipped/{names[2]}/a")
    files, notes, data = read()
    assert files[f"unzipped/{names[2]}/c/25.png"] == ("test", "c")
    assert data.info.counts == {"train": 26, "calibration": 4, "validation": 30, "test": 20}
    assert "no test image, so nothing is known of how they fare: a." in notes


def test_small_classes_reach_every_split_in_proportion():
    photos = [Photo("", Path(), str(n // 4)) for n in range(4000)]
    shares = {"test": 0.15, "calibration": 0.12, "validation": 0.06}
    splits = assign_splits(photos, np.arange(4000), {"train": 0.67, **shares}, 0)
    assert {name: np.mean(splits == name) for name in shares} == pytest.approx(shares, abs=0.025)


def test_a_split_with_an_unknown_name_is_not_a_class():
    for split in ("train", "eval"):
        write_photos(f"photos/{split}", "ab", 20)
    Path("photos/runs/first").mkdir(parents=True)
    _, notes, data = read()
    assert (data.info.class_names, "left out: eval." in notes) == (("a", "b"), True)


def test_test_images_and_broken_files_are_no_part_of_the_training_data():
    write_photos("photos/train", "ab", 20)
    write_photos("photos/test", "ab", 1, first=50)
    before = read()[2].info.checksum
    write_photos("photos/test", "ab", 1, first=51)
    Path("photos/train/a/00.png").touch()
    assert read()[2].info.checksum == before


def test_a_class_may_be_called_train():
    write_photos("photos", ("bus", "train", "test"))
    assert read()[2].info.class_names == ("bus", "test", "train")


def test_litter_is_ignored_and_broken_files_are_named_and_counted():
    root = write_photos("photos", ("a", "b"), 20)
    for litter in (".ipynb_checkpoints/0.png", "a/.ipynb_checkpoints/0.png", "__MACOSX/a/0.png"):
        (root / litter).parent.mkdir(parents=True)
        shutil.copy(root / "a/0.png", root / litter)
    for name in (".DS_Store", "a/._x.jpg", "a/Thumbs.db", "a/empty.JPG", "b/phone.HEIC"):
        (root / name).touch()
    (root / "b/loop").symlink_to(root.absolute() / "b")
    picture(0, 99).save(root / "a/upper.JPEG")
    picture(0, 98).save(root / "stray.png")
    files, notes, data = read()
    assert (len(files), data.info.class_names) == (41, ("a", "b"))
    assert "Skipped 2 that cannot be read: a/empty.JPG (it is empty), b/phone.HEIC" in notes
    assert "left out: stray.png" in notes


def test_copies_stay_together_or_are_reported():
    write_photos("photos/train", ("a", "b"), 30)
    write_photos("photos/test", ("a", "b"), 3, first=50)
    for n in range(20):
        shutil.copy(f"photos/train/a/{n}.png", f"photos/train/a/{n} copy.png")
    picture(1, 3).save("photos/test/b/leak.bmp")
    files, notes, _ = read()
    assert all(files[f"train/a/{n}.png"] == files[f"train/a/{n} copy.png"] for n in range(20))
    assert "another split, which flatters the figures: test/b/leak.bmp = train/b/3.png." in notes


def test_a_class_with_one_image_is_trained_on_and_named():
    write_photos("photos", ("a", "b"), 20)
    write_photos("photos", ("a", "b", "lonely"), 1)
    files, notes, _ = read()
    assert files["lonely/0.png"][0] == "train"
    assert "learn well: lonely (1)" in notes


@pytest.mark.parametrize(
    ("classes", "count", "message"),
    [(("cats",), 9, "only the class 'cats'"), ("ab", 2, "too few images"), ("ab", 0, "no images")],
)
def test_too_little_data(classes, count, message):
    write_photos("photos", classes, count)
    with pytest.raises(InputError, match=message):
        read()


@pytest.mark.parametrize(
    ("limit", "message"), [("MOST_IMAGES", "the limit"), ("MOST_CLASSES", "3 classes")]
)
def test_limits_are_checked_before_any_decoding(monkeypatch, tmp_path, limit, message):
    write_photos("photos")
    for module in ("listing", "reading"):
        monkeypatch.setattr(f"ensmix.data.images.{module}.{limit}", 2, raising=False)
    with pytest.raises(InputError, match=message):
        read()
    assert not (tmp_path / "data").exists()


def test_each_is_decoded_once_until_it_changes_and_a_copy_is_the_same_data(monkeypatch):
    write_photos("photos")
    decode, calls = pictures.read, []
    monkeypatch.setattr(pictures, "read", lambda *a, **k: calls.append(a) or decode(*a, **k))
    first = read()[2].info.checksum
    assert (read()[2].info.checksum, len(calls)) == (first, 30)
    assert read(shutil.copytree("photos", "elsewhere"))[2].info.checksum == first
    picture(0, 77).save("photos/10/0.png")
    assert (read()[2].info.checksum != first, len(calls)) == (True, 61)


def test_a_failure_to_read_is_not_remembered(monkeypatch):
    write_photos("photos")
    with monkeypatch.context() as patch:
        patch.setattr(pictures, "_MOST_BYTES", Path("photos/10/0.png").stat().st_size)
        assert len(read()[0]) < 30
    assert len(read()[0]) == 30


@pytest.mark.parametrize("gigabytes", ["0", "1"])
def test_pixels_come_from_their_files_if_the_cache_is_damaged_or_too_small(monkeypatch, gigabytes):
    monkeypatch.setenv("ENSMIX_CACHE_GB", gigabytes)
    write_photos("photos")
    train = read(size=32)[2].splits["train"]
    content = bytearray((cache := Path("data/decoded-images/cache.sqlite")).read_bytes())
    content[30_000:40_000] = bytes(10_000)
    cache.write_bytes(content)
    expected = [pictures.decode(Path("photos", file), (32, 32, 3)) for file in train.files]
    np.testing.assert_array_equal(train.inputs[:], expected)
    np.testing.assert_array_equal(read(size=32)[2].splits["train"].inputs[:], expected)


def test_a_test_split_of_hidden_labels_is_left_out_and_one_of_other_classes_refused():
    write_photos("photos/train", "ab", 20)
    write_photos("photos/test", ["-1"], 5, first=50)
    rows = [f"{file},{file.parent.name},{file.parts[1]}" for file in Path("photos").rglob("*.png")]
    Path("list.csv").write_text("\n".join(["file,label,split", *rows]))
    files, notes, data = read("list.csv")
    assert (len(files), data.info.class_names, data.info.warnings) == (40, ("a", "b"), ())
    assert "Every test image has the label -1" in notes
    write_photos("photos/test", "a", 5, first=60)
    with pytest.raises(InputError, match="classes that training lacks: -1"):
        read()


def test_a_fourth_band_that_is_nowhere_opaque_is_reported():
    for file in write_photos("photos").rglob("*.png"):
        (image := Image.open(file).copy()).putalpha(40)
        image.save(file)
    assert "30 images have a fourth band" in read()[1]


def test_an_npz_gives_its_groups_and_may_hold_floats():
    images = np.array([picture(c, n) for c in (0, 1) for n in range(30)])
    np.savez("x.npz", x=images, y=np.arange(60) // 30, groups=["north", "south"] * 30)
    np.savez("floats.npz", x=images / 255, y=np.arange(60) // 30)
    data, of_floats = read("x.npz")[2], read("floats.npz")[2]
    assert (data.info.group_names, data.info.checksum) == (
        ("north", "south"),
        of_floats.info.checksum,
    )


@pytest.mark.parametrize("layout", ["nhwc", "nchw"])
def test_an_npz_gives_what_the_same_files_do(layout):
    images = np.array([picture(c, n) for c in (0, 1) for n in range(0, 60, 3)])
    arranged = images if layout == "nhwc" else images.transpose(0, 3, 1, 2)
    np.savez(
        "x.npz",
        x_train=arranged,
        y_train=np.arange(40) // 20,
        x_test=arranged[:1],
        y_test=[0],
        class_names=["z", "y"],
    )
    files, notes, data = read("x.npz")
    write_photos("photos", "a", 1)
    np.testing.assert_array_equal(
        data.splits["test"].inputs[0], pictures.decode(Path("photos/a/0.png"), (8, 8, 3))
    )
    assert (files["x_test[0]"], files["x_train[39]"][1]) == (("test", "z"), "y")
    assert "another split" in notes


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"images": -np.ones((2, 4, 4)), "labels": [0, 1]}, "do not normalise"),
        ({"images": np.zeros((2, 4, 4), "u1"), "labels": np.eye(2)}, "one each"),
        ({"images": np.zeros((2, 4, 4), "u1"), "labels": [0, np.nan]}, "the label nan"),
        ({"images": np.zeros((2, 4, 4), "u1"), "labels": [0, None]}, "plain arrays"),
        ({"pictures": [1]}, "Name them"),
    ],
)
def test_a_faulty_npz(arrays, message):
    np.savez("x.npz", **arrays)
    with pytest.raises(InputError, match=message):
        read("x.npz")


def test_changed_copies_in_the_test_split_are_reported_and_other_pictures_are_not():
    write_photos("photos/train", "ab", 20)
    write_photos("photos/test", "ab", 3, first=50)
    assert "near-copy" not in read(size=16)[1]
    for n, change in enumerate([ImageOps.mirror, lambda image: image.point(lambda v: v * 1.05)]):
        change(Image.open(f"photos/train/a/{n}.png")).save(f"photos/test/a/copy{n}.png")
    notes = read(size=16)[1]
    assert "2 images have a near-copy" in notes
    assert "test/a/copy0.png ~ train/a/0.png, test/a/copy1.png ~ train/a/1.png" in notes


def write_deep(ranges, dtype):
    random = np.random.default_rng(0)
    for name, (low, high) in ranges.items():
        Path("photos", name).mkdir(parents=True)
        for n in range(20):
            values = random.uniform(low, high, (8, 8)).astype(dtype)
            values[0, :2] = low, high
            Image.fromarray(values).save(f"photos/{name}/{n}.tif")


@pytest.mark.parametrize(
    ("dtype", "dim", "bright", "levels"),
    [
        ("uint16", (0, 300), (0, 1000), (0, 1023)),
        ("uint16", (29_000, 29_500), (29_000, 31_000), (29_000, 31_000)),
        ("int32", (-1000, -500), (-1000, 100), (-1000, 100)),
        ("float32", (10, 20), (30, 60), (10, 60)),
        ("float32", (0, 0.25), (0, 0.75), (0, 1)),
    ],
)
def test_deep_images_share_one_scale(dtype, dim, bright, levels):
    write_deep({"bright": bright, "dim": dim}, dtype)
    data = read()[2]
    train, (black, white) = data.splits["train"], levels
    brightest = [train.inputs[train.labels == c].max() for c in (0, 1)]
    assert data.info.levels == levels
    assert brightest == [round(255 * (top - black) / (white - black)) for _, top in (bright, dim)]


def test_pages_that_are_not_read_are_reported_also_if_too_little_is_left():
    for name in "ab":
        Path("photos", name).mkdir(parents=True)
        Image.new("L", (9, 9)).save(
            f"photos/{name}/0.tif", append_images=[picture(0, 0)], save_all=True
        )
    with pytest.raises(InputError, match="2 files have several pages"):
        read()


def test_stored_splits_outlast_a_change_in_how_they_would_be_drawn():
    write_photos("photos", "ab", 30)
    then, _, data = read()
    Path("photos", gone := data.rows()["test"][0].file).unlink()
    del then[gone]
    assert read(stored=StoredSplits(data.info, data.rows()))[0] == then != read()[0]


def test_a_recipe_that_needs_no_validation_tests_on_those_images_or_trains_on_them():
    nothing_held_out = {"validation_share": 0, "calibration_share": 0, "keeps_validation": False}
    write_photos("photos/train", "ab", count=10)
    write_photos("photos/val", "ab", count=3, first=10)
    source = Photos(path="photos", size=8, **nothing_held_out)
    assert {name: len(s) for name, s in source.read()[0].items()} == {"train": 20, "test": 6}
    write_photos("photos/test", "ab", count=2, first=20)
    assert {name: len(s) for name, s in source.read()[0].items()} == {"train": 26, "test": 4}
