"""The sheets that show one run's results."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ensmix.metrics.predictions import VIEWS
from ensmix.metrics.referral import binomial_cdf
from ensmix.metrics.seeds import mean_and_spread
from ensmix.report import columns as c
from ensmix.report.sheet import Column, Sheet
from ensmix.stored.results import names_of_tests

Results = Mapping[str, Any]

ONE_SEED_NOTE = "An interval allows for the choice of test examples, but not for the seed."
FLOOR_NOTE = (
    "The floor is the ECE that a perfectly calibrated model would show on as many examples."
)
WHY_MISSING = (
    "because the published corruptions could not be downloaded. Once `ensmix download` has fetched "
    "them, repeating `ensmix train`, `evaluate` or `reproduce` adds the figures without training."
)
SUBSET_COLUMNS = (
    *(Column("individual_accuracy", "members' accuracy"), c.GAP),
    *(c.ECE, c.ECE_INTERVAL, c.ECE_FLOOR),
)
PAPER_PROBES = (
    Column("accuracy", "avg acc", ".1%", better="higher"),
    Column("worst_accuracy", "worst acc", ".1%", better="higher"),
    Column("adversarial_accuracy", "adv acc", ".1%", better="higher"),
    Column("ood_accuracy", "ood acc", ".1%", better="higher"),
    Column("agreement", "agreement", ".1%"),
    Column("ood_agreement", "ood agreement", ".1%"),
    Column("nll", "data loss", ".3f", better="lower"),
    Column("mixup_loss", "mixup loss", ".3f", better="lower"),
    Column("ece", "ECE", ".1%", better="lower"),
    c.AURC,
)
FURTHER_PROBES = (
    c.COUNT,
    Column("ood_count", "out of domain", ",d"),
    Column("ece", "ECE's 95% interval", ".1%", is_range=True),
    Column("ece_floor", "ECE's floor", ".1%"),
    Column("disagreement", "disagreement", ".1%"),
    Column("ood_disagreement", "ood disagreement", ".1%"),
    Column("auroc", "AUROC", ".1%", better="higher"),
    Column("fpr95", "FPR95", ".1%", better="lower"),
    Column("epistemic_ood_accuracy", "extra class: ood acc", ".1%"),
    Column("epistemic_auroc", "extra class: AUROC", ".1%"),
    Column("epistemic_fpr95", "extra class: FPR95", ".1%"),
)
_OOD_COLUMNS = (
    c.DATA,
    Column("set", "against", "", is_context=True),
    Column("count", "inputs", ",d"),
    c.METHOD,
    Column("score", "score", ""),
    Column("auroc", "AUROC", ".1%", better="higher"),
    Column("aupr", "AUPR", ".1%", better="higher"),
    Column("fpr95", "FPR95", ".1%", better="lower"),
)
_OOD_NOTE = (
    "Each score tells the test split from the other set, which is AUPR's positive class. FPR95 is "
    "the share of that set that is accepted when 95% of the test split is."
)
_OOD_SETS_CHANGED = (
    "The runs found different inputs under one name. Each version of that set has its own rows, "
    "with its checksum, and each of those covers only the seeds that saw that version."
)
_CHANCE = 0.05
_MOST_CLASSES = 25


def one_run(results: Results) -> Sheet:
    """Tabulates the test figures of a run."""
    first = Column("view", f"{results['test']['count']:,} test examples", "")
    columns = (
        *(first, c.ACCURACY, c.NLL, c.BRIER, c.ECE, c.ECE_INTERVAL, c.ECE_FLOOR, c.GAP),
        *(c.AURC, c.CORRUPTED_ACCURACY, c.CORRUPTED_ECE, *c.WORST_GROUP),
    )
    rows = [{"view": view} | figures_of(results, view) for view in VIEWS]
    rows += [
        {"view": f"{name} ({results[name]['count']:,}), {view}"} | set_figures(results[name], view)
        for name in names_of_tests(results)[1:]
        for view in VIEWS
    ]
    notes = [*shift_notes([results]), *missing_note(results), *describe_diversity(results["test"])]
    return Sheet("Results", columns, rows, notes)


def every_measure(summary: Mapping[str, Any]) -> Sheet:
    """Tabulates one split's figures, a row each, with their intervals."""
    ensemble, members, best = summary["ensemble"], summary["individual"], summary.get("temperature")
    rows = [
        {"name": column.heading, "spec": column.spec}
        | {f"value{end}": ensemble[column.key + end] for end in ("", "_low", "_high")}
        | ({} if members == ensemble else {"members": members[column.key]})
        for column in (c.ACCURACY, c.NLL, c.BRIER, c.GAP, c.ECE, *c.ERRORS, c.AURC)
        if column.key in ensemble
    ]
    columns = (
        *(Column("name", f"{summary['count']:,} examples", ""), Column("value", "value")),
        *(Column("value", "95% interval", is_range=True), Column("members", "its members")),
    )
    notes = [
        f"By chance, a calibrated model would show an ECE of {ensemble['ece_floor']:.2%} here."
    ]
    if best:
        notes.append(
            f"The best temperature for these examples is {best['best']:.4f}. With it, the NLL is "
            f"{best['nll']:.3f} and the ECE {best['ece']:.2%}."
        )
    return Sheet("Every measure", columns, rows, (*notes, *describe_diversity(summary)))


