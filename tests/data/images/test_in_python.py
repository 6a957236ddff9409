import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from ensmix import InputError
from ensmix.core.dataset import StoredSplits
from ensmix.data.images.in_memory import as_listing, contents_of
from ensmix.data.images.listing import Layout
from ensmix.io import pictures
from tests.photo_files import picture, read, write_photos


def decoded(given):
    return np.stack([pictures.decode(content, (8, 8, 3)) for content in contents_of(given)])


def test_every_form_of_an_image_gives_the_pixels_of_its_file():
    (image := picture(0, 0)).save("a.png")
    pixels, content = np.asarray(image), Path("a.png").read_bytes()
    forms = [
        *(Path("a.png"), content, io.BytesIO(content), image, Image.open("a.png")),
        *(pixels, pixels / 255, pixels.astype(int), pixels.transpose(2, 0, 1), pixels[None]),
        *(np.asarray(image.convert("RGBA")).transpose(2, 0, 1), {"bytes": content, "path": None}),
        *(pd.Series(["a.png"], index=[7]), pd.Series([pixels]), np.array(["a.png"]), (["a.png"],)),
    ]
    np.testing.assert_array_equal(decoded(forms), decoded("a.png").repeat(len(forms), axis=0))
    assert len(decoded(np.zeros((5, 9, 12), np.uint8))) == 5
    assert (decoded(np.full((9, 9, 3), 1.001)) == 255).all()


@pytest.mark.parametrize("mode", ["L", "P", "LA", "RGBA", "CMYK", "1", "I;16"])
def test_a_pil_image_is_shown_as_its_file_would_be(mode):
    image = picture(1, 0).convert("L" if mode == "I;16" else "RGB").convert(mode)
    (exif := Image.Exif())[274] = 6  # On its side.
    image.save(name := "a.jpg" if mode == "CMYK" else "a.png", exif=exif)
    np.testing.assert_array_equal(decoded(Image.open(name).copy()), decoded(name))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (np.full((9, 9, 3), -0.5), "do not normalise"),
        (np.linspace(-2.1, 2.6, 243).reshape(3, 9, 9), "do not normalise"),
        (np.linspace(0.4, 2.6, 243).reshape(3, 9, 9), "do not normalise"),
        (np.linspace(-0.15, 0.9, 243).reshape(3, 9, 9), "do not normalise"),
        (np.linspace(-40, 150, 243).reshape(9, 9, 3), "do not normalise"),
        (np.full((9, 9, 3), np.nan), "from nan"),
        (np.arange(324).reshape(4, 9, 9) / 324, "4 grey images, or one RGBA"),
        (np.zeros((9, 9, 50)), "9 grey images, or 50"),
        (np.zeros(9), "not an image"),
        (np.zeros((2, 9, 9, 7)), "channels"),
        (pd.Series(["gone.png"]), "no file or folder gone.png"),
        ([None], "None is not an image"),
        (pd.DataFrame({"file": ["a.png"]}), "its column"),
    ],
)
def test_what_is_no_image_is_refused_with_the_remedy(given, message):
    with pytest.raises(InputError, match=message):
        [*contents_of(given)]


def test_a_dataframe_and_labelled_images_list_the_same_photos():
    files = sorted(map(str, write_photos("photos", "ab", count=2).glob("*/*")))
    frame = pd.DataFrame({"path": files, "kind": [1.0, 1.0, 2.0, None]}, index=[9, 3, 5, 1])
    expected = [*zip(files, "112", strict=False)]
    of_frame = as_listing(frame, None, Layout(label_column="kind"))
    assert [(photo.name, photo.label) for photo in of_frame.photos] == expected
    assert files[3] in " ".join(of_frame.notes)
    of_lists = as_listing(frame.path[:3], frame.kind[:3], Layout())
    assert [(photo.name, photo.label) for photo in of_lists.photos] == expected
    for labels, message in ((None, "labels="), ([1, 2], "one each"), (["a", None] * 2, "no label")):
        with pytest.raises(InputError, match=message):
            as_listing(files, labels, Layout())


def test_a_run_that_began_without_its_arrays_groups_goes_on_without_them():
    images, labels = np.array([picture(n % 2, n) for n in range(40)]), np.arange(40) % 2
    np.savez("a.npz", images=images, labels=labels)
    before = read("a.npz")[2]
    np.savez("a.npz", images=images, labels=labels, groups=np.arange(40) // 20)
    assert read("a.npz")[2].info.group_names == ("0", "1")
    again = read("a.npz", StoredSplits(before.info, before.rows()))[2]
    assert (again.splits["test"].groups, again.info.checksum) == (None, before.info.checksum)
