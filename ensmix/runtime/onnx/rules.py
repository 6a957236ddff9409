"""How each JAX primitive that a predictor uses is written in ONNX."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from jax.extend.core import JaxprEqn
from onnx import TensorProto, helper

from ensmix.layers import int8, transformer
from ensmix.runtime.onnx.graph import Graph, Value

Rule = Callable[..., Value | list[Value]]

_ELEMENTWISE = {
    **{name: name.title() for name in ("add", "sub", "mul", "div", "max", "min", "pow")},
    **{name: name.title() for name in ("neg", "abs", "sign", "exp", "log", "sqrt", "tanh", "erf")},
    **{"and": "And", "or": "Or", "not": "Not", "eq": "Equal", "logistic": "Sigmoid"},
    **{"lt": "Less", "le": "LessOrEqual", "gt": "Greater", "ge": "GreaterOrEqual"},
}
_REDUCTIONS = {"reduce_sum": "ReduceSum", "reduce_max": "ReduceMax", "reduce_min": "ReduceMin"}


def _shape(equation: JaxprEqn, operand: int | None = None) -> tuple[Any, ...]:
    variable: Any = equation.outvars[0] if operand is None else equation.invars[operand]
    return variable.aval.shape


def _require(condition: object, what: str) -> None:
    if not condition:
        raise NotImplementedError(what)


def _broadcast(graph: Graph, equation: JaxprEqn, x: Value) -> Value:
    own = dict(zip(equation.params["broadcast_dimensions"], _shape(equation, 0), strict=True))
    aligned = [own.get(axis, 1) for axis in range(len(_shape(equation)))]
    grown = [
        1 if now == wanted else wanted
        for now, wanted in zip(aligned, _shape(equation), strict=True)
    ]
    x = graph.reshape(x, aligned)
    return x if all(size == 1 for size in grown) else graph.add("Expand", x, graph.sizes(grown))


def _convolution(graph: Graph, equation: JaxprEqn, x: Value, kernel: Value) -> Value:
    params = equation.params
    _require(set(params["lhs_dilation"]) == {1}, "a transposed convolution")
    inputs, kernels, outputs = params["dimension_numbers"]
    y = graph.add(
        "Conv",
        graph.transpose(x, inputs),
        graph.transpose(kernel, kernels),
        strides=params["window_strides"],
        dilations=params["rhs_dilation"],
        pads=np.transpose(params["padding"]).ravel().tolist(),
        group=params["feature_group_count"],
    )
    return graph.transpose(y, np.argsort(outputs).tolist())


def _product(graph: Graph, equation: JaxprEqn, a: Value, b: Value) -> Value:
    (a_summed, b_summed), (a_batch, b_batch) = equation.params["dimension_numbers"]
    last, is_by_matrix = len(_shape(equation, 0)) - 1, len(_shape(equation, 1)) == 2
    if is_by_matrix and (a_summed, b_summed, a_batch) == ((last,), (0,), ()):
        return graph.add("MatMul", a, b)  # A dense layer, which runtimes fuse with its bias.

    def as_matrices(x: Value, operand: int, *groups: tuple[int, ...]) -> Value:
        shape = _shape(equation, operand)
        sizes = [math.prod(shape[axis] for axis in group) for group in groups]
        return graph.reshape(graph.transpose(x, sum(groups, ())), sizes)

    def others(operand: int, *used: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(n for n in range(len(_shape(equation, operand))) if n not in sum(used, ()))

    a = as_matrices(a, 0, a_batch, others(0, a_batch, a_summed), a_summed)
    b = as_matrices(b, 1, b_batch, b_summed, others(1, b_batch, b_summed))
    return graph.reshape(graph.add("MatMul", a, b), _shape(equation))


def _int8_product(graph: Graph, equation: JaxprEqn, x: Value, kernel: Value) -> Value:
    """Quantises the inputs as unsigned, for which runtimes have their fast kernels."""
    largest = graph.add("ReduceMax", graph.add("Abs", x), graph.sizes([1]), keepdims=0)
    steps = graph.add("Div", largest, np.array(int8.LARGEST_INPUT, np.float32))
    steps, zero = graph.add("Add", steps, np.array(int8.TINY, np.float32)), np.array(128, np.uint8)
    zeros = graph.add("Expand", zero, graph.add("Shape", steps))
    rounded = graph.add("QuantizeLinear", x, steps, zeros, axis=0)
    y = graph.add("Cast", graph.add("MatMulInteger", rounded, kernel, zero), to=TensorProto.FLOAT)
    return graph.add("Mul", y, graph.add("Unsqueeze", steps, graph.sizes([1])))


def _layer_norm(graph: Graph, equation: JaxprEqn, *inputs: Value) -> Value:
    return graph.add("LayerNormalization", *inputs, epsilon=transformer.NORM_EPSILON)


def _attention(graph: Graph, equation: JaxprEqn, joined: Value) -> Value:
    size = _shape(equation, 0)[-1]
    queries, keys, values = graph.split(graph.transpose(joined, (0, 2, 1, 3)), 3, axis=1)
    logits = graph.add("MatMul", queries, graph.transpose(keys, (0, 1, 3, 2)))
    weights = graph.add("Softmax", graph.add("Div", logits, np.array(size**0.5, np.float32)))
    mixed = graph.transpose(graph.add("MatMul", weights, values), (0, 2, 1, 3))
    return graph.reshape(mixed, _shape(equation))


def _max_pool(graph: Graph, equation: JaxprEqn, x: Value) -> Value:
    params = equation.params
    window, strides, padding = (
        params["window_dimensions"],
        params["window_strides"],
        params["padding"],
    )
    _require(len(window) == 4 and window[0] == window[3] == 1, "pooling over other than H and W")
    pads = np.transpose(padding[1:3]).ravel().tolist()
    x = graph.transpose(x, (0, 3, 1, 2))
    y = graph.add("MaxPool", x, kernel_shape=window[1:3], strides=strides[1:3], pads=pads)
    return graph.transpose(y, (0, 2, 3, 1))


def _pad(graph: Graph, equation: JaxprEqn, x: Value, fill: Value) -> Value:
    before, after, between = zip(*equation.params["padding_config"], strict=True)
    _require(not any(between), "padding between values")
    return graph.add("Pad", x, graph.sizes(before + after), fill)


def _slice(graph: Graph, equation: JaxprEqn, x: Value) -> Value:
    starts, limits = equation.params["start_indices"], equation.params["limit_indices"]
    steps = equation.params["strides"] or (1,) * len(starts)
    return graph.add("Slice", x, *map(graph.sizes, (starts, limits, range(len(starts)), steps)))


def _reverse(graph: Graph, equation: JaxprEqn, x: Value) -> Value:
    axes = equation.params["dimensions"]
    last, past_first = [-1] * len(axes), [np.iinfo(np.int64).min] * len(axes)
    return graph.add("Slice", x, *map(graph.sizes, (last, past_first, axes, last)))


def _gather(graph: Graph, equation: JaxprEqn, x: Value, corner: Value) -> Value:
    """With a symbolic batch size, JAX writes plain indexing as the gather of one block."""
    if isinstance(corner, str) or corner.ndim != 1:
        raise NotImplementedError("JAX's gather")
    axes, sizes = (
        equation.params["dimension_numbers"].start_index_map,
        equation.params["slice_sizes"],
    )
    starts = [dict(zip(axes, corner.tolist(), strict=True)).get(n, 0) for n in range(len(sizes))]
    ends = [start + size for start, size in zip(starts, sizes, strict=True)]
    return graph.reshape(
        graph.add("Slice", x, graph.sizes(starts), graph.sizes(ends)), _shape(equation)
    )


def _split(graph: Graph, equation: JaxprEqn, x: Value) -> list[Value]:
    axis, ends = equation.params["axis"], itertools.accumulate(equation.params["sizes"], initial=0)
    stretches = (([start], [end], [axis]) for start, end in itertools.pairwise(ends))
    return [graph.add("Slice", x, *map(graph.sizes, stretch)) for stretch in stretches]


def _stack(graph: Graph, equation: JaxprEqn, *parts: Value) -> Value:
    axis = equation.params["axis"]
    return graph.add(
        "Concat", *(graph.add("Unsqueeze", x, graph.sizes([axis])) for x in parts), axis=axis
    )


def _select(graph: Graph, equation: JaxprEqn, which: Value, *cases: Value) -> Value:
    _require(len(cases) == 2, "a choice of more than two")
    return graph.add("Where", which, cases[1], cases[0])


def _elementwise(operation: str) -> Rule:
    return lambda graph, _, *inputs: graph.add(operation, *map(_as_vector, inputs))


def _as_vector(x: Value) -> Value:
    """Flattens a constant that varies only along its last axis, so that runtimes fuse a bias."""
    return x.ravel() if isinstance(x, np.ndarray) and x.ndim and x.size == x.shape[-1] else x


def _reduction(operation: str) -> Rule:
    return lambda graph, e, x: graph.add(
        operation, x, graph.sizes(e.params["axes"]), keepdims=0, noop_with_empty_axes=1
    )


RULES: dict[str, Rule] = {
    **{name: _elementwise(operation) for name, operation in _ELEMENTWISE.items()},
    **{name: _reduction(operation) for name, operation in _REDUCTIONS.items()},
    **dict.fromkeys(("reshape", "squeeze"), lambda graph, e, x: graph.reshape(x, _shape(e))),
    **dict.fromkeys(("stop_gradient", "copy", "optimization_barrier"), lambda graph, e, x: x),
    "argmax": lambda graph, e, x: graph.add(
        "Cast", graph.add("ArgMax", x, axis=e.params["axes"][0], keepdims=0), to=TensorProto.INT32
    ),
    "broadcast_in_dim": _broadcast,
    "concatenate": lambda graph, e, *xs: graph.add("Concat", *xs, axis=e.params["dimension"]),
    "conv_general_dilated": _convolution,
    "convert_element_type": lambda graph, e, x: graph.add(
        "Cast", x, to=helper.np_dtype_to_tensor_dtype(e.params["new_dtype"])
    ),
    "dot_general": _product,
    "ensmix._attention": _attention,
    "ensmix._layer_norm": _layer_norm,
    "ensmix.int8_product": _int8_product,
    "gather": _gather,
    "integer_pow": lambda graph, e, x: graph.add("Pow", x, np.array(e.params["y"], np.float32)),
    "is_finite": lambda graph, e, x: graph.add(
        "Less", graph.add("Abs", x), np.array(np.inf, np.float32)
    ),
    "pad": _pad,
    "reduce_window_max": _max_pool,
    "rev": _reverse,
    "rsqrt": lambda graph, e, x: graph.add("Reciprocal", graph.add("Sqrt", x)),
    "select_n": _select,
    "slice": _slice,
    "split": _split,
    "square": lambda graph, e, x: graph.add("Mul", x, x),
    "stack": _stack,
    "transpose": lambda graph, e, x: graph.transpose(x, e.params["permutation"]),
}
