"""Archives what a release stores: `python -m tests.stored.write_release_archive OUT`.

Run it once with the release's own code, and keep the result beside this file.
"""

import contextlib
import shutil
from pathlib import Path

import numpy as np

import ensmix
from ensmix.cli import main
from tests.dinov2_files import write_dinov2
from tests.photo_files import fit_quickly, frozen_options, write_photos
from tests.stored.write_archive import SHORT, write_archive
from tests.tiny import TINY, stopping_at, train_tiny

SWEEP = [
    *("sweep", "--config=digits_mixup", "--over=augment.mixup.alpha=0.1,1", "--seeds=1"),
    *("--workdir=studies", "--name=alpha"),
    *(f"--config.{key}={value}" for key, value in (TINY | SHORT).items()),
]
TABLE_CLASSES = {"a": "crème", "b": "b", "c": "c"}


def answers_of(model):
    answers = [*ensmix.predict(model, "photos")]
    return [[*a.probabilities.values(), a.refer, bool(a.unfamiliar)] for a in answers]


def fit_table(workdir, **options):
    return fit_quickly("labels.csv", workdir, {"data.path": "labels.csv"}, **options)


def write_runs(**table_options):
    digits = np.random.default_rng(0).integers(0, 256, (6, 8, 8, 1), np.uint8)
    expected = {"digits": digits, "finished": train_tiny("finished", SHORT).predict(digits).probs}
    ensmix.evaluate("finished", {"predictor.name": "temperature"})
    with stopping_at(8), contextlib.suppress(ensmix.PreemptedError):
        train_tiny("unfinished", SHORT)
    main(SWEEP)
    shutil.rmtree("studies/alpha-paper/figures")
    Path("studies/alpha-paper/index.html").unlink()
    for name in ("runs.csv", "runs.json"):  # They name this temporary folder.
        file = Path("studies/alpha-paper", name)
        file.write_text(file.read_text().replace(f"{Path.cwd()}/", ""))

    write_dinov2("dinov2")
    write_photos("photos", "abc", count=30)
    options = frozen_options(Path())
    options["overrides"] |= {"data.path": "photos", "encoder.weights": "dinov2/model.safetensors"}
    ensmix.fit("photos", "fit", max_error=0.4, **options)
    ensmix.export("fit", "export")
    ensmix.export("fit", "int8", int8=True)
    ensmix.recalibrate("export", write_photos("later", "abc", 20, first=100), "recalibrated")
    expected |= {name: answers_of(name) for name in ("fit", "export", "int8", "recalibrated")}

    files = sorted(Path("photos").glob("*/*.png"))
    rows = [f"{file},{TABLE_CLASSES[file.parent.name]}\n" for file in files]
    Path("labels.csv").write_text("".join(["file,label\n", *rows]), "cp1252")
    expected["table"] = answers_of(fit_table("unbroken", **table_options))
    with stopping_at(3), contextlib.suppress(ensmix.PreemptedError):
        fit_table("table", **table_options)
    np.savez("expected.npz", **expected)
    for folder in ("cache", "later", "unbroken"):
        shutil.rmtree(folder)


if __name__ == "__main__":
    write_archive(write_runs)
