"""Writes the tables, figures and page of many runs into one folder."""

import dataclasses
import itertools
from collections.abc import Sequence
from pathlib import Path

from ensmix.core.errors import InputError, writing_to
from ensmix.io.paths import absolute, write_whole
from ensmix.report import html
from ensmix.report.plots import style
from ensmix.report.sheet import Sheet, as_csv, as_markdown
from ensmix.runtime.processes import on_lead
from ensmix.studies.gallery import Plot, gallery
from ensmix.studies.latex import as_latex
from ensmix.studies.records import record_files
from ensmix.studies.row_runs import RowRuns
from ensmix.studies.sheets import sheets_of
from ensmix.studies.table import Presentation, Table

PAGE = "index.html"
_MARK = ".ensmix-tables"


@on_lead
def check_free(folder: Path) -> None:
    """A folder that `write_study` made may be written again; any other must be empty."""
    is_taken = any(folder.glob("*")) and not (folder / _MARK).exists()
    if folder.is_file() or is_taken:
        raise InputError(f"{folder} holds other files. Choose an empty or a new folder.")


@on_lead
def write_study(
    folder: Path,
    table: Table,
    entries: Sequence[RowRuns],
    presentation: Presentation,
    warnings: Sequence[str] = (),
) -> dict[str, Sheet]:
    """Writes the tables, figures and page. Returns the sheets, by the names of their files."""
    check_free(folder)
    table = dataclasses.replace(table, title=presentation.title or table.title)
    sheets = sheets_of(table, entries, warnings)
    plots = [
        (p, render_plot(p, presentation.pdf_width)) for p in gallery(entries, table, presentation)
    ]
    files, own_name = record_files(entries), absolute(folder).name
    for name, sheet in sheets.items():
        files[f"{name}.md"] = as_markdown(sheet)
        files[f"{name}.csv"] = as_csv(sheet)
        files[f"{name}.tex"] = as_latex(sheet, f"{own_name}-{name}".removesuffix("-table"))
    _clear(folder)
    for name, text in files.items():
        write_whole(folder / name, text.encode())

    shown, written = [], []
    for plot, images in plots:
        for kind, content in images.items():
            write_whole(folder / "figures" / f"{plot.name}.{kind}", content)
            written.append(f"{plot.name}.{kind}")
        shown.append((plot, html.embedded(images["svg"])))
    write_whole(folder / _MARK, "\n".join(written).encode())
    write_whole(folder / PAGE, html.page("study.html", sheets=sheets, plots=shown).encode())
    return sheets


def _clear(folder: Path) -> None:
    """Removes what an earlier table wrote and this one may not. `_MARK` lists the old figures."""
    mark = folder / _MARK
    with writing_to(folder):
        for name in mark.read_text("utf-8").splitlines() if mark.exists() else ():
            (folder / "figures" / Path(name).name).unlink(missing_ok=True)
        for name, kind in itertools.product(("differences", "ood", "groups"), ("md", "csv", "tex")):
            (folder / f"{name}.{kind}").unlink(missing_ok=True)
    write_whole(mark, b"")


def render_plot(plot: Plot, pdf_width: float) -> dict[str, bytes]:
    """The PDF is laid out afresh, since shrinking the screen's figure would shrink its type."""
    with style.styled():
        figure = plot.draw()
        images = {"svg": style.render(figure, "svg")}
        figure.set_layout_engine("none")  # Laying it out again would take as long as drawing it.
        images["png"] = style.render(figure, "png")
    with style.in_print(pdf_width):
        return images | {"pdf": style.render(plot.draw(), "pdf")}
