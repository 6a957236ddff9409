"""A run's folder. docs/runs.md describes its files. Only the lead process touches them."""

import contextlib
import dataclasses
import hashlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import safetensors.numpy
from flax import serialization
from flax.traverse_util import flatten_dict, unflatten_dict

from ensmix.config.record import RunRecord
from ensmix.core.dataset import Earlier, Row
from ensmix.core.errors import InputError, newer_format, writing_to
from ensmix.core.folds import Folds
from ensmix.io import outside_code
from ensmix.io.paths import in_bucket, write_together
from ensmix.io.staging import remove_abandoned
from ensmix.metrics import LabelledPredictions
from ensmix.runs import consistency
from ensmix.runs.files import Files, damaged
from ensmix.runs.names import (
    AUDIT,
    CHECKSUMMED,
    DESCRIPTION,
    ENCODER_WEIGHTS,
    FOLDS,
    FORMAT,
    PREDICTOR_STATE,
    TRAINING_IMAGES,
    WEIGHTS,
)
from ensmix.runtime.devices import Devices
from ensmix.runtime.processes import on_lead

_OF_TRAINING = ("metrics.jsonl", "checkpoints")
_CONTENTS = (
    *(*_OF_TRAINING, "results.json", "report.html", "predictions", "shift.json", "maps.npz"),
    *(WEIGHTS, ENCODER_WEIGHTS, DESCRIPTION, PREDICTOR_STATE, FOLDS),
    *("splits.json", AUDIT, TRAINING_IMAGES),
)


