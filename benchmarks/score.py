"""Time `ensmix score` as a whole command, and measure its peak memory; print one JSON line."""

import argparse
import json
import multiprocessing
import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import cost_of


def write(folder: str, rows: int, classes: int) -> None:
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv

    random = np.random.default_rng(0)
    logits = 3 * random.standard_normal((rows, classes), np.float32)
    labels = (0.7 * logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    probs = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    np.savez(Path(folder, "scores.npz"), probs=probs, labels=labels)
    columns = {"label": labels} | {f"class {n}": probs[:, n] for n in range(classes)}
    pyarrow.csv.write_csv(pa.table(columns), Path(folder, "scores.csv"))


def score(file: Path) -> dict[str, float]:
    cost = cost_of(sys.executable, "-m", "ensmix.main", "score", file)
    return {"file_mb": round(file.stat().st_size / 1e6)} | cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--classes", type=int, default=10)
    sizes = vars(parser.parse_args())
    with tempfile.TemporaryDirectory() as folder:
        # In another process, since a child's peak starts from its parent's.
        with multiprocessing.Pool(1) as pool:
            pool.apply(write, (folder,), sizes)
        print(json.dumps(sizes | {k: score(Path(folder, f"scores.{k}")) for k in ("npz", "csv")}))


if __name__ == "__main__":
    main()
