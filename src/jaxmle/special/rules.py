"""Derivative rules that special functions share. The derivatives themselves are autodiff's."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array


def _horner(coefficients: Sequence[float], x: Array) -> Array:
    total = jnp.full_like(x, coefficients[-1] if coefficients else 0)
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


def polynomial(coefficients: Sequence[float], x: Array) -> Array:
    """Constant term first. Its derivative is one more polynomial, where autodiff's is three."""
    slopes = [power * coefficient for power, coefficient in enumerate(coefficients)][1:]
    value = jax.custom_jvp(functools.partial(_horner, coefficients))
    value.defjvps(lambda tangent, _, x: polynomial(slopes, x) * tangent)
    return value(x)


@jax.custom_jvp
def reciprocal(x: Array) -> Array:
    """1 / x, whose derivatives need no further division."""
    return 1 / x


reciprocal.defjvps(lambda tangent, inverse, _: -inverse * (inverse * tangent))


def univariate(function: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """Differentiate an elementwise function once, however many parameters flow into it."""
    wrapped = jax.custom_jvp(jax.jit(function))

    @functools.cache
    def derivative() -> Callable[[Array], Array]:
        return univariate(lambda x: jax.jvp(function, (x,), (jnp.ones_like(x),))[1])

    wrapped.defjvps(lambda tangent, _, x: derivative()(x) * tangent)
    # A plain function pickles by name, so a model that uses it can be sent to a worker.
    return functools.wraps(function)(lambda x: wrapped(x))


def on_whole_arrays(function: Callable[..., Any]) -> Callable[..., Any]:
    """Under `vmap`, call an elementwise function once on the stacked arrays, not on each lane.

    Its arguments and results all have one shape.
    """
    whole = jax.custom_batching.custom_vmap(function)

    @whole.def_vmap
    def for_lanes(size: int, batched: list[bool], *arrays: Array) -> Any:
        if not any(batched):
            results = whole(*arrays)
            return results, jax.tree.map(lambda _: False, results)
        stacked = [
            each if has_axis else jnp.broadcast_to(each, (size, *each.shape))
            for each, has_axis in zip(arrays, batched, strict=True)
        ]
        results = whole(*stacked)
        return results, jax.tree.map(lambda _: True, results)

    return whole


def iterative(function: Callable[..., Array]) -> Callable[..., Array]:
    """Make an elementwise function, which contains a loop, differentiable in any mode.

    Reverse mode cannot pass a `while_loop`, so one forward pass finds the value and both
    derivatives. The function gets arguments of one shape.
    """

    values = jax.jit(function)

    @on_whole_arrays
    @jax.jit
    def expand(*arrays: Array) -> tuple[Array, list[Array], list[list[Array]]]:
        """The directions' axes come before the data's, so that the loop vectorises."""

        def along(inner: Callable[..., Any]) -> Callable[..., Any]:
            def slopes(*at: Array) -> Any:
                def one(direction: Array) -> Any:
                    return jax.jvp(inner, at, tuple(jnp.full_like(at[0], d) for d in direction))

                return jax.vmap(one, out_axes=(None, 0))(jnp.eye(len(at), dtype=at[0].dtype))

            return slopes

        (value, gradient), (_, hessian) = along(along(values))(*arrays)
        return value, list(gradient), [list(row) for row in hessian]

    def dot(slopes: Sequence[Array], tangents: Sequence[Array]) -> Array:
        return functools.reduce(jnp.add, map(jnp.multiply, slopes, tangents))

    zeroth = jax.custom_jvp(values)
    first = jax.custom_jvp(lambda *arrays: expand(*arrays)[:2])

    @zeroth.defjvp
    def _(primals: Sequence[Array], tangents: Sequence[Array]) -> tuple[Array, Array]:
        value, gradient = first(*primals)
        return value, dot(gradient, tangents)

    @first.defjvp
    def _(primals: Sequence[Array], tangents: Sequence[Array]) -> tuple[Any, Any]:
        value, gradient, hessian = expand(*primals)
        return (value, gradient), (dot(gradient, tangents), [dot(row, tangents) for row in hessian])

    return lambda *entries: zeroth(
        *jnp.broadcast_arrays(*(jnp.asarray(each, float) for each in entries))
    )
