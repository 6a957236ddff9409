"""A run's folder. docs/experiments.md describes its files.

Only the lead process touches them, and it tells the others what it has read.
"""

import contextlib
import dataclasses
import hashlib
import io
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import safetensors.numpy
from flax import serialization
from flax.traverse_util import flatten_dict, unflatten_dict

from ensmix.config.experiment import Experiment
from ensmix.core.dataset import Dataset, Folds, ImageRow, StoredSplits
from ensmix.core.errors import InputError, writing_to
from ensmix.data.images.fingerprints import Fingerprints
from ensmix.io import outside_code
from ensmix.io.paths import encode_text, in_bucket, remove_abandoned, write_together
from ensmix.runtime.processes import alone, on_lead
from ensmix.stored import migrate, names
from ensmix.stored.reader import Reader
from ensmix.stored.record import RunRecord

_TRAINING_FILES = (names.HISTORY, names.CHECKPOINTS)
_OWN_FILES = (
    *(*_TRAINING_FILES, names.RESULTS, names.REPORT, "predictions", names.SHIFT, names.MAPS),
    *(names.WEIGHTS, names.ENCODER_WEIGHTS, names.DESCRIPTION, names.PREDICTOR_STATE),
    *(names.FOLDS, names.SPLITS, names.AUDIT, names.TRAINING_IMAGES, names.REVIEW),
)


@dataclasses.dataclass(frozen=True)
class RunFolder(Reader):
    @property
    def checkpoints(self) -> Path:
        return self.path / names.CHECKPOINTS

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
        has_model = self.holds(names.DESCRIPTION) or self.holds(names.WEIGHTS)
        return has_model and not any(map(self.holds, _TRAINING_FILES))

    def evaluation(self, name: str) -> "RunFolder":
        """Returns the folder of an evaluation, which has a run's files but for those of training.

        For an export it lies outside: it shows the user's images, which must not be shipped.
        """
        if self.is_export and not in_bucket(self.path):
            return RunFolder(Path(f"{self.path.resolve()}-evaluations", name))
        return RunFolder(self.path / "evaluations" / name)

    @property
    def evaluated_run(self) -> "RunFolder | None":
        """The run that this folder is an evaluation of, if it is one."""
        above = (self.path if in_bucket(self.path) else self.path.resolve()).parent
        run = RunFolder(above.parent)
        return run if above.name == "evaluations" and run.holds(names.CONFIG) else None

    @on_lead
    def holds(self, name: str) -> bool:
        return (self.path / name).exists()

    @on_lead
    def read_bytes(self, name: str) -> bytes | None:
        return super().read_bytes(name)

    def read_required(self, name: str) -> dict[str, Any]:
        if (content := self.read(name)) is None:
            raise self.missing_or_damaged(name)
        return content

    def read_record(self) -> RunRecord | None:
        """Returns None if no run has begun here. It refuses code that lies in the folder."""
        if (record := super().read_record()) is None:
            for taken in filter(self.holds, _OWN_FILES):
                raise InputError(
                    f"{self.path} holds {taken} but no config.json, so it is not a run's folder. "
                    "Choose another folder, or restore its config.json."
                )
            return None
        try:
            Experiment.stored(record.config)
        except InputError as error:
            raise InputError(
                f"The config.json in {self.path} is damaged, or is not from ensmix ({error}). "
                "Restore it, or choose another folder."
            ) from error
        if not in_bucket(self.path):
            outside_code.check_trusted(record.modules, (self.evaluated_run or self).path)
        return record

    def read_rows(self) -> dict[str, list[ImageRow]]:
        """Returns the file and label of each row of each split, if the inputs have names."""
        stored = self.read(names.SPLITS) or {"splits": {}}
        with self.explaining_damage(names.SPLITS):
            return {
                split: [
                    ImageRow(*row)
                    for row in zip(*(rows[f"{f}s"] for f in ImageRow._fields), strict=True)
                ]
                for split, rows in stored["splits"].items()
            }

    def read_stored_splits(self) -> StoredSplits | None:
        if (record := self.read_record()) is None:
            return None
        units = (self.read(names.SPLITS) or {}).get("units", {})
        return StoredSplits(record.dataset, self.read_rows(), units)

    def read_fingerprints(self) -> Fingerprints:
        """Returns all that is known of the photos that the model learned from."""
        arrays = self.read(names.FINGERPRINTS)
        with self.explaining_damage(names.FINGERPRINTS):
            return Fingerprints.from_arrays(arrays) if arrays else migrate.fingerprints(self.read)

    def read_weights(self, name: str) -> dict[str, Any] | None:
        """Reads an encoder's weights or an export's. A run's own are in its checkpoints."""
        if (content := self._read_verified(name)) is None:
            return None
        try:
            return unflatten_dict(safetensors.numpy.load(content), sep="/")
        except safetensors.SafetensorError as error:
            raise InputError(f"{self.path / name} is damaged. Copy or export it again.") from error

    def read_folds(self) -> Folds | None:
        arrays = self.read_weights(names.FOLDS)
        return None if arrays is None else Folds.of_arrays(arrays)

    def read_predictor_state(self, record: RunRecord) -> dict[str, Any]:
        """Refuses the state if `record` no longer describes the model that it was fitted to."""
        content = self._read_verified(name := names.PREDICTOR_STATE)
        try:
            stored = self.upgrade(name, serialization.msgpack_restore(content or b""))
            state, made_with = stored["state"], json.loads(stored["made_with"] or "{}")
        except InputError:
            raise
        except (ValueError, KeyError, TypeError) as error:
            raise self.missing_or_damaged(name) from error
        now = record.model_keys
        # The section of a user's class may be edited, since that class may have moved.
        own = tuple(k.removesuffix("name") for k in now if k.endswith(".name") and ":" in now[k])
        for key, value in made_with.items():
            if not key.startswith(own) and (found := now.get(key, "missing")) != value:
                raise self.disagreement(names.CONFIG, f"{key} was {value}, and is now {found}")
        return state

    def read_history(self) -> list[dict[str, Any]]:
        """Returns the lines of `metrics.jsonl`, without one that a kill left half written."""
        *whole_lines, _ = (self.read_bytes(names.HISTORY) or b"").split(b"\n")
        try:
            return [json.loads(line) for line in whole_lines]
        except ValueError as error:
            path = self.path / names.HISTORY
            raise InputError(f"{path} is damaged: {error}. Restore it, or delete it.") from error

    @on_lead
    def write(self, files: Mapping[str, Any]) -> None:
        """Writes files by name, each in the format of its suffix, and in the order given.

        If one cannot be written, as on a full disk, none replaces the file that is there.
        """
        write_together({self.path / name: _encode(name, value) for name, value in files.items()})

    def write_description(self, description: Mapping[str, Any]) -> None:
        """Writes an export's `model.json`, with the checksums of the files that are there."""
        present = filter(self.holds, names.CHECKSUMMED)
        checksums = {name: _checksum(self.read_bytes(name) or b"") for name in present}
        self.write({names.DESCRIPTION: {**description, "sha256": checksums}})

    def rewind_history(self, step: int) -> None:
        """Forgets the epochs after `step`, which a resumed run is about to repeat."""
        kept = [epoch for epoch in self.read_history() if epoch["step"] <= step]
        self.write({names.HISTORY: "".join(f"{json.dumps(epoch)}\n" for epoch in kept)})

    def append_history(self, epoch: Mapping[str, Any]) -> None:
        """Appends an epoch's line. Unlike the other methods, only the lead process calls this."""
        path, line = self.path / names.HISTORY, f"{json.dumps(epoch)}\n".encode()
        if in_bucket(path):  # A bucket cannot append.
            with alone():
                self.write({names.HISTORY: (self.read_bytes(names.HISTORY) or b"") + line})
            return
        with writing_to(path), path.open("ab") as file:
            file.write(line)

    @on_lead
    def reopen(self) -> None:
        """Marks the run as unfinished, so that it is scored again from its last checkpoint."""
        with writing_to(self.path):
            (self.path / names.RESULTS).unlink(missing_ok=True)

    @on_lead
    def tidy(self) -> None:
        """Removes the files that a killed command left half written."""
        if not in_bucket(self.path):
            remove_abandoned(self.path)
            remove_abandoned(self.path / "predictions")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other runs out. The operating system holds the lock, so a kill frees it."""
        with contextlib.ExitStack() as held:
            if not in_bucket(self.path):  # A bucket has no lock that ends with its holder.
                self._lock(held)
            yield

    def disagreement(self, name: str, how: str) -> InputError:
        return InputError(
            f"{self.path / name} disagrees with the stored model: {how}. Restore that file. To "
            "try other settings, use `evaluate`, or train in another `workdir`."
        )

    @on_lead
    def _lock(self, held: contextlib.ExitStack) -> None:
        with writing_to(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                held.enter_context(filelock.FileLock(self.path / ".lock", blocking=False))
            except filelock.Timeout:
                raise InputError(
                    f"Another run is using {self.path}. Wait for it, or choose another `workdir`."
                ) from None

    def _read_verified(self, name: str) -> bytes | None:
        """Reads a file, and checks it against any checksum in an export's description."""
        content = self.read_bytes(name)
        description = self.read(names.DESCRIPTION) if self.is_export else None
        with self.explaining_damage(names.DESCRIPTION):
            expected = description and description["sha256"].get(name)
        if expected and content is not None and _checksum(content) != expected:
            raise InputError(
                f"{self.path / name} is damaged: its checksum is not the one in "
                f"{names.DESCRIPTION}. Copy or export it again."
            )
        return content


