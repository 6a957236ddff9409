import pickle
import struct

import numpy as np
import pytest

from ensmix import InputError
from ensmix.data.cifar import Cifar10, Cifar100
from tests.cifar_files import write_cifar


def python2_dumps(content):
    """Protocol 2 as Python 2 wrote it: all text as byte strings, and NumPy 1's module names."""

    def text(value):
        raw = value if isinstance(value, bytes) else value.encode()
        return pickle.BINSTRING + struct.pack("<i", len(raw)) + raw

    def opcodes(value):
        if isinstance(value, str):
            return text(value)
        if isinstance(value, int):
            return pickle.BININT + struct.pack("<i", value)
        if isinstance(value, list):
            return b"](" + b"".join(map(opcodes, value)) + b"e"
        if isinstance(value, dict):
            return b"}(" + b"".join(text(k) + opcodes(v) for k, v in value.items()) + b"u"
        return (
            b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R(K\x01"
            + b"".join(map(opcodes, value.shape))
            + b"\x86cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R"
            + b"(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb\x89"
            + text(value.tobytes())
            + b"tb"
        )

    return b"\x80\x02" + opcodes(content) + b"."


@pytest.mark.parametrize(("source", "classes"), [(Cifar10, 10), (Cifar100, 100)])
@pytest.mark.parametrize(
    ("layout", "dumps"),
    [
        ("binary", None),
        ("python", python2_dumps),
        ("python", lambda content: pickle.dumps(content, 2)),
        ("python", lambda content: pickle.dumps(content, 5)),
    ],
)
def test_every_layout_gives_the_same_images(tmp_path, source, classes, layout, dumps):
    _, images, labels = write_cifar(tmp_path, classes, layout, dumps=dumps)
    splits, names = source(dir=str(tmp_path)).read()
    np.testing.assert_array_equal(splits["train"].inputs, images)
    np.testing.assert_array_equal(splits["train"].labels, labels)
    assert len(splits["test"]) == 40
    assert names == [f"class_{n}" for n in range(classes)]
    if classes == 100:
        np.testing.assert_array_equal(splits["train"].groups, labels // 5)


def test_found_by_the_environment_by_its_own_folder_and_where_keras_puts_it(tmp_path):
    folder, *_ = write_cifar(tmp_path / "data")
    write_cifar(tmp_path / "keras" / "cifar-10-batches-py-target", layout="python")
    for source in (Cifar10(), Cifar10(dir=str(folder)), Cifar10(dir=str(tmp_path / "keras"))):
        assert len(source.read()[0]["train"]) == 200


def test_class_names_as_windows_saves_them(tmp_path):
    folder, *_ = write_cifar(tmp_path)
    names = folder / "batches.meta.txt"
    names.write_bytes(b"\xef\xbb\xbf" + names.read_bytes().replace(b"\n", b"\r\n"))
    assert Cifar10(dir=str(tmp_path)).read()[1][:2] == ["class_0", "class_1"]


@pytest.mark.parametrize(
    ("layout", "name", "kept"),
    [
        ("binary", "data_batch_3.bin", 5000),
        ("binary", "data_batch_3.bin", 2 * 3073),
        ("binary", "test_batch.bin", 0),
        ("binary", "batches.meta.txt", 20),
        ("python", "data_batch_1", 5000),
        ("python", "batches.meta", 0),
    ],
)
def test_a_truncated_file_is_named(tmp_path, layout, name, kept):
    folder, *_ = write_cifar(tmp_path, layout=layout)
    (folder / name).write_bytes((folder / name).read_bytes()[:kept])
    with pytest.raises(InputError, match=f"Cannot read .*{name}"):
        Cifar10(dir=str(tmp_path)).read()


def test_fewer_images_than_published_are_pointed_out(tmp_path, capsys):
    write_cifar(tmp_path, classes=100)
    Cifar100(dir=str(tmp_path)).read()
    assert "has 40 test images, not the published 10,000" in capsys.readouterr().err


def test_a_missing_file_is_named(tmp_path):
    folder, *_ = write_cifar(tmp_path)
    (folder / "data_batch_2.bin").unlink()
    with pytest.raises(InputError, match=r"data_batch_2\.bin: No such file"):
        Cifar10(dir=str(tmp_path)).read()


def test_a_pickle_cannot_run_code(tmp_path):
    folder, *_ = write_cifar(tmp_path, layout="python")
    (folder / "data_batch_1").write_bytes(b"cos\nmkdir\n(S'made'\ntR.")
    with pytest.raises(InputError, match=r"os\.mkdir"):
        Cifar10(dir=str(tmp_path)).read()
    assert not (tmp_path / "made").exists()


def test_the_real_images(real_cifar10):
    splits, names = Cifar10(dir=real_cifar10).read()
    assert (names[0], names[9]) == ("airplane", "truck")
    assert np.bincount(splits["train"].labels).tolist() == [5000] * 10
    means = splits["train"].inputs.mean(axis=(0, 1, 2)) / 255
    assert means == pytest.approx([0.4914, 0.4822, 0.4465], abs=1e-4)
