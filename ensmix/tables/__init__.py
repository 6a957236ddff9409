"""The tables that `ensmix reproduce` makes."""

from pathlib import Path

from ensmix.core.errors import InputError, nearest
from ensmix.report.table import Table
from ensmix.tables import calibration, ensemble_view, equal_time, rivals

TABLES = calibration.TABLES | ensemble_view.TABLES | rivals.TABLES | equal_time.TABLES


def table_named(name: str) -> Table:
    """One that ships, or a file of the user's own."""
    if name in TABLES:
        return TABLES[name]
    if (path := Path(name).expanduser()).is_file():
        from ensmix.tables.own_table import read_table  # It imports JAX.

        return read_table(path)
    guess = nearest(name, [*TABLES, *map(str, path.parent.glob("*.py"))])
    raise InputError(
        f"Unknown table {name!r}. Did you mean {guess!r}? "
        f"The tables are {', '.join(TABLES)}, or a file of your own."
    )
