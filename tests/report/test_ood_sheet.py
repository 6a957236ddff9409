from ensmix.report.tabulate import ood_sheet


def results(auroc, data="digits", checksum="a"):
    found = {"count": 9, "checksum": checksum, "scores": {"energy": {"auroc": auroc}}}
    return {"data": {"name": data}, "ood": {"noise": found}}


def test_seeds_that_saw_other_inputs_are_not_averaged():
    sheet = ood_sheet([("mine", [results(0.5), results(1.0), results(0.1, checksum="b")])])
    assert [(row["set"], row["auroc"]) for row in sheet.rows] == [
        ("noise (a)", 0.75),
        ("noise (b)", 0.1),
    ]
    assert "different inputs" in sheet.notes[-1]


def test_each_data_set_has_its_own_best_figure():
    rows = [("x", 0.6, "one"), ("y", 0.7, "one"), ("x", 0.9, "two"), ("y", 0.8, "two")]
    sheet = ood_sheet((label, [results(auroc, data)]) for label, auroc, data in rows)
    assert sheet.best == {(1, "auroc"), (2, "auroc")}
