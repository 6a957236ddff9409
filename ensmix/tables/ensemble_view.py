"""The tables of "An Ensemble View on Mixup"."""

from ensmix.report.table import Table, TableRow

_METHODS = {
    "erm": "ERM",
    "ensemble": "Ensemble",
    "mixup": "mixup",
    "ex_mixup_v1": "Ex-mixup-v1",
    "ex_mixup_v2": "Ex-mixup-v2",
    "tt_mixup": "TT-mixup",
}
# The paper describes these in its Table 1, and prints no values for them.
_OF_TABLE_1 = {
    "mimo": "MIMO",
    "mc_dropout": "MC-dropout",
    "soup": "Soup",
    "soup_independent": "Soup of unrelated networks",
}
_TEMPERATURES = {"01": 0.1, "05": 0.5, "1": 1, "10": 10}
_CHOICES = "The paper names no network and no alpha; the paper scale uses ResNet-18 and alpha = 1."
_AGREEMENT = (
    'The paper\'s "diversity" is shown as agreement: its text defines a disagreement, but its '
    "values can only be the share of pairs of members that agree."
)


def _tt_mixup(label: str, **changes: object) -> TableRow:
    keys = {f"predictor.{key}": value for key, value in changes.items()}
    return TableRow(f"TT-mixup, {label}", "cifar5_tt_mixup", keys)


TABLES = {
    "view-2": Table(
        title="Ensemble-view paper, Table 2: ensembles, mixup, Ex-mixup and TT-mixup",
        rows=(
            *(TableRow(label, f"cifar5_{name}") for name, label in _METHODS.items()),
            TableRow("TT-Aug", "cifar5_tt_aug"),
            *(TableRow(label, f"cifar5_{name}") for name, label in _OF_TABLE_1.items()),
        ),
        layout="probe_columns",
        notes=(_AGREEMENT, _CHOICES),
    ),
    "view-3": Table(
        title="Ensemble-view paper, Table 3: weighted TT-mixup",
        rows=tuple(TableRow(f"T = {t}", f"cifar5_weighted{n}") for n, t in _TEMPERATURES.items()),
        layout="probe_columns",
        notes=(_CHOICES,),
    ),
    "view-ablations": Table(
        title="Ensemble-view paper, section 5.3: members, lambda, secrecy and TT-Aug",
        rows=(
            TableRow("Ensemble", "cifar5_ensemble"),
            *(
                TableRow(f"Ensemble, K = {k}", "cifar5_ensemble", {"predictor.first": k})
                for k in (2, 3)
            ),
            TableRow("TT-mixup", "cifar5_tt_mixup"),
            *(_tt_mixup(f"K = {k}", members=k) for k in (2, 5, 20)),
            *(_tt_mixup(f"lambda = {lam}", lam=lam) for lam in (0.4, 0.6, 1)),
            _tt_mixup("lambda drawn", lam=None),
            _tt_mixup("secret", secret=True),
            _tt_mixup("with TT-Aug", **{"name": "tt_aug", "inner.name": "tt_mixup"}),
        ),
        layout="probe_rows",
        notes=(
            "Unless a row says otherwise, TT-mixup has K = 10 and lambda = 0.8. With TT-Aug, each "
            "of 10 crops meets all 10 references. The paper prints no values for these ablations.",
        ),
    ),
    "moons": Table(
        title="Ensemble-view paper, Figures 1 to 3: two moons",
        rows=tuple(TableRow(label, f"moons_{name}") for name, label in _METHODS.items()),
        layout="probe_rows",
    ),
}
