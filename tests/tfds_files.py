"""A small, real TFDS data set in ArrayRecord files, written without TensorFlow."""

import io

import numpy as np
import tensorflow_datasets as tfds
from array_record.python.array_record_module import ArrayRecordWriter
from PIL import Image
from tensorflow_datasets.proto import tf_example_pb2

NAMES = ["red", "green", "blue"]


def picture(n, split, side):
    """Noise, brighter in the channel of its class, which is n % 3."""
    shape = (side or 20 + n % 7, side or 30 - n % 5, 3)
    pixels = np.random.default_rng([n, len(split)]).integers(0, 128, shape)
    return (pixels + 127 * (np.arange(3) == n % 3)).astype(np.uint8)


def write_tfds(root, name="colours", counts=None, side=8, unlabelled=(), encoding="PNG"):
    """With no `side`, the images vary in size. Image n is `picture(n, split, side)`."""
    folder = root / name / "1.0.0"
    folder.mkdir(parents=True)
    split_infos = []
    for split, count in (counts or {"train": 96, "test": 30}).items():
        shards = np.array_split(np.arange(count), 2)
        for number, rows in enumerate(shards):
            path = folder / f"{name}-{split}.array_record-{number:05}-of-00002"
            writer = ArrayRecordWriter(str(path), "group_size:1")
            for row in rows:
                label = -1 if split in unlabelled else row % 3
                writer.write(record(picture(row, split, side), label, encoding))
            writer.close()
        split_infos.append(tfds.core.SplitInfo(split, [len(rows) for rows in shards], 1))
    features = {
        "image": tfds.features.Image(shape=(side, side, 3)),
        "label": tfds.features.ClassLabel(names=NAMES),
    }
    tfds.folder_dataset.write_metadata(
        data_dir=folder,
        features=tfds.features.FeaturesDict(features),
        split_infos=split_infos,
        version="1.0.0",
        check_data=False,
    )


def record(image, label, encoding):
    Image.fromarray(image).save(encoded := io.BytesIO(), encoding)
    example = tf_example_pb2.Example()
    example.features.feature["image"].bytes_list.value.append(encoded.getvalue())
    example.features.feature["label"].int64_list.value.append(label)
    return example.SerializeToString()
