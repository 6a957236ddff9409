import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ensmix import InputError
from ensmix.data.images.in_memory import as_listing
from ensmix.data.images.listing import Layout
from ensmix.data.images.reading import list_examples
from ensmix.io import pictures
from tests.photo_files import picture, read


def encoded(number):
    picture(number % 2, number).save(content := io.BytesIO(), "PNG")
    return content.getvalue()


def write_shard(name, numbers, labels=None, **options):
    features = {"label": {"names": ["oak", "ash"], "_type": "ClassLabel"}}
    about = {"huggingface": json.dumps({"info": {"features": features}})}
    cells = [{"bytes": encoded(n), "path": None} for n in numbers]
    table = pa.table({"img": cells, "label": labels or [n % 2 for n in numbers]}, metadata=about)
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, name, **options)


def test_a_hubs_folder_gives_its_class_names_splits_and_pixels():
    write_shard("hub/data/train-00000-of-00002.parquet", range(20))
    write_shard("hub/data/train-00001-of-00002.parquet", range(20, 40))
    write_shard("hub/data/validation-00000-of-00001.parquet", range(40, 46))
    write_shard("hub/data/test-00000-of-00001.parquet", range(50, 55), [-1] * 5)
    files, notes, data = read("hub", keeps_validation=False, validation_share=0.1)
    assert (len(files), data.info.counts["test"], "have no label" in notes) == (46, 6, True)
    assert files["data/validation-00000-of-00001.parquet[1]"] == ("test", "ash")
    expected = pictures.decode(encoded(41), (8, 8, 3))
    np.testing.assert_array_equal(data.splits["test"].inputs[1], expected)

    write_shard("hub/mini/train-00000-of-00001.parquet", range(4))
    with pytest.raises(InputError, match="parquet files in data, mini"):
        read("hub")


def test_cells_are_read_in_any_order_while_few_are_held(monkeypatch):
    monkeypatch.setattr("ensmix.data.images.parquet._ROWS_AT_ONCE", 3)
    monkeypatch.setattr("ensmix.data.images.parquet._BATCHES_KEPT", 4)
    write_shard("a.parquet", range(50), row_group_size=7)
    photos = list_examples(Path("a.parquet").absolute()).photos
    for row in (*range(50), *np.random.default_rng(0).permutation(50).tolist()):
        assert pictures.content_of(photos[row].content) == encoded(row)


def test_a_data_frame_holds_its_images_in_any_form():
    write_shard("a.parquet", range(4))
    frame = pd.read_parquet("a.parquet")
    for images in (frame.img, [*map(encoded, range(4))], [picture(n % 2, n) for n in range(4)]):
        photos = as_listing(frame.assign(img=images), None, Layout()).photos
        assert [(p.name, p.label) for p in photos] == [(f"img[{n}]", str(n % 2)) for n in range(4)]
        shown = (pictures.decode(content, (8, 8, 3)) for content in (photos[3].content, encoded(3)))
        np.testing.assert_array_equal(*shown)
    with pytest.raises(InputError, match=r"could be img, mask\. Give `file_column`"):
        as_listing(frame.assign(mask=frame.img), None, Layout())


def test_a_pointer_in_place_of_the_file_says_how_to_get_it():
    Path("a.parquet").write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(InputError, match="git lfs pull"):
        read("a.parquet")


def test_a_list_of_labels_is_refused_and_a_table_of_vectors_is_passed_over():
    write_shard("lists.parquet", range(4), [[0], [1], [0, 1], [1]])
    with pytest.raises(InputError, match="holds lists"):
        list_examples(Path("lists.parquet"))
    Path("set").mkdir()
    for n in range(4):
        Path(f"set/{n}.png").write_bytes(encoded(n))
    Path("set/labels.csv").write_text("file,label\n0.png,a\n1.png,b\n2.png,a\n3.png,b")
    pq.write_table(pa.table({"vector": [[0.5]] * 4}), "set/embeddings.parquet")
    assert [photo.label for photo in list_examples(Path("set")).photos] == [*"abab"]
