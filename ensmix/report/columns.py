"""How each figure is headed and shown."""

from ensmix.report.sheet import Column

DATA = Column("data", "data", "")
METHOD = Column("method", "method", "")
VIEW = Column("view", "view", "")
SEEDS = Column("seeds", "seeds", "d")
COUNT = Column("count", "examples", ",d")

ACCURACY = Column("accuracy", "accuracy")
NLL = Column("nll", "NLL", ".3f")
BRIER = Column("brier", "Brier", ".3f")
ECE = Column("ece", "ECE")
GAP = Column("confidence_gap", "accuracy - confidence", "+.2%")
ECE_INTERVAL = Column("ece", "95% interval", is_range=True)
ECE_FLOOR = Column("ece_floor", "floor")
ERRORS = (
    Column("adaptive_ece", "adaptive ECE"),
    Column("sce", "SCE"),
    Column("ace", "ACE"),
    Column("tace", "TACE"),
)
DIVERSITY = (
    Column("disagreement", "disagreement"),
    Column("mutual_information", "mutual information", ".3f"),
    Column("accuracy_gain", "gain in accuracy", "+.2%"),
    Column("nll_gain", "gain in NLL", "+.3f"),
)
CORRUPTED_ACCURACY = Column("corrupted_accuracy", "cA")
CORRUPTED_NLL = Column("corrupted_nll", "cNLL", ".3f")
CORRUPTED_ECE = Column("corrupted_ece", "cE")
CORRUPTED_ECE_NOISE = (
    Column("corrupted_ece", "cE's 95% interval", is_range=True),
    Column("corrupted_ece_floor", "cE's floor"),
)
MINUTES = Column("minutes", "minutes", ".1f")

NOISE_NOTE = (
    "The interval is a bootstrap of the ECE over the examples. The floor is the ECE that a "
    "perfectly calibrated model would show on as many."
)


def with_paper(column: Column) -> tuple[Column, Column]:
    """The column, and the paper's value beside it."""
    return column, Column(f"paper_{column.key}", "paper", column.spec)
