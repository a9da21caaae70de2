"""Split a traced function into the part that depends on the data alone, and the rest.

The first part, log(x) for one, then runs once per fit and not once per step. This happens
after differentiation, so it serves users' models as it does the built-in ones.
"""

import functools
import itertools
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import Literal, Primitive

from jaxmle.solve.lanes import once
from jaxmle.solve.substitutes import GAMMA_ORDERS, LOGARITHMS, gamma_substitute

_CALLS = ("jit", "closed_call", "custom_jvp_call", "custom_vjp_call")


class Equation(NamedTuple):
    primitive: Primitive
    params: dict[str, Any]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


class Staged:
    """`function(parameters, data)` as a list of equations, with calls inlined and repeats merged.

    Values are known by number. What it computes must not be differentiated again.

    Attributes:
        outputs: The leaves of the function's result.
        varying: The values that depend on the parameters.
        from_data: The values that depend on the data.
        producers: The equation that gives each value.
    """

    def __init__(
        self,
        function: Callable[[Any, Any], Any],
        parameters: Any,
        data: Any,
        on_cpu: bool,
        by_row: Sequence[bool] = (),
    ) -> None:
        """`by_row` marks the leaves of `parameters` that differ from row to row, as data do."""
        self._on_cpu = on_cpu
        self._numbers = itertools.count()
        self._equations: list[Equation] = []
        self._constants: dict[int, Any] = {}
        self._costly: set[int] = set()  # results of special functions
        self._seen: dict[Hashable, tuple[int, ...]] = {}
        self._parameters = [next(self._numbers) for _ in jax.tree.leaves(parameters)]
        self._data = [next(self._numbers) for _ in jax.tree.leaves(data)]
        closed, shapes = jax.make_jaxpr(function, return_shape=True)(parameters, data)
        self._structure = jax.tree.structure(shapes)
        self.outputs = self._inline(closed, self._parameters + self._data)

        self.varying, self.from_data = set(self._parameters), set(self._data)
        self.from_data.update(itertools.compress(self._parameters, by_row))
        self.producers: dict[int, Equation] = {}
        for equation in self._equations:
            self.producers.update(dict.fromkeys(equation.outputs, equation))
            for dependents in (self.varying, self.from_data):
                if dependents.intersection(equation.inputs):
                    dependents.update(equation.outputs)

    def is_feature(self, number: int) -> bool:
        """Whether a value depends on the data and not on the parameters."""
        return number in self.from_data and number not in self.varying

    def prepare(self, wanted: Sequence[int], data: Any) -> dict[int, Array]:
        """The features from which `finish` can compute the wanted values."""
        consumers = [each for each in self._needed(wanted, ()) if each.outputs[0] in self.varying]
        used = itertools.chain(wanted, *(equation.inputs for equation in consumers))
        features = sorted(set(filter(self.is_feature, used)))
        known = dict(zip(self._data, jax.tree.leaves(data), strict=True))
        return dict(zip(features, self._run(features, known), strict=True))

    def finish(
        self, wanted: Sequence[int], parameters: Any, features: Mapping[int, Array]
    ) -> list[Array]:
        known = dict(zip(self._parameters, jax.tree.leaves(parameters), strict=True))
        return self._run(wanted, {**known, **features})

    def result(self, leaves: Sequence[Any]) -> Any:
        """Values of `outputs`, arranged as the function returned them."""
        return jax.tree.unflatten(self._structure, leaves)

    def _inline(self, closed: Any, inputs: Sequence[int], outermost: bool = True) -> list[int]:
        jaxpr = closed.jaxpr
        numbers = dict(zip(jaxpr.invars, inputs, strict=True))
        for variable, value in zip(jaxpr.constvars, closed.consts, strict=True):
            numbers[variable] = self._constant(id(value), value)

        def read(variable: Any) -> int:
            if isinstance(variable, Literal):
                value = np.asarray(variable.val, getattr(variable.aval, "dtype", None))
                return self._constant((value.tobytes(), value.dtype, value.shape), value)
            return numbers[variable]

        for equation in jaxpr.eqns:
            operands, params = tuple(map(read, equation.invars)), equation.params
            if equation.primitive.name in _CALLS:
                special = outermost and equation.primitive.name == "custom_jvp_call"
                body = params.get("jaxpr", params.get("call_jaxpr"))
                outputs = self._inline(body, operands, outermost and not special)
                self._costly.update(outputs if special else ())
            else:
                key = (equation.primitive, tuple(params.items()), operands)
                if key not in self._seen:
                    self._seen[key] = tuple(next(self._numbers) for _ in equation.outvars)
                    self._equations.append(
                        Equation(equation.primitive, params, operands, self._seen[key])
                    )
                outputs = list(self._seen[key])
            numbers.update(zip(equation.outvars, outputs, strict=True))
        return [read(variable) for variable in jaxpr.outvars]

    def _constant(self, key: Hashable, value: Any) -> int:
        (number,) = self._seen.setdefault(key, (next(self._numbers),))
        self._constants.setdefault(number, value)
        return number

    def _needed(self, wanted: Iterable[int], known: Iterable[int]) -> list[Equation]:
        given = set(known)
        missing, needed = set(wanted) - given, []
        for equation in reversed(self._equations):
            if missing.intersection(equation.outputs):
                needed.append(equation)
                missing.update(number for number in equation.inputs if number not in given)
        return needed[::-1]

    def _run(self, wanted: Sequence[int], known: dict[int, Any]) -> list[Array]:
        values = {**self._constants, **known}
        for primitive, params, inputs, outputs in self._needed(wanted, known):
            operands = [values[number] for number in inputs]
            if faster := self._faster_form(primitive.name, inputs, operands):
                result = once(faster(*operands))
            else:
                result = primitive.bind(*operands, **params)
                result = once(result) if outputs[0] in self._costly else result
            values.update(
                zip(outputs, result if primitive.multiple_results else [result], strict=True)
            )
        return [jnp.asarray(values[number]) for number in wanted]

    def _faster_form(self, name: str, inputs: Sequence[int], operands: Sequence[Any]) -> Any:
        if not self._on_cpu or (name not in LOGARITHMS and name not in GAMMA_ORDERS):
            return None
        if any(jnp.result_type(operand) != jnp.float64 for operand in operands):
            return None
        if name in GAMMA_ORDERS:
            return gamma_substitute(name, _with_cpu_logarithms)
        # XLA has exact shortcuts for a constant exponent.
        constant = inputs[-1] not in self.from_data and inputs[-1] not in self.varying
        return None if constant or self.from_data.isdisjoint(inputs) else LOGARITHMS[name]


def with_fast_logarithms(function: Callable[[Any], Any], data: Any, on_cpu: bool) -> Any:
    """`function(data)`, with the logarithms of a staged function, so that XLA can share them."""
    staged = Staged(lambda _, data: function(data), (), data, on_cpu)
    return staged.result(staged.finish(staged.outputs, (), staged.prepare(staged.outputs, data)))


_with_cpu_logarithms = functools.partial(with_fast_logarithms, on_cpu=True)
