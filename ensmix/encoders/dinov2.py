"""DINOv2 (Oquab et al. 2023, arXiv:2304.07193), frozen."""

import dataclasses
from typing import Annotated, Any

import jax.numpy as jnp
import numpy as np
from annotated_types import Interval, MinLen
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import Array, Float

from ensmix.core.component import Derived
from ensmix.core.types import PyTree
from ensmix.encoders.base import Encoder
from ensmix.io import dinov2
from ensmix.layers.int8 import int8_dense
from ensmix.layers.transformer import Transformer, dense_in_kernels_type

Share = Annotated[float, Interval(gt=0, le=1)]


@dataclasses.dataclass(frozen=True, kw_only=True)
class DINOv2(Encoder):
    """Gives the class token and then the mean patch token, at each of `depths`.

    Late blocks know objects, and earlier ones textures and materials.
    """

    short_name = "dinov2"
    needs_images = True
    runs_in_onnx = True

    weights: str = "hf:facebook/dinov2-small"
    """hf:NAME on the hub, or a model.safetensors that has its config.json beside it."""
    depths: Annotated[tuple[Share, ...], MinLen(1)] = (1.0, 0.9, 0.75, 0.5)
    """Where tokens are read, as shares of the blocks."""
    bfloat16: bool = True
    """While a run trains and is scored, multiply in bfloat16 on a processor that has it."""

    _dense = staticmethod(dense_in_kernels_type)

    def vector_length(self) -> int:
        return 2 * len(self.depths) * dinov2.architecture(self.weights)["width"]

    def load(self) -> dict[str, PyTree]:
        # Under `jax.jit` only shapes are known, so each size is kept as the length of an array.
        sizes = {key: np.zeros(n, np.uint8) for key, n in dinov2.architecture(self.weights).items()}
        return {"params": dinov2.parameters(self.weights), "sizes": sizes}

    def encode(self, weights: PyTree, inputs: Float[Array, "B H W C"]) -> Float[Array, "B F"]:
        sizes: dict[str, Any] = {key: len(array) for key, array in weights["sizes"].items()}
        network = Transformer(**sizes)
        after = tuple(max(1, round(share * network.depth)) for share in self.depths)
        taken: Any = network.apply(
            {"params": weights["params"]}, inputs[:, None], after, self._dense
        )
        parts = [part for x in taken for part in (x[:, 0, 0], x[:, 0, 1:].mean(axis=1))]
        return jnp.concatenate(parts, axis=-1)

    def in_bfloat16(self, weights: PyTree) -> PyTree | None:
        """Only the blocks' products are rounded. Sums, norms and attention stay in float32."""
        if not self.bfloat16:
            return None
        params = {
            path: leaf.astype(jnp.bfloat16) if _is_a_blocks_kernel(path) else leaf
            for path, leaf in flatten_dict(weights["params"]).items()
        }
        return {**weights, "params": unflatten_dict(params)}

    def embedding(self, vectors: Float[Array, "B F"]) -> Float[Array, "B E"]:
        """Returns the class token at the first of the depths."""
        return vectors[:, : vectors.shape[1] // (2 * len(self.depths))]


@dataclasses.dataclass(frozen=True, kw_only=True)
class DINOv2Int8(DINOv2):
    """DINOv2 with 8-bit products in its blocks, for `ensmix export --int8`."""

    short_name = "dinov2_int8"

    bfloat16: Derived[bool] = False

    _dense = staticmethod(int8_dense)


def _is_a_blocks_kernel(path: tuple[str, ...]) -> bool:
    return path[0].startswith("block_") and path[-1] == "kernel"