@dataclasses.dataclass(frozen=True)
class RunFolder(Files):
    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    @property
    def tensorboard(self) -> Path:
        return self.path / "tensorboard"

    @property
    def start(self) -> "RunFolder":
        """The run of the one network that all members start from, if there is one."""
        return RunFolder(self.path / "start")

    @property
    def is_export(self) -> bool:
        """A run stays a run, whatever files are put into its folder."""
        has_model = self.holds(DESCRIPTION) or self.holds(WEIGHTS)
        return has_model and not any(map(self.holds, _OF_TRAINING))

    def evaluation(self, name: str) -> "RunFolder":
        """It has a run's files, apart from those of training.

        An export's are beside it: they show the user's images, which must not ship with it.
        """
        if self.is_export and not in_bucket(self.path):
            return RunFolder(Path(f"{self.path.resolve()}-evaluations", name))
        return RunFolder(self.path / "evaluations" / name)

    @property
    def evaluated_run(self) -> "RunFolder | None":
        """The run that this folder is an evaluation of, if it is one."""
        above = (self.path if in_bucket(self.path) else self.path.resolve()).parent
        run = RunFolder(above.parent)
        return run if above.name == "evaluations" and run.holds("config.json") else None

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other runs out. The operating system holds the lock, so a kill frees it."""
        with contextlib.ExitStack() as held:
            if not in_bucket(self.path):  # A bucket has no lock that ends with its holder.
                self._lock(held)
            yield

    @contextlib.contextmanager
    def all_or_nothing(self) -> Iterator["RunFolder"]:
        """Gives a folder whose files replace this one's only once they are all on the disk."""
        pending: dict[Path, bytes] = {}
        yield RunFolder(self.path, pending)
        on_lead(write_together)(pending)

    @on_lead
    def tidy(self) -> None:
        """Removes the files that a killed command left half written."""
        if not in_bucket(self.path):
            remove_abandoned(self.path)
            remove_abandoned(self.path / "predictions")

    @on_lead
    def _lock(self, held: contextlib.ExitStack) -> None:
        with writing_to(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                held.enter_context(filelock.FileLock(self.path / ".lock", blocking=False))
            except filelock.Timeout:
                raise InputError(
                    f"Another run is using {self.path}. Wait for it, or choose another --workdir."
                ) from None

    def read_record(self) -> RunRecord | None:
        """The content of `config.json`, or None if no run has started here."""
        stored = self._read_json("config.json", consistency.CONFIG_KEYS)
        if stored is None and (taken := [n for n in _CONTENTS if self.holds(n)]):
            raise InputError(
                f"{self.path} holds {taken[0]} but no config.json, so it is not a run's folder. "
                "Choose another folder, or restore its config.json."
            )
        if stored is None:
            return None
        try:
            record = RunRecord.from_json(stored)
        except (KeyError, TypeError, InputError) as error:
            fault = f"it lacks the key {error}" if isinstance(error, KeyError) else error
            raise InputError(
                f"The config.json in {self.path} is damaged, or is not from ensmix ({fault}). "
                "Restore it, or choose another folder."
            ) from error
        if not in_bucket(self.path):
            outside_code.admit(record.modules, (self.evaluated_run or self).path)
        return record

    def write_record(self, record: RunRecord, devices: Devices) -> None:
        self._write_json("config.json", record.to_json(devices))

    def read_rows(self) -> dict[str, list[Row]]:
        """The file and label of each row of each split. Empty unless they were stored."""
        stored = self._read_json(name := "splits.json") or {"splits": {}}
        try:
            return {
                split: [
                    Row(*row) for row in zip(*(rows[f"{f}s"] for f in Row._fields), strict=True)
                ]
                for split, rows in stored["splits"].items()
            }
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"{self.path / name} is damaged. Restore it, or delete it.") from error

    def write_rows(self, splits: Mapping[str, list[Row]]) -> None:
        columns = {
            split: {f"{field}s": [getattr(row, field) for row in rows] for field in Row._fields}
            for split, rows in splits.items()
        }
        if columns:
            self._write_json("splits.json", {"splits": columns})

    def read_earlier(self) -> Earlier | None:
        record = self.read_record()
        return None if record is None else Earlier(record.dataset, self.read_rows())

    def read_results(self) -> dict[str, Any] | None:
        """The content of `results.json`, which is written last; None if the run is unfinished."""
        results = self._read_json(name := "results.json", consistency.RESULTS_KEYS)
        if results and (lost := results.get("key_count", 0) - consistency.key_count(results)) > 0:
            raise InputError(
                f"{self.path / name} has lost {lost} of its keys. Restore it, or choose another "
                "folder."
            )
        return results

    def write_results(self, content: Mapping[str, Any]) -> None:
        whole = {"format": FORMAT, **content, "key_count": 0}
        self._write_json("results.json", whole | {"key_count": consistency.key_count(whole)})

    @on_lead
    def reopen(self) -> None:
        """Marks the run as unfinished, so that it is scored again from its last checkpoint."""
        with writing_to(self.path):
            (self.path / "results.json").unlink(missing_ok=True)

    def read_findings(self, name: str) -> dict[str, Any]:
        """One of the `.json` or `.npz` files that an evaluator wrote."""
        content = self._read_arrays(name) if name.endswith(".npz") else self._read_json(name)
        if content is None:
            raise damaged(self.path / name)
        return content

    def write_findings(self, name: str, content: Mapping[str, Any]) -> None:
        (self._write_arrays if name.endswith(".npz") else self._write_json)(name, content)

    def read_weights(self, name: str) -> dict[str, Any] | None:
        """An encoder's, or an export's. A run's own are in its checkpoints."""
        if (content := self._read_verified(name)) is None:
            return None
        try:
            return unflatten_dict(safetensors.numpy.load(content), sep="/")
        except safetensors.SafetensorError as error:
            raise InputError(f"{self.path / name} is damaged. Copy or export it again.") from error

    def write_weights(self, name: str, variables: Mapping[str, Any]) -> None:
        flat = {
            key: np.array(value, order="C")
            for key, value in flatten_dict(variables, sep="/").items()
        }
        self._write(name, safetensors.numpy.save(flat, {"format": str(FORMAT)}))

    def read_folds(self) -> Folds | None:
        arrays = self.read_weights(FOLDS)
        return None if arrays is None else Folds.of_arrays(arrays)

    def write_folds(self, folds: Folds) -> None:
        self.write_weights(FOLDS, folds.as_arrays())

    def read_predictor_state(self) -> dict[str, Any]:
        """It is refused if `config.json` no longer describes the model that it was fitted to."""
        content = self._read_verified(PREDICTOR_STATE)
        try:
            stored = serialization.msgpack_restore(content or b"")
            state, made_with = stored["state"], json.loads(stored.get("made_with", "{}"))
        except (ValueError, KeyError, TypeError) as error:
            raise damaged(self.path / PREDICTOR_STATE) from error
        if (version := stored.get("format", FORMAT)) > FORMAT:
            raise newer_format(self.path / PREDICTOR_STATE, version, FORMAT)
        for change in consistency.changes(made_with, self._read_json("config.json") or {}):
            raise self.disagreement("config.json", change)
        return state

    def write_predictor_state(self, state: Mapping[str, Any]) -> None:
        """After the record."""
        made_with = json.dumps(consistency.model_keys(self._read_json("config.json") or {}))
        stored = {"format": FORMAT, "state": state, "made_with": made_with}
        self._write(PREDICTOR_STATE, serialization.msgpack_serialize(stored))

    def disagreement(self, name: str, how: str) -> InputError:
        return InputError(
            f"{self.path / name} disagrees with the stored model: {how}. Restore that file. To "
            "try other settings, use `ensmix evaluate`, or train in another --workdir."
        )

    def write_description(self, description: Mapping[str, Any]) -> None:
        """An export's `model.json`. It comes last, as it has the checksums of the other files."""
        present = filter(self.holds, CHECKSUMMED)
        checksums = {name: _checksum(self._read(name) or b"") for name in present}
        self._write_json(DESCRIPTION, {**description, "sha256": checksums})

    def read_predictions(self, split: str) -> LabelledPredictions:
        saved = self._read_arrays(f"predictions/{split}.npz")
        return LabelledPredictions(
            probs=saved["probs"],
            member_probs=saved["member_probs"],
            member_logits=saved.get("member_logits"),
            labels=saved["labels"],
            groups=saved.get("groups"),
            files=saved.get("files"),
            scores={
                k.removeprefix("score_"): a for k, a in saved.items() if k.startswith("score_")
            },
        )

    def write_report(self, page: str) -> None:
        self._write("report.html", page.encode(errors="replace"))  # A path may not be UTF-8.

    def write_predictions(self, split: str, predictions: LabelledPredictions) -> None:
        self._write_arrays(f"predictions/{split}.npz", predictions.as_arrays())

    def read_history(self) -> list[dict[str, Any]]:
        """The lines of `metrics.jsonl`, without one that a kill left half written."""
        path = self.path / "metrics.jsonl"
        *whole_lines, _ = (self._read(path.name) or b"").split(b"\n")
        try:
            return [json.loads(line) for line in whole_lines]
        except ValueError as error:
            raise InputError(f"{path} is damaged: {error}. Restore it, or delete it.") from error

    def rewind_history(self, step: int) -> None:
        """Forgets the epochs after `step`, which a resumed run is about to repeat."""
        kept = [record for record in self.read_history() if record["step"] <= step]
        self._write("metrics.jsonl", "".join(f"{json.dumps(r)}\n" for r in kept).encode())

    def append_history(self, record: Mapping[str, Any]) -> None:
        """Only the lead calls it."""
        path, line = self.path / "metrics.jsonl", f"{json.dumps(record)}\n".encode()
        if in_bucket(path):  # A bucket cannot append.
            self._write(path.name, (self._read(path.name) or b"") + line)
            return
        with writing_to(path), path.open("ab") as file:
            file.write(line)

    def _read_verified(self, name: str) -> bytes | None:
        """Against its checksum, if this is an export and not from before they had any."""
        content = self._read(name)
        description = self._read_json(DESCRIPTION) if self.is_export else None
        expected = (description or {}).get("sha256", {}).get(name)
        if expected and content is not None and _checksum(content) != expected:
            raise InputError(
                f"{self.path / name} is damaged: its checksum is not the one in {DESCRIPTION}. "
                "Copy or export it again."
            )
        return content


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
