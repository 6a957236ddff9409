"""CIFAR-10, the recipe to beat: one network with Mixup, four test-time views and a temperature."""

from ml_collections import ConfigDict

from ensmix import recipes


def get_config(scale: str = "paper") -> ConfigDict:
    config = recipes.cifar10(scale)
    if config.ensemble.sampler == "tiled":
        config.train.epochs *= config.ensemble.size  # As many images as the BatchEnsemble sees.
    config.ensemble = {"name": "single", "norm_groups": config.ensemble.norm_groups}
    recipes.add_augmentation(config, "mixup", alpha=1.0)
    config.predictor = {"name": "temperature", "inner": {"name": "tt_aug", "members": 4}}
    config.data.hold_out = "always"
    return config
