"""Your own vectors, such as embeddings or a table's rows: a BatchEnsemble with CAMixup."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.digits(scale)
    config.data = {"name": "arrays", "path": "vectors.npz", "validation_size": 100}
    config.network = {"name": "mlp", "widths": (256,)}
    config.optimizer = {"name": "adamw", "learning_rate": 3e-3}
    config.augment = {"chain": ("camixup",)}
    return config
