"""One plain network: an ensemble of one."""

from ensmix.core.component import PositiveInt
from ensmix.core.errors import InputError
from ensmix.ensembles.base import Ensemble
from ensmix.ensembles.plain_layers import PlainLayers


class Single(Ensemble):
    short_name = "single"

    size: PositiveInt = 1

    def __post_init__(self) -> None:
        if self.size != 1:
            raise InputError(
                f"ensemble.size is {self.size}, but a single network has one member. "
                "Set it to 1, or set ensemble.name to batch_ensemble."
            )
        super().__post_init__()

    def layers(self, train: bool) -> PlainLayers:
        return PlainLayers(train, self.convolve, self.norm_groups)
