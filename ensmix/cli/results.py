"""What `train` and `evaluate` print when they end."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any


def print_results(results: Mapping[str, Any], folder: Path) -> None:
    from ensmix.report import formats, probe_sheets, tabulate

    print(formats.as_text(tabulate.one_run(results)))
    if "probe" in results:
        print("", formats.as_text(probe_sheets.one_run(results)), sep="\n")
    print(f"Report: {folder / 'report.html'}")
