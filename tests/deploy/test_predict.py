import csv
import json
from pathlib import Path

import jax
import numpy as np
import onnxruntime
import pytest
import safetensors.numpy

import ensmix
from ensmix.cli import main
from ensmix.runtime.onnx.conversion import to_onnx
from tests.photo_files import write_photos


def test_a_nan_from_an_export_without_checksums_is_an_error_and_referred(model, image, capsys):
    weights = safetensors.numpy.load_file(model / "model.safetensors")
    weights["params/head/kernel"][0, 0] = np.nan
    safetensors.numpy.save_file(weights, model / "model.safetensors")
    (model / "model.json").write_text(json.dumps({"format": 1}))
    assert main(["predict", str(model), image]) == 0
    (row,) = csv.DictReader(capsys.readouterr().out.splitlines())
    assert (row["prediction"], row["confidence"], row["refer"]) == ("", "", "yes")
    assert "not a number" in row["error"]

    new = write_photos("new", count=2, first=1000)
    with pytest.raises(ensmix.InputError, match="6 of 6 predictions are not a number"):
        ensmix.evaluate(model, data=new)
    with pytest.raises(ensmix.InputError, match="6 of 6 predictions are not a number"):
        ensmix.recalibrate(model, new, "again")


def test_a_nan_anywhere_is_referred_in_onnx_too(fitted):
    safeguards = fitted.predictor.safeguards

    def decide(rows):
        return safeguards.decisions(rows[:, :3], {"distance": rows[:, 3]})

    sure = np.float32([1, 0, 0, 0])
    rows = np.float32([sure, *np.where(np.eye(4), np.nan, sure), [np.nan] * 4])
    any_batch = jax.ShapeDtypeStruct(jax.export.symbolic_shape("batch, 4"), np.float32)
    session = onnxruntime.InferenceSession(to_onnx(decide, "rows", any_batch))
    for refer in (session.run(["refer"], {"rows": rows})[0], decide(rows)["refer"]):
        assert refer.tolist() == [False] + [True] * 5


@pytest.mark.parametrize(
    "edit", [("0.png,", "0.png,wrong "), ("reason\n", "reason\nlook at this\n")]
)
def test_a_csv_that_was_edited_below_its_header_is_not_replaced(model, image, capsys, edit):
    command, out = ["predict", str(model), image, "--out=p.csv"], Path("p.csv")
    assert main([*command[:-1], image, command[-1]]) == main(command) == 0
    assert [*Path().glob("*.csv")] == [out]
    out.write_text(edited := out.read_text().replace(*edit))
    assert main(command) == 2
    assert "Choose another --out" in capsys.readouterr().err
    assert out.read_text() == edited


def test_a_csv_of_unknown_history_is_kept_beside_the_new_one(model, image, capsys):
    earlier = "file,prediction,confidence,prediction_set,aleatoric,epistemic,refer,error"
    earlier += ",unfamiliar,reason\na.png\n"
    Path("p.csv").write_text(earlier)
    Path("p-earlier1.csv").write_text("taken")
    assert main(["predict", str(model), image, "--out=p.csv"]) == 0
    assert "p-earlier2.csv" in capsys.readouterr().err
    assert [Path(f"p-earlier{n}.csv").read_text() for n in (1, 2)] == ["taken", earlier]
    assert image in Path("p.csv").read_text()