def describe_diversity(summary: Mapping[str, Any]) -> list[str]:
    """Says how one split's members differ, if it has several."""
    if (found := summary.get("diversity")) is None:
        return []
    measured = (
        f"Two members disagree on {found['disagreement']:.1%} of the examples; their mutual "
        f"information is {found['mutual_information']:.3f} nats. Together they gain "
        f"{100 * found['accuracy_gain']:.2f} points of accuracy and {found['nll_gain']:.3f} of NLL."
    )
    collapsed = (
        "The members have collapsed into nearly one model: they disagree less than half as often "
        "as they err."
    )
    return [measured, collapsed] if found["collapsed"] else [measured]


def subsets(
    found: Sequence[Mapping[str, Any]],
    kind: str,
    names: Sequence[str] | Mapping[int, str],
    test_set: str = "test",
) -> Sheet:
    """Tabulates one run's figures for each class, or each group."""
    rows = [{"name": names[s[kind]], "count": s["count"]} | subset_figures(s) for s in found]
    columns = (Column("name", kind, ""), c.COUNT, c.ACCURACY, *SUBSET_COLUMNS)
    return Sheet(f"Each {kind}" + f" of {test_set}" * (test_set != "test"), columns, rows)


def set_figures(summary: Mapping[str, Any], view: str) -> dict[str, float]:
    """Returns one split's figures and, if it has groups, the worst of each over those."""
    if not (groups := [group[view] for group in summary.get("groups", ())]):
        return summary[view]
    return summary[view] | {
        "worst_group_accuracy": min(group["accuracy"] for group in groups),
        "worst_group_ece": max(group["ece"] for group in groups),
    }


def further_columns(all_results: Iterable[Results]) -> list[Column]:
    """Returns the columns of the worst group, and those of each further test set."""
    names = dict.fromkeys(name for results in all_results for name in names_of_tests(results)[1:])
    return [*c.WORST_GROUP, *(c.on(name, one) for name in names for one in c.OF_EACH_TEST_SET)]


def figures_of(results: Results, view: str) -> dict[str, float]:
    """Returns a run's figures on every test set, clean and corrupted, by the keys of columns."""
    figures = {
        c.key_on(name, key): value
        for name in names_of_tests(results)
        for key, value in set_figures(results[name], view).items()
    }
    corrupted = results.get("shift", {}).get(view, {})
    figures |= {f"corrupted_{key}": value for key, value in corrupted.items()}
    found = results["test"].get("diversity", {}) if view == "ensemble" else {}
    return figures | {column.key: found[column.key] for column in c.DIVERSITY if found}


