"""Archives runs on photos that today's rules would list or split in another way.

`python -m tests.stored.write_photo_rules_archive OUT` was run with version 0.1 under Python 3.12.
"""

from pathlib import Path

import numpy as np

from tests.photo_files import fit_quickly, picture, write_photos
from tests.stored.write_archive import write_archive

DATA = {"masks": "photos", "repeats": "labels.csv"}


def write_runs():
    write_photos("photos", "abc", count=30)
    for seed in range(5):
        picture(0, 100 + seed).save(f"photos/a/{seed}_mask.png")
    rows = [f"{file},{file.parent.name}\n" for file in sorted(Path("photos").glob("*/*.png"))]
    Path("labels.csv").write_text("".join(["file,label\n", *rows, *rows[:5]]))
    expected = {}
    for name, path in DATA.items():
        keys = {"data.path": path, "shift.source": "none", "train.epochs": 2}
        keys |= {"data.test_share": 0.15, "data.calibration_share": 0.12}
        fit_quickly(path, name, keys)
        expected[name] = np.load(f"{name}/predictions/test.npz")["probs"]
    np.savez("expected.npz", **expected)


if __name__ == "__main__":
    write_archive(write_runs)
