"""Time `ensmix score` on a million rows of 10 classes, as a whole command; print one JSON line."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.measuring import seconds

_ROWS, _CLASSES = 1_000_000, 10


def score(file: Path) -> float:
    command = [sys.executable, "-m", "ensmix.main", "score", str(file)]
    return round(seconds(lambda: subprocess.run(command, check=True, stdout=sys.stderr)), 1)


def main() -> None:
    random = np.random.default_rng(0)
    logits = 3 * random.normal(size=(_ROWS, _CLASSES))
    labels = (0.7 * logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    probs = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    with tempfile.TemporaryDirectory() as folder:
        np.savez(arrays := Path(folder, "scores.npz"), probs=probs, labels=labels)
        columns = {"label": labels} | {f"class {n}": probs[:, n] for n in range(_CLASSES)}
        pyarrow.csv.write_csv(pa.table(columns), table := Path(folder, "scores.csv"))
        print(json.dumps({"npz_s": score(arrays), "csv_s": score(table)}))


if __name__ == "__main__":
    main()
