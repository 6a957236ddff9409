import dataclasses
import unicodedata
from pathlib import Path

import pytest

from ensmix import InputError
from ensmix.core.dataset import StoredSplits
from ensmix.data.images.listing import Layout
from ensmix.data.images.reading import list_examples
from tests.photo_files import read, touch, write_photos


def table(rows, header="file,label", **options):
    Path("photos/list.csv").write_text("\n".join([header, *rows]), **options)
    return "photos/list.csv"


def test_a_unit_never_crosses_splits_and_groups_are_kept():
    write_photos("photos", "ab", 60)
    rows = [f"{c}/{n}.png,{c},site {n % 2},patient {n // 3}" for c in "ab" for n in range(60)]
    files, _, data = read(table(rows, "file,label,group,unit"))
    for patient in range(20):
        assert len({files[f"{c}/{3 * patient + n}.png"][0] for c in "ab" for n in range(3)}) == 1
    assert (len(data.splits), data.info.group_names) == (4, ("site 0", "site 1"))
    assert 6 * len(set(data.splits["calibration"].units)) == data.info.counts["calibration"]


@pytest.mark.parametrize("names", ["猫犬", "αβ", "✓✗"])
def test_labels_in_any_script_and_quotes_after_a_space(names):
    write_photos("photos", "ab", 20)
    rows = [
        f'{n}, "{c}/{n}.png", "{name}"'
        for c, name in zip("ab", names, strict=True)
        for n in range(20)
    ]
    data = read(table(rows, "filename, path, label", encoding="utf-8"))[2]
    assert set(data.info.class_names) == set(names)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_table_as_a_spreadsheet_saves_it(encoding):
    write_photos("photos", (unicodedata.normalize("NFD", "thé"), "b"))
    pairs = [(name, n) for name in ("thé", "b") for n in range(10)]
    clean = read(table([f"{name}/{n}.png,{name}" for name, n in pairs]))[0]
    rows = [*(f' {name} ;"{name}\\{n}.png";\r' for name, n in pairs), ";;", ""]
    saved = read(
        table(rows, "My photos;;\r\n\r\nLabel; File ;\r", encoding=encoding), encoding=encoding
    )[0]
    assert saved == clean


@pytest.mark.parametrize("encoding", ["cp1250", "utf-16", "utf-16-le"])
def test_an_encoding_is_never_guessed(encoding):
    write_photos("photos", ("a", "b"))
    rows = [
        f"{name}/{n}.png,{label}" for name, label in (("a", "żółw"), ("b", "b")) for n in range(10)
    ]
    for path in (file := table(rows, encoding=encoding), "photos"):
        with pytest.raises(InputError, match=r"is not text in UTF-8.*CSV UTF-8.*`encoding`"):
            read(path, label_column="label")
    assert read(file, encoding=encoding)[2].info.class_names == ("b", "żółw")
    with pytest.raises(InputError, match="no text encoding 'klingon'"):
        read(file, encoding="klingon")


@pytest.mark.parametrize(
    ("header", "rows", "message"),
    [
        ("name,kind", ["a/0.png,a"], "no column that looks like labels"),
        ("file,label", [], "no rows"),
        ("file,label,label", ["a/0.png,a,a"], "two columns headed"),
        ("file,label", ["a/0,1.png,a"], "a row of 3 values"),
        ("file,label", ["a/0.png,Cat", "a/1.png,cat"], "'Cat' and 'cat'"),
        ("file,label", ["0,1", "1,1.0"], "'1' and '1.0'"),
        ("file,kind,dark,soft", ["0,a,1,0", "1,b,0,1", "2,a,0,0", "0,a,0,0"], "be in kind, dark"),
        ("file,label", ["7.png,a", "8.png,b"], "None of the images .*`images`"),
        ("file,label,split", ["a/0.png,a,holdout"], "the split 'holdout'"),
        ("file,label,split,unit", ["0,a,train,7", "1,b,train,8", "2,b,test,7"], "unit '7' has a/0"),
        ("file,a,b", ["0,1,0", "1,1,1"], "1 marks a and b, and ensmix takes one class"),
        (
            "file,label",
            ["0,rust", "1,scab", "2,scab rust"],
            "lists several.*`label_column='label'`",
        ),
        ("file,label", ["0,a", "1,b", '2,"{""choices"": [""a"", ""b""]}"'], "lists several"),
        ("file,dx,target", ["0,x,0", "1,y,0", "2,z,1"], "target, dx. Choose with `label_column`"),
        ("one,two,label", ["0,1,a", "1,2,b"], "one, two. Give `file_column`"),
        ("file,label", ["0,", "1,"], "no column that looks like labels"),
    ],
)
def test_a_faulty_table(header, rows, message):
    touch("photos/a/{0,1,2}.png")
    with pytest.raises(InputError, match=message):
        read(table(rows, header))


