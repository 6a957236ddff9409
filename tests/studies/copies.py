"""Tables of runs that were never trained, but copied and edited."""

import csv
import json
import shutil
from pathlib import Path

from ensmix.cli import main
from tests.tiny import TINY

FLAGS = [f"--config.{key}={value}" for key, value in TINY.items()]


def copy_as(run, path, accuracy=None, changes=None, **stored_keys):
    """`changes` are by dotted key. `stored_keys` replace whole entries of its `config.json`."""
    shutil.copytree(run.workdir, path, ignore=shutil.ignore_patterns("tensorboard"))
    config, results = (Path(path, name) for name in ("config.json", "results.json"))
    changed = run.experiment.changed(changes or {}).to_dict()
    config.write_text(json.dumps(json.loads(config.read_text()) | changed | stored_keys))
    if accuracy is not None:
        stored = json.loads(results.read_text())
        stored["test"]["ensemble"]["accuracy"] = accuracy
        results.write_text(json.dumps(stored))
    return str(path)


def rows_of(path):
    with Path(path).open(encoding="utf-8") as file:
        return [row for row in csv.DictReader(file) if row.get("view") != "individual"]


def planned(capsys, *arguments, command="reproduce"):
    capsys.readouterr()
    assert main([command, *arguments, "--dry-run"]) == 0
    return [line.split() for line in capsys.readouterr().out.splitlines()[1:-1]]
