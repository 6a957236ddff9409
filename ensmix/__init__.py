"""Calibrated image classifiers for about the price of one network.

The names here load on first use, so that `import ensmix` and `ensmix --help` do not import JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ensmix.config import load_config
    from ensmix.errors import DivergedError, InputError, PreemptedError
    from ensmix.evaluation import Evaluation, evaluate
    from ensmix.exporting import export
    from ensmix.file_scoring import score_file
    from ensmix.fitting import fit
    from ensmix.predicting import Answer, predict
    from ensmix.recalibration import recalibrate
    from ensmix.run import Run, load_run
    from ensmix.training import train

__all__ = [
    "Answer",
    "DivergedError",
    "Evaluation",
    "InputError",
    "PreemptedError",
    "Run",
    "evaluate",
    "export",
    "fit",
    "load_config",
    "load_run",
    "predict",
    "recalibrate",
    "score_file",
    "train",
]

_MODULE_OF = {
    "Answer": "predicting",
    "DivergedError": "errors",
    "Evaluation": "evaluation",
    "InputError": "errors",
    "PreemptedError": "errors",
    "Run": "run",
    "evaluate": "evaluation",
    "export": "exporting",
    "fit": "fitting",
    "load_config": "config",
    "load_run": "run",
    "predict": "predicting",
    "recalibrate": "recalibration",
    "score_file": "file_scoring",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'ensmix' has no attribute {name!r}")
    return getattr(importlib.import_module(f"ensmix.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