def listed(text, path="list.csv", **layout):
    Path(path).write_text(text.replace(" / ", "\n"))
    listing = list_examples(Path(path).absolute(), Layout(**layout))
    return [(photo.name, photo.label) for photo in listing.photos], " ".join(listing.notes)


@pytest.mark.parametrize(
    "text",
    [
        "id,breed / 001,a / 002,b / 003,a / 004,b",
        "ImageId,Class Name,class_id / 1,a,0 / 2,b,1 / 3,a,0 / 4,b,1",
        "image,a,b,UNK / 001,1.0,0.0,0.0 / 002,0.0,1.0,0.0 / 003,1.0,0.0,0.0 / 004,0.0,1.0,0.0",
        "filename, a, b, Unlabeled / 001.jpg, 1, 0, 0 / 002.jpg, 0, 1, 0 / 003.jpg, 1, 0, 0 / "
        "004.jpg, 0, 1, 0 / 005.jpg, 0, 0, 1",
        "pic;a;b / 001.JPG;TRUE;FALSE / 002.JPG;FALSE;TRUE / 003.JPG;TRUE; / 004.JPG;;TRUE",
        "annotator,id,image,lead_time,tree / 1,4,/data/upload/7/0a1b2c3d-001.jpg,1.5,a / "
        "1,3,/data/local-files/?d=train/002.jpg,1.5,b / 2,2,s3://x/train/003.jpg?k=/v,2.5,a / "
        "2,1,C:\\me\\train\\004.jpg,2.5,b".replace("/upload/7/", "/train/"),
        ",label / 001.jpg,a / 002.jpg,b / 003.jpg,a / 004.jpg,b",
        ",id,name,label / 3,4,001.jpg,a / 2,3,002.jpg,b / 1,2,003.jpg,a / 0,1,004.jpg,b",
        "train/001.jpg,a / train/002.jpg,b / train/003.jpg,a / train/004.jpg,b",
        ",Unnamed: 0,file,label / 0,0,1,a / 1,1,2,b / 2,2,3,a / 3,3,4,b",
        "file,label,status / 1,a,valid / 2,b,valid / 3,a,valid / 4,b,valid",
        "file,label / 1,a / 2,b / 1,a / 3,a / 4,b",
    ],
)
def test_the_tables_that_other_tools_write(text):
    touch("{train,test}/00{1,2,3,4,5}.jpg")
    files, notes = listed(text)
    assert files == [(f"train/00{n + 1}.jpg", label) for n, label in enumerate("abab")]
    assert "train/001.jpg is of the class a" in notes


def test_labels_that_sound_like_a_heading_or_like_no_label():
    touch("{1,2,3,4}.jpg")
    files, notes = listed("name,kind / 1.jpg,NA / 2.jpg,image / 3.jpg,NA / 4.jpg,image")
    assert (len(files), "something else: NA" in notes) == (4, True)


def test_options_settle_the_doubts():
    touch("{big,small}/{x,y}.jpg")
    text = "first,second,kind,site / x,y,a b,a / y,x,a,b"
    with pytest.raises(InputError, match=r"could be any of .*`images`"):
        listed(text, file_column="first", label_column="kind")
    files, _ = listed(text, file_column="Second", label_column="kind", images="small")
    assert files == [("small/y.jpg", "a b"), ("small/x.jpg", "a")]
    with pytest.raises(InputError, match=r"no column 'knd'.*'kind'"):
        listed(text, file_column="first", label_column="knd")


def test_a_missing_file_is_not_replaced_by_its_namesake():
    touch("data/cats/{1,2}.jpg", "data/dogs/{2,3}.jpg")
    rows = (f"/mnt/{c}/{n}.jpg,{c}" for c in ("cats", "dogs") for n in (1, 2))
    assert [name for name, _ in listed(" / ".join(["file,label", *rows]))[0]] == [
        *("data/cats/1.jpg", "data/cats/2.jpg", "/mnt/dogs/1.jpg", "data/dogs/2.jpg")
    ]


