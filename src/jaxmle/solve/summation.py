"""Sum a staged function of one row over all rows, in as few passes as its algebra allows.

Each output is written as a sum of terms: a factor that all rows share, times a product of values
that differ by row. Only the distinct products need summing. A product free of the parameters is
summed once per fit, which is how an exponential family reduces to sufficient statistics.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxmle.modeling.summaries import total
from jaxmle.solve.lanes import once
from jaxmle.solve.staging import Staged

Product = tuple[int, ...]
Terms = dict[Product, Any]

# Products that save less than this share of the passes are not worth their wider range.
_WORTHWHILE = 0.3
_MOST_TERMS = 32


def sum_over_rows(staged: Staged, columns: Any, weights: Array) -> Callable[[Any], Any]:
    """The weighted sum of the staged function's outputs, as a function of its parameters."""
    shared: list[int] = []

    def note(number: int) -> float:
        shared.append(number)
        return 1.0

    outline = _Expansion(staged, note, lambda _, a, b: a + b)
    products = sorted({product for output in staged.outputs for product in outline.terms(output)})
    centred = {
        product: shift for product in products if (shift := _power_of_shift(staged, product))
    }
    constant = [product for product in products if all(map(staged.is_feature, product))]
    varying = [product for product in products if product not in (*centred, *constant)]
    if len(varying) > (1 - _WORTHWHILE) * len(staged.outputs):
        return _sum_each_output(staged, columns, weights)

    factors = sorted({number for product in varying for number in product})
    fixed = [number for product in constant for number in product] + [
        shift[0] for shift in centred.values()
    ]
    features = jax.vmap(functools.partial(staged.prepare, factors + fixed))(columns)
    sums = {product: _sum_product(product, features, weights) for product in constant}
    moments = {
        feature: _centred_moments(features[feature], weights) for feature, *_ in centred.values()
    }
    shared += [shift[1] for shift in centred.values()]

    def summed(parameters: Any) -> Any:
        scalars = dict(zip(shared, once(staged.finish(shared, parameters, {})), strict=True))
        by_row = jax.vmap(
            lambda row: staged.finish(factors, parameters, row), axis_size=len(weights)
        )(features)
        values = dict(zip(factors, by_row, strict=True))
        found = {
            **sums,
            **{product: _sum_product(product, values, weights, True) for product in varying},
        }
        for product, (feature, offset, feature_sign, offset_sign) in centred.items():
            centre, count, first, second = moments[feature]
            gap, first = feature_sign * centre + offset_sign * scalars[offset], feature_sign * first
            found[product] = (
                first + count * gap
                if len(product) == 1
                else second + gap * (2 * first + count * gap)
            )
        expansion = _Expansion(
            staged, scalars.__getitem__, lambda test, a, b: jnp.where(test, b, a)
        )
        each = [expansion.terms(output).items() for output in staged.outputs]
        return staged.result(
            [sum(factor * found[product] for product, factor in terms) for terms in each]
        )

    return summed


def _sum_each_output(staged: Staged, columns: Any, weights: Array) -> Callable[[Any], Any]:
    features = jax.vmap(functools.partial(staged.prepare, staged.outputs))(columns)

    def summed(parameters: Any) -> Any:
        by_row = jax.vmap(lambda row: staged.finish(staged.outputs, parameters, row))(features)
        return staged.result([total(values * weights) for values in by_row])

    return summed


def _sum_product(
    product: Product, values: dict[int, Array], weights: Array, shares: bool = False
) -> Array:
    if not product:
        return total(weights)
    # The last factor is the costliest, and products that share it share this one evaluation.
    *rest, last = (values[number] for number in product)
    return total(math.prod(rest, start=once(last * weights) if shares else last * weights))


def _centred_moments(x: Array, weights: Array) -> tuple[Array, ...]:
    """Sums about the mean, from which those about any other point follow without cancellation."""
    count = total(weights)
    centre = total(x * weights) / count
    return centre, count, total((x - centre) * weights), total((x - centre) ** 2 * weights)


def _as_shift(staged: Staged, number: int) -> tuple[int, int, int, int] | None:
    """For a value such as x - mu: the feature, the shared offset, and the sign of each."""
    equation = staged.producers.get(number)
    if (
        equation is None
        or number not in staged.varying
        or equation.primitive.name not in ("add", "sub")
    ):
        return None
    (left, right), sign = equation.inputs, 1 if equation.primitive.name == "add" else -1
    if staged.is_feature(left) and right not in staged.from_data:
        return left, right, 1, sign
    if staged.is_feature(right) and left not in staged.from_data:
        return right, left, sign, 1
    return None


def _power_of_shift(staged: Staged, product: Product) -> tuple[int, int, int, int] | None:
    return _as_shift(staged, product[0]) if len(set(product)) == 1 and len(product) <= 2 else None


class _Expansion:
    """Writes values as `Terms`. `shared` evaluates a row-free value; `choose` is a select."""

    def __init__(
        self, staged: Staged, shared: Callable[[int], Any], choose: Callable[..., Any]
    ) -> None:
        self._staged, self._shared, self._choose = staged, shared, choose
        self._known: dict[int, Terms] = {}

    def terms(self, number: int) -> Terms:
        if number not in self._known:
            found = self._expand(number)
            self._known[number] = found if found and len(found) <= _MOST_TERMS else {(number,): 1.0}
        return self._known[number]

    def _expand(self, number: int) -> Terms | None:
        staged = self._staged
        if number not in staged.from_data:
            return {(): self._shared(number)}
        # A residual stays whole: its parts may be huge beside it.
        if staged.is_feature(number) or _as_shift(staged, number):
            return None
        primitive, params, inputs, _ = staged.producers[number]
        match primitive.name, inputs:
            case "add" | "add_any" | "sub" as name, (left, right):
                sign = -1 if name == "sub" else 1
                return _merge(self.terms(left), self.terms(right), lambda a, b: a + sign * b)
            case "neg", (operand,):
                return {product: -factor for product, factor in self.terms(operand).items()}
            case "mul", (left, right):
                return self._multiply(left, right)
            case "integer_pow", (operand,) if params["y"] in (1, 2):
                return self.terms(operand) if params["y"] == 1 else self._multiply(operand, operand)
            case "square", (operand,):
                return self._multiply(operand, operand)
            case "div", (left, right) if right not in staged.from_data:
                return {
                    product: factor / self._shared(right)
                    for product, factor in self.terms(left).items()
                }
            case "select_n", (test, left, right) if test not in staged.from_data:
                choose = functools.partial(self._choose, self._shared(test))
                return _merge(self.terms(left), self.terms(right), choose)
        return None

    def _multiply(self, left: int, right: int) -> Terms:
        """Only a shared factor is multiplied into a sum, which cannot add any cancellation."""
        first, second = self.terms(left), self.terms(right)
        if {left, right} <= self._staged.from_data:
            first = first if len(first) == 1 else {(left,): 1.0}
            second = second if len(second) == 1 else {(right,): 1.0}
        return {tuple(sorted(a + b)): first[a] * second[b] for a in first for b in second}


def _merge(first: Terms, second: Terms, combine: Callable[[Any, Any], Any]) -> Terms:
    return {
        product: combine(first.get(product, 0.0), second.get(product, 0.0))
        for product in {**first, **second}
    }