def data_files(dataset: Dataset) -> dict[str, Any]:
    """Returns the splits and the fingerprints for `RunFolder.write`, if the inputs have names."""
    columns = {
        split: {f"{field}s": [getattr(row, field) for row in rows] for field in ImageRow._fields}
        for split, rows in dataset.rows().items()
    }
    units = {n: s.units.tolist() for n in columns if (s := dataset.splits[n]).units is not None}
    files = {names.SPLITS: {"splits": columns, "units": units}} if columns else {}
    return files | ({names.FINGERPRINTS: dataset.fingerprints} if dataset.fingerprints else {})


def model_files(record: RunRecord, predictor_state: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the config, and the predictor's state with the settings that it was fitted to."""
    predictor = {"state": predictor_state, "made_with": json.dumps(record.model_keys)}
    return {names.CONFIG: record.to_json(), names.PREDICTOR_STATE: predictor}


def _encode(name: str, content: Any) -> bytes:
    if isinstance(content, bytes | str):
        return content if isinstance(content, bytes) else encode_text(content)
    match Path(name).suffix:
        case ".json":
            return f"{json.dumps({'format': names.FORMAT, **content}, indent=2)}\n".encode()
        case ".msgpack":
            return serialization.msgpack_serialize({"format": names.FORMAT, **content})
        case ".safetensors":
            arrays = {k: np.array(a, order="C") for k, a in flatten_dict(content, sep="/").items()}
            return safetensors.numpy.save(arrays, {"format": str(names.FORMAT)})
        case _:
            np.savez(buffer := io.BytesIO(), format=names.FORMAT, **content)
            return buffer.getvalue()


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
