"""Split a traced function into the part that depends on the data alone, and the rest.

The first part, log(x) for one, then runs once per fit and not once per step. If the rest is
linear in it, its means are sufficient statistics and the loop never touches the data again.
This happens after differentiation, so it serves users' models as it does the built-in ones.
"""

import itertools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import Literal, Primitive

from jaxmle.special import vectorized

_CALLS = ("jit", "closed_call", "custom_jvp_call", "custom_vjp_call")
_SUMS = ("add", "add_any", "sub", "neg", "copy")
_FASTER_ON_CPU = {"log": vectorized.log, "log1p": vectorized.log1p}


class _Equation(NamedTuple):
    primitive: Primitive
    params: dict[str, Any]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


class _Graph:
    """A jaxpr with its calls inlined and repeats merged. Values are numbered."""

    def __init__(self) -> None:
        self.equations: list[_Equation] = []
        self.constants: dict[int, Any] = {}
        self.numbers = itertools.count()
        self._seen: dict[Hashable, tuple[int, ...]] = {}

    def inline(self, closed: Any, inputs: Sequence[int]) -> list[int]:
        jaxpr = closed.jaxpr
        numbers = dict(zip(jaxpr.invars, inputs, strict=True))
        for variable, value in zip(jaxpr.constvars, closed.consts, strict=True):
            numbers[variable] = self._constant(id(value), value, variable.aval)

        def read(variable: Any) -> int:
            if isinstance(variable, Literal):
                key = (np.asarray(variable.val).tobytes(), str(variable.aval))
                return self._constant(key, variable.val, variable.aval)
            return numbers[variable]

        for equation in jaxpr.eqns:
            operands, params = tuple(map(read, equation.invars)), equation.params
            if equation.primitive.name in _CALLS:
                outputs = self.inline(params.get("jaxpr", params.get("call_jaxpr")), operands)
            else:
                key = (equation.primitive, tuple(params.items()), operands)
                if key not in self._seen:
                    self._seen[key] = tuple(next(self.numbers) for _ in equation.outvars)
                    self.equations.append(
                        _Equation(equation.primitive, params, operands, self._seen[key])
                    )
                outputs = list(self._seen[key])
            numbers.update(zip(equation.outvars, outputs, strict=True))
        return [read(variable) for variable in jaxpr.outvars]

    def _constant(self, key: Hashable, value: Any, aval: Any) -> int:
        (number,) = self._seen.setdefault(key, (next(self.numbers),))
        self.constants.setdefault(number, value)
        return number

    def needed_for(self, wanted: Iterable[int], known: Iterable[int]) -> list[_Equation]:
        given = set(known)
        missing, needed = set(wanted) - given, []
        for equation in reversed(self.equations):
            if missing.intersection(equation.outputs):
                needed.append(equation)
                missing.update(set(equation.inputs) - given)
        return needed[::-1]

    def run(self, wanted: Sequence[int], known: dict[int, Any], on_cpu: bool) -> list[Array]:
        values = {**self.constants, **known}
        for primitive, params, inputs, outputs in self.needed_for(wanted, known):
            operands = [values[number] for number in inputs]
            faster = _FASTER_ON_CPU.get(primitive.name) if on_cpu else None
            if faster and jnp.result_type(*operands) == jnp.float64:
                result = faster(*operands)
            else:
                result = primitive.bind(*operands, **params)
            values.update(
                zip(outputs, result if primitive.multiple_results else [result], strict=True)
            )
        return [jnp.asarray(values[number]) for number in wanted]


class Staged(NamedTuple):
    """`function(parameters, data)` equals `finish(parameters, prepare(data))`."""

    prepare: Callable[[Any], list[Array]]
    finish: Callable[[Any, list[Array]], Any]
    is_linear: bool


def stage(function: Callable[[Any, Any], Any], parameters: Any, data: Any, on_cpu: bool) -> Staged:
    """Split `function`, given examples of its two arguments. The parts are not for `grad`."""
    closed, shapes = jax.make_jaxpr(function, return_shape=True)(parameters, data)
    graph = _Graph()
    parameter_numbers = [next(graph.numbers) for _ in jax.tree.leaves(parameters)]
    data_numbers = [next(graph.numbers) for _ in jax.tree.leaves(data)]
    outputs = graph.inline(closed, parameter_numbers + data_numbers)

    varying = set(parameter_numbers)
    degrees = dict.fromkeys(data_numbers, 1)  # in the prepared values; absent means 0
    crossing = list(outputs)
    for equation in graph.needed_for(outputs, ()):
        found = [degrees.get(number, 0) for number in equation.inputs]
        degree = min(max(found, default=0), 1)
        if varying.intersection(equation.inputs):
            varying.update(equation.outputs)
            crossing.extend(equation.inputs)
            degree = _degree(equation.primitive.name, found)
        degrees.update(dict.fromkeys(equation.outputs, degree))
    prepared = sorted({number for number in crossing if degrees.get(number)} - varying)

    def prepare(data: Any) -> list[Array]:
        return graph.run(
            prepared, dict(zip(data_numbers, jax.tree.leaves(data), strict=True)), on_cpu
        )

    def finish(parameters: Any, features: list[Array]) -> Any:
        values = [*jax.tree.leaves(parameters), *features]
        known = dict(zip(parameter_numbers + prepared, values, strict=True))
        return jax.tree.unflatten(jax.tree.structure(shapes), graph.run(outputs, known, on_cpu))

    return Staged(prepare, finish, all(degrees.get(number, 0) <= 1 for number in outputs))


def _degree(primitive: str, degrees: list[int]) -> int:
    """0 for a result free of the data, 1 for a linear one, and more for any other."""
    if primitive in _SUMS or (primitive == "select_n" and degrees[0] == 0):
        return max(degrees)
    if primitive == "mul" or (primitive == "div" and degrees[1] == 0):
        return sum(degrees)
    return 2 * any(degrees)
