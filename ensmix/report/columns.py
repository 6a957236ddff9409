"""How each figure is headed and shown."""

import dataclasses

from ensmix.report.sheet import Column

DATA = Column("data", "data", "", is_context=True)
TEST_SET = Column("set", "test set", "", is_context=True)
METHOD = Column("method", "method", "")
VIEW = Column("view", "view", "", is_context=True)
SEEDS = Column("seeds", "seeds", "d")
COUNT = Column("count", "examples", ",d")

ACCURACY = Column("accuracy", "accuracy", better="higher")
NLL = Column("nll", "NLL", ".3f", better="lower")
BRIER = Column("brier", "Brier", ".3f", better="lower")
ECE = Column("ece", "ECE", better="lower")
AURC = Column("aurc", "AURC", ".3%", better="lower")
GAP = Column("confidence_gap", "accuracy - confidence", "+.2%")
ECE_INTERVAL = Column("ece", "95% interval", is_range=True)
ECE_FLOOR = Column("ece_floor", "floor")
ERRORS = (
    Column("adaptive_ece", "adaptive ECE", better="lower"),
    Column("sce", "SCE", better="lower"),
    Column("ace", "ACE", better="lower"),
    Column("tace", "TACE", better="lower"),
)
DIVERSITY = (
    Column("disagreement", "disagreement"),
    Column("mutual_information", "mutual information", ".3f"),
    Column("accuracy_gain", "gain in accuracy", "+.2%"),
    Column("nll_gain", "gain in NLL", "+.3f"),
)
CORRUPTED_ACCURACY = Column("corrupted_accuracy", "cA", better="higher")
CORRUPTED_NLL = Column("corrupted_nll", "cNLL", ".3f", better="lower")
CORRUPTED_ECE = Column("corrupted_ece", "cE", better="lower")
CORRUPTED_ECE_NOISE = (
    Column("corrupted_ece", "cE's 95% interval", is_range=True),
    Column("corrupted_ece_floor", "cE's floor"),
)
MINUTES = Column("minutes", "minutes", ".1f")
WORST_GROUP = (
    Column("worst_group_accuracy", "worst group's accuracy", better="higher"),
    Column("worst_group_ece", "worst group's ECE", better="lower"),
)
OF_EACH_TEST_SET = (ACCURACY, NLL, ECE, *WORST_GROUP)

HEADLINE = (ACCURACY, NLL, ECE, AURC, CORRUPTED_ACCURACY, CORRUPTED_ECE)


def key_on(test_set: str, key: str) -> str:
    return key if test_set == "test" else f"{test_set}.{key}"


def on(test_set: str, column: Column) -> Column:
    """Returns the column for a further test set."""
    heading = f"{test_set} {column.heading}"
    return dataclasses.replace(column, key=key_on(test_set, column.key), heading=heading)


def with_paper(column: Column) -> tuple[Column, Column]:
    """Returns the column, and the paper's value beside it."""
    return column, Column(f"paper_{column.key}", "paper", column.spec)
