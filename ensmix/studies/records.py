"""A table's runs, with a flat record for each."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ensmix.core.errors import InputError, newer_format
from ensmix.io.paths import PathLike, as_path
from ensmix.report.sheet import escape_formula
from ensmix.report.tabulate import figures_of
from ensmix.stored.names import FORMAT

if TYPE_CHECKING:
    from ensmix.runs.run import Run
    from ensmix.studies.row_runs import RowRuns

Record = dict[str, Any]

_FIRST = ("accuracy", "nll", "ece", "aurc")


def load_records(folder: PathLike) -> list[Record]:
    """Reads the rows of a table's `runs.csv`, with their types, as `pandas.DataFrame` takes them.

    Args:
        folder: The folder that `ensmix sweep`, `reproduce` or `compare` wrote its table into.
    """
    given = as_path(folder)
    path = (given.parent if given.name in ("runs.csv", "runs.json") else given) / "runs.json"
    try:
        stored = json.loads(path.read_bytes())
        version, records = int(stored["format"]), list(stored["runs"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is missing or damaged. Give the folder that holds a table's index.html, or "
            "write the table again."
        ) from error
    if version > FORMAT:
        raise newer_format(path, version, FORMAT)
    # A DataFrame cannot group by a list.
    return [{k: tuple(v) if isinstance(v, list) else v for k, v in r.items()} for r in records]


def record_files(entries: Sequence["RowRuns"]) -> dict[str, str]:
    """Returns the files' text by name. Every record has every field, empty if it does not apply."""
    keys = list(dict.fromkeys(key for entry in entries for key in entry.keys))
    records = [
        {"method": entry.label, "seed": run.experiment.seed}
        | {key: entry.settings.get(key) for key in keys}
        | _figures(results)
        | _origin(run, entry)
        for entry in entries
        for run, results in zip(entry.runs, entry.results, strict=True)
    ]
    fields = list(dict.fromkeys(field for record in records for field in record))
    records = [{field: record.get(field) for field in fields} for record in records]
    content = io.StringIO()
    lines = (map(_cell, record.values()) for record in records)
    csv.writer(content, lineterminator="\n").writerows([fields, *lines])
    as_json = json.dumps({"format": FORMAT, "runs": records}, indent=2)
    return {"runs.csv": content.getvalue(), "runs.json": f"{as_json}\n"}


def _figures(results: Mapping[str, Any]) -> Record:
    figures = dict.fromkeys(_FIRST) | figures_of(results, "ensemble")
    figures |= {f"individual_{k}": v for k, v in figures_of(results, "individual").items()}
    if "validation" in results:  # What a sweep's winner should be chosen by.
        figures |= {f"validation_{k}": v for k, v in results["validation"]["ensemble"].items()}
    for name, found in results.get("ood", {}).items():
        for score, of_score in found["scores"].items():
            figures |= {f"ood_{name}_{score}_{k}": v for k, v in of_score.items()}
    for split, found in results.get("probe", {}).items():
        figures |= {f"probe_{split}_{k}": v for k, v in found.items() if isinstance(v, float)}
    measured = {k: v for k, v in figures.items() if not k.endswith(("_low", "_high"))}
    return measured | results["cost"]


def _origin(run: "Run", entry: "RowRuns") -> Record:
    code = run.record.code
    return {
        "experiment": entry.method,
        "scale": entry.experiment.scale,
        "data": entry.data,
        "code": " ".join(f"{name}={version}" for name, version in code.sources.items()) or None,
        "old_code": bool(entry.edited),
        "commit": code.commit,
        "ensmix_commit": code.ensmix_commit,
        "folder": str(run.workdir),
    }


def _cell(value: Any) -> object:
    return escape_formula(",".join(map(str, value)) if isinstance(value, list) else value)
