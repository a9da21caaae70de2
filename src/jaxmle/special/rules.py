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


def iterative(function: Callable[[Array], Array]) -> Callable[..., Array]:
    """Make a scalar function of a short vector, which contains a loop, differentiable in any mode.

    Reverse mode cannot pass a `while_loop`, so one forward pass finds the value and both
    derivatives. The result takes the vector's entries as arguments, and broadcasts them.
    """

    def value_and_gradient(x: Array) -> tuple[Array, tuple[Array, Array]]:
        gradient, value = jax.jacfwd(lambda x: (function(x),) * 2, has_aux=True)(x)
        return gradient, (value, gradient)

    expand = jax.jit(jax.jacfwd(value_and_gradient, has_aux=True))
    zeroth = jax.custom_jvp(jax.jit(function))
    first = jax.custom_jvp(lambda x: expand(x)[1])

    @zeroth.defjvp
    def _(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
        value, gradient = first(*primals)
        return value, (gradient * tangents[0]).sum()

    @first.defjvp
    def _(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Any, Any]:
        hessian, (value, gradient) = expand(*primals)
        return (value, gradient), ((gradient * tangents[0]).sum(), (hessian * tangents[0]).sum(1))

    return jnp.vectorize(lambda *entries: zeroth(jnp.stack(entries)))
