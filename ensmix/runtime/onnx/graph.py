"""An ONNX graph as it is being built. Its one free dimension is the batch size."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from jax.export import is_symbolic_dim
from onnx import helper, numpy_helper

Value = str | np.ndarray
"""The name of a node's output, or a constant."""

_OPSET, _IR_VERSION = 18, 8


class Graph:
    def __init__(self, input_name: str, input_type: Any) -> None:
        # It is filled in place, since each of ONNX's helpers would copy all the weights.
        self._model = helper.make_model(
            helper.make_graph([], "ensmix", [self._value_info(input_name, input_type)], []),
            opset_imports=[helper.make_opsetid("", _OPSET)],
            ir_version=_IR_VERSION,
            producer_name="ensmix",
        )
        self._batch = input_type.shape[0]
        self._numbers = itertools.count()
        self._batch_size = self.add("Shape", input_name, end=1)

    def add(self, operation: str, *inputs: Value, **attributes: Any) -> str:
        output = f"{operation}_{next(self._numbers)}"
        self._node(operation, inputs, [output], **attributes)
        return output

    def split(self, x: Value, count: int, axis: int) -> list[str]:
        """Splits `x` into `count` equal parts."""
        outputs = [f"Split_{next(self._numbers)}" for _ in range(count)]
        self._node("Split", [x], outputs, axis=axis, num_outputs=count)
        return outputs

    def sizes(self, dimensions: Sequence[Any]) -> Value:
        """Returns a vector of sizes, any of which may be a multiple of the batch size."""
        fixed = np.array([0 if is_symbolic_dim(d) else d for d in dimensions], np.int64)
        multiples = [d // self._batch if is_symbolic_dim(d) else 0 for d in dimensions]
        if not any(multiples):
            return fixed
        if any(m and m * self._batch != d for m, d in zip(multiples, dimensions, strict=True)):
            raise NotImplementedError(f"the sizes {dimensions}")
        scaled = self.add("Mul", self._batch_size, np.array(multiples, np.int64))
        return self.add("Add", scaled, fixed)

    def reshape(self, x: Value, shape: Sequence[Any]) -> str:
        # With a -1 for the one free size, a runtime can infer the other shapes beforehand.
        is_free = [is_symbolic_dim(size) for size in shape]
        if sum(is_free) == 1:
            shape = [-1 if free else size for size, free in zip(shape, is_free, strict=True)]
        return self.add("Reshape", x, self.sizes(shape))

    def transpose(self, x: Value, order: Sequence[int]) -> Value:
        if isinstance(x, np.ndarray):
            return x.transpose(order)
        return x if list(order) == sorted(order) else self.add("Transpose", x, perm=list(order))

    def finish(self, outputs: Mapping[str, tuple[Value, Any]]) -> onnx.ModelProto:
        for name, (value, kind) in outputs.items():
            self._node("Identity", [value], [name])
            self._model.graph.output.append(self._value_info(name, kind))
        return self._model

    def _node(
        self, operation: str, inputs: Sequence[Value], outputs: list[str], **attributes: Any
    ) -> None:
        names = [self._name_of(value) for value in inputs]
        self._model.graph.node.append(helper.make_node(operation, names, outputs, **attributes))

    def _name_of(self, value: Value) -> str:
        if isinstance(value, str):
            return value
        name = f"constant_{next(self._numbers)}"
        self._model.graph.initializer.append(numpy_helper.from_array(value, name))
        return name

    @staticmethod
    def _value_info(name: str, kind: Any) -> onnx.ValueInfoProto:
        element = helper.np_dtype_to_tensor_dtype(kind.dtype)
        return helper.make_tensor_value_info(name, element, ["batch", *kind.shape[1:]])
