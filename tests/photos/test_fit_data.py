import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import ensmix
from ensmix import InputError
from ensmix.cli import main
from ensmix.io import pictures
from tests.photo_files import fit_quickly, write_photos


@pytest.mark.parametrize("flags", [[], ["--fine-tune"], ["--weights=timm/resnet50.a1_in1k"]])
def test_a_dry_run_says_what_it_found_and_neither_downloads_nor_writes_a_run(flags, capsys):
    write_photos("photos", "ab", 20)
    rows = (f"{c}/{n},{c.upper()},{n % 2}" for c in "ab" for n in range(20))
    Path("list.csv").write_text("\n".join(["picture,kind,site", *rows]))
    command = ["fit", "list.csv", "--dry-run", "--json", "--size=14", "--images=photos", *flags]
    assert main(command) == 2
    assert main([*command, "--label-column=kind"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["classes"], sum(found["splits"].values())) == (["A", "B"], 40)
    assert ("calibration" in found["splits"], Path("runs").exists()) == (bool(flags), False)
    assert not Path("data").exists()
    assert "These columns are not used: site." in found["notes"]


def test_a_run_stores_the_file_of_each_row(fitted):
    rows = fitted.folder.read_rows()
    assert {split: len(of_split) for split, of_split in rows.items()} == fitted.data.counts
    file, label, _ = rows["test"][7]
    image = pictures.decode(fitted.workdir.parent / "photos" / file, (8, 8, 3))
    saved = fitted.predictions("test")
    assert fitted.class_names[saved.labels[7]] == label
    np.testing.assert_allclose(fitted.predict([image]).probs[0], saved.probs[7], atol=1e-5)


def test_a_class_that_was_renamed_is_not_passed_off_as_trained(fitted, capsys):
    shutil.copytree(fitted.workdir, "run")
    shutil.copytree(fitted.workdir.parent / "photos", "photos")
    Path("photos/10").rename("photos/11")
    with pytest.raises(InputError, match="'10' is now '11'"):
        fit_quickly("photos", "run")
    assert not capsys.readouterr().err


@pytest.mark.parametrize(("stored", "grey"), [([0, 1023], 127), (None, 2)])
def test_a_model_decodes_deep_images_as_it_did_in_training(fitted, stored, grey):
    shutil.copytree(fitted.workdir, "run")
    config = json.loads(Path("run/config.json").read_text())
    config["dataset"]["levels"] = stored or "full"
    Path("run/config.json").write_text(json.dumps(config))
    Image.fromarray(np.full((8, 8), 510, np.uint16)).save("deep.png")
    Image.new("L", (8, 8), grey).save("plain.png")
    deep, plain = ensmix.predict("run", "deep.png", "plain.png")
    assert deep.probabilities == pytest.approx(plain.probabilities, abs=1e-6)
