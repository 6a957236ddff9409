"""The sheet of out-of-domain detection."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ensmix.metrics.seeds import mean_and_spread
from ensmix.report import columns as c
from ensmix.report.sheet import Column, Sheet

_COLUMNS = (
    c.DATA,
    Column("set", "against", "", is_context=True),
    Column("count", "inputs", ",d"),
    c.METHOD,
    Column("score", "score", ""),
    Column("auroc", "AUROC", ".1%", better="higher"),
    Column("aupr", "AUPR", ".1%", better="higher"),
    Column("fpr95", "FPR95", ".1%", better="lower"),
)
_NOTE = (
    "Each score tells the test split from the other set, which is AUPR's positive class. FPR95 is "
    "the share of that set that is accepted when 95% of the test split is."
)
_CHANGED = (
    "The runs found different inputs under one name. Each version of that set has its own rows, "
    "with its checksum, and each of those covers only the seeds that saw that version."
)


def ood_sheet(methods: Iterable[tuple[str, Sequence[Mapping[str, Any]]]]) -> Sheet:
    """From each method's label and the results of its seeds. It has no rows if none measured it."""
    versions: dict[tuple[str, str], set[str]] = {}
    alike: dict[tuple[str, str, str, str], list[Mapping[str, Any]]] = {}
    for method, results in ((method, one) for method, seeds in methods for one in seeds):
        for name, found in results.get("ood", {}).items():
            data, checksum = results["data"]["name"], found["checksum"]
            versions.setdefault((data, name), set()).add(checksum)
            alike.setdefault((data, name, checksum, method), []).append(found)

    has_several_data = len({data for data, _ in versions}) > 1
    rows = [
        {"data": data if has_several_data else "", "count": seeds[0]["count"], "method": method}
        | {"set": f"{name} ({checksum})" if len(versions[data, name]) > 1 else name}
        | {"score": score.replace("_", " ")}
        | mean_and_spread([seed["scores"].get(score, {}) for seed in seeds])
        for (data, name, checksum, method), seeds in alike.items()
        for score in seeds[0]["scores"]
    ]
    rows.sort(key=lambda row: (row["data"], row["set"]))
    has_changed = any(len(checksums) > 1 for checksums in versions.values())
    return Sheet("Out-of-domain detection", _COLUMNS, rows, [_NOTE, *[_CHANGED] * has_changed])
