"""Writes the tables, figures and page of many runs into one folder."""

from collections.abc import Iterable
from pathlib import Path

from ensmix.errors import InputError, write_whole, writing_to
from ensmix.report import formats, html
from ensmix.report.gallery import Plot
from ensmix.report.plots import style
from ensmix.report.sheet import Sheet

PAGE = "index.html"
_MARK = ".ensmix-tables"
_FORMATS = {"md": formats.as_markdown, "csv": formats.as_csv, "tex": formats.as_latex}


def check_free(folder: Path) -> None:
    """A folder that `write_study` made may be written again; any other must be empty."""
    if folder.is_file() or (any(folder.glob("*")) and not (folder / _MARK).exists()):
        raise InputError(f"{folder} holds other files. Choose an empty or a new folder.")


def write_study(folder: Path, table: Sheet, details: Sheet, plots: Iterable[Plot]) -> None:
    check_free(folder)
    mark = folder / _MARK  # It lists the figures, so that those of an earlier table are removed.
    with writing_to(folder):
        for name in mark.read_text("utf-8").splitlines() if mark.exists() else ():
            (folder / "figures" / Path(name).name).unlink(missing_ok=True)
    write_whole(mark, b"")
    for name, sheet in (("table", table), ("details", details)):
        for extension, render in _FORMATS.items():
            write_whole(folder / f"{name}.{extension}", render(sheet).encode())

    shown, written = [], []
    with style.styled():
        for plot in plots:
            images = {kind: style.rendered(plot.figure, kind) for kind in ("svg", "png")}
            for kind, content in images.items():
                write_whole(folder / "figures" / f"{plot.name}.{kind}", content)
                written.append(f"{plot.name}.{kind}")
            shown.append((plot, html.embedded(images["svg"])))
    write_whole(mark, "\n".join(written).encode())
    page = html.page("study.html", table=table, details=details, plots=shown)
    write_whole(folder / PAGE, page.encode())
