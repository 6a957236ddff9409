import csv
import io
import re
import shutil
import string
import subprocess
from pathlib import Path

import pytest

from ensmix.report import columns as c
from ensmix.report.sheet import Column, Sheet, as_csv, as_markdown
from ensmix.studies.latex import as_latex

SHEET = Sheet(
    "50% & more",
    (c.METHOD, *c.with_paper(c.ACCURACY), c.ECE_INTERVAL, c.GAP),
    [
        {"method": "=SUM(A1)", "accuracy": 0.5, "accuracy_sd": 0.012, "confidence_gap": -0.1},
        {"method": "<b>x|a_b", "accuracy": 0.25, "ece_low": 0.01, "ece_high": 0.02},
    ],
    ["A note."],
)


def test_cells_show_percentages_and_empty_columns_are_dropped():
    assert SHEET.headings == ["method", "accuracy", "95% interval", "accuracy - confidence"]
    assert SHEET.cells == [
        ["=SUM(A1)", "50.00% ± 1.20", "", "-10.00%"],
        ["<b>x|a_b", "25.00%", "1.00 to 2.00%", ""],
    ]


def test_a_papers_value_keeps_our_column_beside_it():
    assert Sheet("", c.with_paper(c.ECE), [{"paper_ece": 0.01}]).cells == [["", "1.00%"]]


def test_csv_holds_fractions_and_no_formula():
    assert list(csv.reader(io.StringIO(as_csv(SHEET)))) == [
        ["method", "accuracy", "accuracy_sd", "ece_low", "ece_high", "confidence_gap"],
        ["'=SUM(A1)", "0.5", "0.012", "", "", "-0.1"],
        ["<b>x|a_b", "0.25", "", "0.01", "0.02", ""],
    ]


def test_markdown_and_latex_keep_text_as_text():
    assert r"| \<b\>x\|a_b |" in as_markdown(SHEET)
    latex = as_latex(SHEET, "my table")
    assert "\\caption{50\\% \\& more}\n\\label{tab:my-table}" in latex
    assert r"\textless{}b\textgreater{}x\textbar{}a\_b & 25.00\% & 1.00 to 2.00\% &  \\" in latex


def test_the_best_of_each_data_set_is_bold_and_so_is_one_that_looks_equal():
    figures = [
        ("a", 0.9, 0.2),
        ("a", 0.90001, 0.1),
        ("a", 0.8, 0.3),
        ("b", 0.5, 0.5),
        ("b", 0.4, None),
    ]
    rows = [{"data": d, "accuracy": a, "ece": e, "paper_accuracy": 0.99} for d, a, e in figures]
    latex = as_latex(Sheet("", (c.DATA, *c.with_paper(c.ACCURACY), c.ECE), rows), "")
    assert re.findall(r"textbf\{(\d+)", latex) == ["90", "90", "10", "50"]


def test_where_methods_are_columns_the_best_of_each_row_is_bold():
    rows = [
        {"x": 1, "y": 2, "paper_y": 9, "better": better} for better in ("higher", "lower", None)
    ]
    sheet = Sheet("", (Column("x", "x"), *c.with_paper(Column("y", "y"))), rows)
    assert sheet.best == {(0, "y"), (1, "x")}


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex, with booktabs")
def test_latex_compiles_whatever_the_labels():
    labels = [string.punctuation, "[a]", "*b", "\N{GREEK SMALL LETTER LAMDA} ≤ 1, Δ", "naïve\n\nx"]
    rows = [{"method": label, "accuracy": 0.5, "confidence_gap": -0.1} for label in labels]
    table = as_latex(Sheet(labels[0], SHEET.offered, rows, labels), labels[0])
    start = r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}\begin{document}"
    Path("paper.tex").write_text(f"{start}\n{table}\\end{{document}}", "utf-8")
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper"], input=b"", capture_output=True)
    assert (done.returncode, b"Overfull" in done.stdout) == (0, False), done.stdout


def test_a_wide_table_is_split_with_its_labels_and_the_papers_values_in_place():
    columns = [c.METHOD, *(one for n in range(12) for one in c.with_paper(Column(f"x{n}", "ours")))]
    row = {column.key: 0.5 for column in columns} | {"method": "mine"}
    headings = re.findall(r"toprule\n(.*) \\\\", as_latex(Sheet("", columns, [row]), ""))
    assert headings == ["method" + " & ours & paper" * 6] * 2
