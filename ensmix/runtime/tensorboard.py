"""Each epoch's figures as TensorBoard events."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from flax.traverse_util import flatten_dict

from ensmix.errors import writing_to


class TensorBoard(contextlib.AbstractContextManager):
    def __init__(self, folder: Path, first_step: int) -> None:
        from tensorboardX import SummaryWriter  # Slow to import, and only training needs it.

        # Purging hides the events that a killed run wrote after its last checkpoint.
        with writing_to(folder):
            self._writer = SummaryWriter(str(folder), purge_step=first_step + 1, flush_secs=10)

    def write(self, record: Mapping[str, Any]) -> None:
        for tag, value in flatten_dict(dict(record), sep="/").items():
            if isinstance(value, float):
                self._writer.add_scalar(tag, value, record["step"])

    def __exit__(self, *_: object) -> None:
        self._writer.close()
