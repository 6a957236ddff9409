import csv
import io

from ensmix.report import columns as c
from ensmix.report import formats
from ensmix.report.sheet import Sheet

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
    assert list(csv.reader(io.StringIO(formats.as_csv(SHEET)))) == [
        ["method", "accuracy", "accuracy_sd", "ece_low", "ece_high", "confidence_gap"],
        ["'=SUM(A1)", "0.5", "0.012", "", "", "-0.1"],
        ["<b>x|a_b", "0.25", "", "0.01", "0.02", ""],
    ]


def test_markdown_and_latex_keep_text_as_text():
    assert r"| \<b\>x\|a_b |" in formats.as_markdown(SHEET)
    latex = formats.as_latex(SHEET)
    assert r"\caption{50\% \& more}" in latex
    assert r"\textless{}b\textgreater{}x\textbar{}a\_b & 25.00\% & 1.00 to 2.00\% &  \\" in latex
