import csv
import shutil
from pathlib import Path

from PIL import Image

from ensmix.cli import main
from tests.photo_files import frozen_options


def test_an_audit_finds_a_wrong_label_and_a_copy_and_changes_no_file(frozen, capsys):
    folder = frozen.workdir.parent
    photos = Path(shutil.copytree(folder / "photos", "photos"))
    sure = frozen.predictions("out_of_fold")
    moved = sure.files[(sure.probs[:, 2] * (sure.labels == 2)).argmax()]
    (photos / moved).rename(photos / "b/=moved.png")
    Image.open(photos / "b/3.png").save(photos / "b/<again>.bmp")
    before = {file: file.read_bytes() for file in photos.rglob("*.*")}

    options = frozen_options(folder)
    flags = [f"--config.{key}={value}" for key, value in options["overrides"].items()]
    flags += [f"--weights={options['weights']}", "--size=8", "--out=found.csv"]
    assert main(["audit", "photos", *flags]) == 0
    header, *rows = csv.reader(Path("found.csv").read_text().splitlines())
    assert header == ["file", "problem", "label", "suggestion", "score"]
    assert ["b/=moved.png", "label", "b", "c"] in [row[:4] for row in rows[:3]]
    copies = [{row[0], row[3]} for row in rows if row[1] == "duplicate"]
    assert {"b/<again>.bmp", "b/3.png"} in copies
    assert all({f"a/{n}.png", f"a/{n} copy.png"} in copies for n in range(20))
    assert "<wbr>&lt;again&gt;.bmp" in Path("found.html").read_text()
    assert {file: file.read_bytes() for file in photos.rglob("*.*")} == before

    assert main(["drift", str(frozen.workdir), "photos", "--report=found.html"]) == 2
    Path("found.html").write_text("My own notes.")
    assert main(["audit", "photos", *flags]) == 2
    assert "found.html exists" in capsys.readouterr().err


def test_the_review_of_a_fit_shows_the_top_of_the_audit(frozen):
    assert frozen.results["audit"]["count"] == 200
    assert frozen.results["audit"]["duplicate"] >= 20
    page = (frozen.workdir / "review.html").read_text()
    assert page.count('class="pair"') == 6