def shift_notes(all_results: Iterable[Results]) -> list[str]:
    """Says which corrupted sets were used."""
    kinds = {"published": "published corruptions", "generated": "corruptions generated by ensmix"}
    shifts = (results["shift"] for results in all_results if "shift" in results)
    used = {(one["source"], one["count"], one.get("split", "test")) for one in shifts}
    return [
        f"cA and cE are the mean accuracy and ECE over 75 {kinds[source]}, {count:,} images each."
        + f" They were made from the {split} split." * (split != "test")
        for source, count, split in sorted(used)
    ]


def missing_note(results: Results) -> list[str]:
    return [f"cA and cE are missing, {WHY_MISSING}"] if lacks_shift(results) else []


def lacks_shift(results: Results) -> bool:
    return "shift" in results.get("missing", ())


def subset_figures(subset: Mapping[str, Any]) -> dict[str, float]:
    return subset["ensemble"] | {"individual_accuracy": subset["individual"]["accuracy"]}


def probe_sheet(results: Mapping[str, Any]) -> Sheet:
    """Tabulates the probe, with a row for each figure and a column for each split."""
    probe = results["probe"]
    rows = [
        {"figure": column.heading} | {f"on_{split}": column.cell(probe[split]) for split in probe}
        for column in (*PAPER_PROBES, *FURTHER_PROBES)
        if any(map(column.cell, probe.values()))
    ]
    columns = [Column("figure", "", ""), *(Column(f"on_{split}", split, "s") for split in probe)]
    return Sheet("Under attack, on mixed pairs and out of domain", columns, rows)


def ood_sheet(methods: Iterable[tuple[str, Sequence[Mapping[str, Any]]]]) -> Sheet:
    """Tabulates out-of-domain detection, from each method's label and its seeds' results.

    The sheet has no rows if no run measured it.
    """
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
    return Sheet(
        "Out-of-domain detection",
        _OOD_COLUMNS,
        rows,
        [_OOD_NOTE, *[_OOD_SETS_CHANGED] * has_changed],
    )


def changes_sheet(changes: Mapping[str, Any]) -> Sheet:
    """Tabulates what an update changed. Of many classes, it shows those that changed most."""
    whole, classes = changes["all"], changes["classes"]
    shown = sorted(classes, key=lambda c: -abs(classes[c]["mended"] - classes[c]["broken"]))
    rows = [_change_row("right, of all classes", whole)]
    for key, words in (("answered", "answered alone"), ("error", "wrong among those")):
        rows.append({"of": words} | {when: changes[when].get(key) for when in ("before", "now")})
    for name in (name for name in classes if name in shown[:_MOST_CLASSES]):
        is_new = name in changes["new_classes"]
        rows.append(_change_row(f"right, of {name}", classes[name]))
        rows[-1] |= {"before": None, "change": "a new class"} if is_new else {}
    columns = (
        *(Column("of", "", ""), Column("count", "test images", ",d")),
        *(Column("before", "before", ".1%"), Column("now", "now", ".1%"), Column("change", "", "")),
    )
    notes = [
        f"Of {whole['count']:,} test images, {whole['mended']:,} were wrong and are now right, and "
        f"{whole['broken']:,} were right and are now wrong."
    ]
    if not changes["is_sure_of_splits"]:
        notes.append("The earlier model did not list its images, and may have learned from these.")
    return Sheet(f"What changed since {changes['since']}", columns, rows, notes)


def _change_row(of: str, tally: Mapping[str, int]) -> dict[str, Any]:
    """McNemar's exact test decides whether a change is clear or may be chance."""
    count, right, mended, broken = (tally[key] for key in ("count", "right", "mended", "broken"))
    is_clear = 2 * binomial_cdf(min(mended, broken), mended + broken, 0.5) < _CHANCE
    change = ("better" if mended > broken else "worse") + (
        "" if is_clear else ", perhaps by chance"
    )
    before = (right - mended + broken) / count
    row = {"of": of, "count": count, "before": before, "now": right / count}
    return row | ({"change": change} if mended != broken else {})
