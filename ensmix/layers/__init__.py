"""BatchEnsemble layers for any Flax model. Inputs are `[batch, members, ..., features]`."""

from ensmix.layers.batch_ensemble import BatchEnsembleConv, BatchEnsembleDense
from ensmix.layers.batch_norm import SyncEnsembleBatchNorm

__all__ = ["BatchEnsembleConv", "BatchEnsembleDense", "SyncEnsembleBatchNorm"]
