"""Converts a JAX function to ONNX by way of its jaxpr, so it works for any network.

The library jax2onnx would do, but version 0.20 needs an older Orbax than ensmix does.
"""

import collections
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax.export import is_symbolic_dim
from jax.extend.core import ClosedJaxpr, JaxprEqn, Literal

from ensmix.core.errors import UnsupportedOnnxError
from ensmix.runtime.onnx.graph import Graph
from ensmix.runtime.onnx.rules import RULES

_CALLS = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr", "custom_vjp_call": "call_jaxpr"}


def to_onnx(
    function: Callable[[jax.Array], Mapping[str, jax.Array]],
    name: str,
    argument: jax.ShapeDtypeStruct,
) -> bytes:
    """Converts `function`. Axis 0 of its argument and outputs is the symbolic batch size."""
    # JAX would sort the keys of a plain dictionary, and the order of the outputs is promised.
    ordered = jax.make_jaxpr(lambda x: collections.OrderedDict(function(x)), return_shape=True)
    try:
        traced, outputs = ordered(argument)
    except (TypeError, ValueError, jax.core.InconclusiveDimensionOperation) as error:
        reason = str(error).partition("\n")[0]
        raise UnsupportedOnnxError(f"This model cannot take any batch size ({reason}).") from error
    graph = Graph(name, argument)
    try:
        values = _convert(graph, traced, [name])
    except NotImplementedError as error:
        reason = f"This model uses {error}, which ensmix cannot write in ONNX."
        raise UnsupportedOnnxError(reason) from error
    pairs = zip(outputs.items(), values, strict=True)
    model = graph.finish({key: (_as_graph_value(value), kind) for (key, kind), value in pairs})
    return model.SerializeToString()


def _convert(graph: Graph, traced: ClosedJaxpr, arguments: Sequence[Any]) -> list[Any]:
    jaxpr = traced.jaxpr
    known = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*traced.consts, *arguments], strict=True))

    def value_of(variable: Any) -> Any:
        is_literal = isinstance(variable, Literal)
        return np.asarray(variable.val, variable.aval.dtype) if is_literal else known[variable]

    for equation in jaxpr.eqns:
        results = _convert_equation(graph, equation, [*map(value_of, equation.invars)])
        known |= zip(equation.outvars, results, strict=True)
    return [*map(value_of, jaxpr.outvars)]


def _convert_equation(graph: Graph, equation: JaxprEqn, inputs: Sequence[Any]) -> Sequence[Any]:
    primitive, outputs = equation.primitive, [variable.aval for variable in equation.outvars]
    called = str(equation.params.get("name"))
    name = called if called.startswith("ensmix.") else primitive.name  # See `keep_whole`.
    if name in _CALLS:
        return _convert(graph, equation.params[_CALLS[primitive.name]], inputs)
    has_batch = any(
        is_symbolic_dim(size) for output in outputs for size in getattr(output, "shape", ())
    )
    if not has_batch and not any(isinstance(value, str) for value in inputs):
        # What depends on the weights alone, such as batch norm's gain, is worked out now.
        result = primitive.bind(*inputs, **equation.params)
        return result if primitive.multiple_results else [result]
    if name not in RULES:
        raise NotImplementedError(f"JAX's {primitive.name}")
    result = RULES[name](graph, equation, *map(_as_graph_value, inputs))
    return result if isinstance(result, list) else [result]


def _as_graph_value(value: Any) -> Any:
    return value if isinstance(value, str) else np.asarray(value)