def test_a_column_of_splits_is_known_by_its_values():
    touch("{1,2}.jpg")
    listed("file,label,data set,patient_id / 1,a,train,7 / 2,b,Valid,8")
    splits = [photo.split for photo in list_examples(Path("list.csv")).photos]
    assert splits == ["train", "validation"]


def test_a_competitions_folder():
    touch("{train,test}_images/{1,2,3,4}.png")
    Path("train.csv").write_text("id_code,diagnosis\n1,0\n2,1\n3,0\n4,1")
    Path("test.csv").write_text("id_code,sex\n1,0\n2,1\n3,0\n4,1")
    Path("sample_submission.csv").write_text("id_code,diagnosis\n1,0\n2,0")
    listing = list_examples(Path.cwd())
    assert [(p.name, p.label) for p in listing.photos] == [
        (f"train_images/{n + 1}.png", str(n % 2)) for n in range(4)
    ]
    Path("more.csv").write_text("id_code,diagnosis\n1,0")
    with pytest.raises(InputError, match="Give one of them"):
        list_examples(Path.cwd())


def test_a_table_in_each_splits_folder():
    touch("{train,valid}/{1,2}.jpg")
    for split in ("train", "valid"):
        Path(split, "_classes.csv").write_text("filename, a, b\n1.jpg, 0, 1\n2.jpg, 1, 0")
    assert [(p.name, p.label, p.split) for p in list_examples(Path.cwd()).photos][1:3] == [
        ("train/2.jpg", "a", "train"),
        ("valid/1.jpg", "b", "validation"),
    ]


def test_a_one_hot_class_may_be_called_split_and_spaces_may_part_the_columns():
    touch("{1,2,3,4}.jpg")
    assert listed("file,whole,split / 1,1,0 / 2,0,1")[0] == [("1.jpg", "whole"), ("2.jpg", "split")]
    assert listed("1.jpg 0 / 2.jpg 1 / 3.jpg 0 / 4.jpg 1", "list.txt")[0][1] == ("2.jpg", "1")


def test_a_file_of_labels_that_is_not_read_is_named():
    touch("photos/images/1.jpg", "photos/{README.txt,truth.json}")
    with pytest.raises(InputError, match=r"labels may be in truth\.json, which"):
        read()


def test_minus_one_beside_numbered_classes_is_no_label_unless_a_run_has_it():
    write_photos("photos", ["0", "1", "2"], 12)
    rows = [f"{c}/{n}.png,{c if n > 2 else -1}" for c in "012" for n in range(12)]
    Path("photos/list.csv").write_text("\n".join(["file,label", *rows]))
    files, notes, data = read("photos/list.csv")
    assert (len(files), data.info.class_names) == (27, ("0", "1", "2"))
    assert "9 images have the label -1" in notes
    begun = StoredSplits(dataclasses.replace(data.info, class_names=("-1", "0", "1", "2")), {})
    assert len(read("photos/list.csv", begun)[0]) == 36


def test_words_after_a_file_are_never_cut_to_one():
    write_photos("photos", "ab", 2)
    names = {"a": "red apple", "b": "green pear"}
    Path("photos/list.txt").write_text(
        "\n".join(f"{c}/{n}.png {names[c]}" for c in "ab" for n in range(2))
    )
    with pytest.raises(InputError, match="several words after each file"):
        read("photos/list.txt")


@pytest.mark.parametrize("table", ["test/test_labels.csv", "test/test_v2.csv", "test_public.csv"])
def test_a_table_that_is_named_after_the_test_split_is_no_further_set(table):
    for split, name in (("train", "train.csv"), ("test", table)):
        write_photos(f"photos/{split}", "ab", 3 if split == "test" else 20, len(split) * 100)
        rows = [f"{f.absolute()},{f.parent.name}" for f in Path("photos", split).glob("*/*")]
        Path("photos", name).write_text("\n".join(["file,label", *rows]))
    Path("photos/test.csv").write_text("file,note\nx.png,")
    counts = read(label_column="label")[2].info.counts
    assert {name: n for name, n in counts.items() if "test" in name} == {"test": 6}
