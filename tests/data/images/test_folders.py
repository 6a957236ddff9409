import collections
import dataclasses
import os
from pathlib import Path

import pytest

from ensmix import InputError
from ensmix.core.dataset import StoredSplits
from ensmix.data.images.listing import Layout
from ensmix.data.images.reading import list_examples
from tests.photo_files import picture, read, touch, write_photos


def found(**layout):
    """How many images each class has in each split, and the notes."""
    listing = list_examples(Path.cwd(), Layout(**layout))
    counts = collections.Counter(f"{photo.split}/{photo.label}" for photo in listing.photos)
    return dict(counts), " ".join(listing.notes)


UNDIVIDED = {"train/a": 1, "train/b": 1}
DIVIDED = UNDIVIDED | {"test/a": 1, "test/b": 1}


@pytest.mark.parametrize(
    ("files", "expected", "note"),
    [
        (["seg_{train,test}/{a,b}/0.jpg"], DIVIDED, ""),
        (["{TrainSet,testdata}/{a,b}/0.jpg"], DIVIDED, ""),
        (["{train,test2017}/{a,b}/0.jpg", "train_augmented/{a,b}/0.jpg"], DIVIDED, "train_aug"),
        (["x/train/train/{a,b}/0.jpg", "x/test/data/{a,b}/0.jpg", "x/new/0.jpg"], DIVIDED, "x/new"),
        (["{a,b}/{train,test}/0.jpg"], DIVIDED, ""),
        (
            ["train/{a,b}/0.jpg", "test/a/{day,night}/0.jpg"],
            UNDIVIDED | {"test/a": 2},
            "folders: a.",
        ),
        (["train/{a,b}/images/0.jpg", "val/images/0.jpg"], UNDIVIDED, "left out: val."),
        (["train/{a,b}/0.jpg", "test/0.jpg"], UNDIVIDED, "left out: test."),
        (["v2/{a,b}/0.jpg", "cover.jpg"], UNDIVIDED, "left out: cover.jpg"),
        (["{a,b}/0{,_mask,_mask_1}.png"], UNDIVIDED, "4 of the 6 files seem to be masks"),
        (["{a,b}/{images,masks}/0.png"], UNDIVIDED, "2 of the 4 files seem to be masks"),
        (["{a,b}/0{.jpg,.tga,}"], UNDIVIDED, "2 with no suffix, 2 .tga"),
        (["{a,b}/0.jpg", "labels.csv"], UNDIVIDED, "give it instead: labels.csv"),
        (["{a,b,test}/0.jpg"], UNDIVIDED | {"train/test": 1}, "something else: test."),
        (["{a,b,to predict}/0.jpg"], UNDIVIDED | {"train/to predict": 1}, "else: to predict"),
    ],
)
def test_layouts(files, expected, note):
    touch(*files)
    counts, notes = found()
    assert (counts, note in notes, bool(notes)) == (expected, True, bool(note))


@pytest.mark.parametrize(
    "classes",
    ["mask,no_mask", "class_1,class_2", "freight train,night train", "cat_images,dog_images"],
)
def test_classes_that_only_sound_like_something_else(classes):
    touch(f"{{{classes}}}/{{0,1}}.jpg")
    assert found() == ({f"train/{name}": 2 for name in classes.split(",")}, "")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ("{images,masks}/{0,1}.png", "pictures and their masks"),
        ("{train,val}/{frames,ground_truth}/{0,1}.png", "pictures and their masks"),
        ("train_{images,masks}/{0,1}.png", "pictures and their masks"),
        ("{set/train/a,set/test/a,samples}/0.png", "set holds test, train, as if"),
        ("{a,b,c,copy/a,copy/b}/0.png", "copy holds a, b, as if"),
        ("train/{0.png,metadata.jsonl} test/0.png", r"metadata\.jsonl is not a CSV"),
        ("{train,test}/images/0.png", "has no class folders"),
        ("{train,test1}/0.png", "has no class folders"),
        ("scans_part_{1,2}/0.png", "has no class folders"),
        ("fold_{0,1}/{train,val}/{a,b}/0.png", "has no class folders"),
        ("{paris,rome}/{a,b}/0.png", "the same folders: a, b. Give `class_level=2`"),
        ("photos.tar.gz", "no images in class folders"),
    ],
)
def test_folders_that_may_not_be_classes_are_refused(files, message):
    touch(*files.split())
    with pytest.raises(InputError, match=message):
        found()


