"""Writes small sets of random images in the CIFAR publisher's layouts."""

import pickle

import numpy as np

_STEMS = {
    10: ([f"data_batch_{n}" for n in range(1, 6)], "test_batch"),
    100: (["train"], "test"),
}
_FOLDERS = {
    (10, "binary"): "cifar-10-batches-bin",
    (10, "python"): "cifar-10-batches-py",
    (100, "binary"): "cifar-100-binary",
    (100, "python"): "cifar-100-python",
}


def write_cifar(parent, classes=10, layout="binary", per_file=40, dumps=pickle.dumps):
    """Returns the folder, the training images and their labels."""
    folder = parent / _FOLDERS[classes, layout]
    folder.mkdir(parents=True)
    train_stems, test_stem = _STEMS[classes]
    stems = [*train_stems, test_stem]
    images = np.random.default_rng(0).integers(0, 256, (len(stems), per_file, 32, 32, 3), np.uint8)
    labels = np.arange(len(stems) * per_file).reshape(len(stems), per_file) % classes

    for stem, pixels, fine in zip(stems, images, labels, strict=True):
        planes = np.moveaxis(pixels, -1, 1).reshape(per_file, -1)
        columns = (
            {"labels": fine} if classes == 10 else {"coarse_labels": fine // 5, "fine_labels": fine}
        )
        if layout == "binary":
            np.column_stack([*columns.values(), planes]).astype("u1").tofile(folder / f"{stem}.bin")
        else:
            lists = {key: values.tolist() for key, values in columns.items()}
            (folder / stem).write_bytes(dumps({**lists, "data": planes}))

    names = [f"class_{n}" for n in range(classes)]
    if layout == "binary":
        file = "batches.meta.txt" if classes == 10 else "fine_label_names.txt"
        (folder / file).write_text("\n".join(names) + "\n\n")
    else:
        file, key = (
            ("batches.meta", "label_names") if classes == 10 else ("meta", "fine_label_names")
        )
        (folder / file).write_bytes(dumps({key: names}))
    return folder, np.concatenate(images[:-1]), np.concatenate(labels[:-1])