def test_the_class_level_settles_it():
    touch("{paris,rome}/{a,b}/0.png")
    assert found(class_level=1) == ({"train/paris": 2, "train/rome": 2}, "")
    assert found(class_level=2) == ({"train/a": 2, "train/b": 2}, "")


def test_pipes_and_loops_are_named_or_passed_and_any_name_is_read():
    root = write_photos("photos", "ab", 20).absolute()
    os.mkfifo(root / "a/pipe.png")
    (root / "a/up").symlink_to(root)
    (root / "a/far_up").symlink_to(root.parent)
    (root / "b/self.png").symlink_to("self.png")
    (root / "b/0.png").rename(root / os.fsdecode(b"b/caf\xe9.png"))
    files, notes, _ = read()
    assert (len(files), files["b/caf?.png"][1]) == (40, "b")
    assert "Skipped 2 that cannot be read: a/pipe.png (it is not an ordinary file), b/self" in notes


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("x" * 5000, "too long"),
        ("loop", "symbolic links"),
        ("a.zip", "Unpack"),
        ("a.png", "one image"),
    ],
    ids=range(4),
)
def test_paths_that_cannot_be_data(path, message):
    Path("loop").symlink_to("loop")
    touch("a.{zip,png}")
    with pytest.raises(InputError, match=message):
        list_examples(Path(path))


@pytest.mark.parametrize(
    ("first", "second", "seed"),
    [
        ("input/{}.png", "target/{}.png", 50),
        ("a/{}.jpg", "b/{}.png", 50),
        ("a/{}.png", "b/{}.png", 0),
    ],
)
def test_the_same_names_are_pairs_only_with_a_further_sign(first, second, seed):
    for pattern, channel, start in ((first, 0, 0), (second, 0, seed)):
        for n in range(6):
            (file := Path(pattern.format(n))).parent.mkdir(exist_ok=True)
            picture(channel, start + n).point(lambda v, dim=pattern == first: v - 9 * dim).save(
                file
            )
    with pytest.raises(InputError, match=r"Those are pairs.*`class_level=1`"):
        list_examples(Path.cwd())
    assert len(list_examples(Path.cwd(), Layout(class_level=1)).photos) == 12


@pytest.mark.parametrize("form", ["folders", "column", "tables"])
def test_further_test_sets_may_share_pictures_with_the_first_but_not_join_a_run(form):
    for split, first in (("train", 0), ("test", 50), ("test_Night", 50)):
        write_photos(f"photos/{split}", "ab", 4 if first else 20, first)
        rows = [
            f"{split}/{f.parent.name}/{f.name},{f.parent.name}"
            for f in Path("photos", split).glob("*/*")
        ]
        if form == "tables":
            Path(f"photos/{split}.csv").write_text("\n".join(["file,label", *rows]))
        if form == "column":
            with Path("photos/all.csv").open("a") as table:
                table.write("file,label,part\n" * (not first))
                table.writelines(f"{row},{split}\n" for row in rows)
    keys = {} if form == "folders" else {"label_column": "label"}
    _, notes, data = read(**keys)
    assert (data.info.counts["test"], data.info.counts["test_Night"]) == (8, 8)
    assert "flatters" not in notes
    without = {name: count for name, count in data.info.counts.items() if name != "test_Night"}
    begun = StoredSplits(dataclasses.replace(data.info, counts=without), data.rows())
    assert read(stored=begun, **keys)[2].info.counts == without
