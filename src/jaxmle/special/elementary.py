"""Combinations of exp and log that cancel when written the obvious way."""

import math

import jax
import jax.numpy as jnp
from jax import Array

from jaxmle.special.rules import polynomial, reciprocal, univariate

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)

# Beyond this the closed forms lose under 4 digits in their second derivatives.
_SERIES_LIMIT = 0.03
_LOG1P_SERIES = [(-1) ** power / (power + 1) for power in range(13)]
_EXPM1_SERIES = [1 / math.factorial(power + 1) for power in range(10)]


def _split(t: Array) -> tuple[Array, Array, Array]:
    """Mask the input of each branch, since a NaN in the unused one would spoil the derivative."""
    near = jnp.abs(t) < _SERIES_LIMIT
    return near, jnp.where(near, t, 0.0), jnp.where(near, 1.0, t)


@jax.custom_jvp
def _log1p(t: Array) -> Array:
    return jnp.log1p(t)


_log1p.defjvps(lambda tangent, _, t: reciprocal(1 + t) * tangent)


@univariate
def log1p_ratio(t: Array) -> Array:
    """log(1 + t) / t, smooth through t = 0."""
    near, small, large = _split(t)
    return jnp.where(near, polynomial(_LOG1P_SERIES, small), _log1p(large) * reciprocal(large))


@univariate
def log1p_ratio_minus_one(t: Array) -> Array:
    """log(1 + t) / t - 1, with full relative accuracy near t = 0."""
    near, small, large = _split(t)
    series = small * polynomial(_LOG1P_SERIES[1:], small)
    return jnp.where(near, series, _log1p(large) * reciprocal(large) - 1)


@univariate
def expm1_ratio(t: Array) -> Array:
    """(exp(t) - 1) / t, smooth through t = 0."""
    near, small, large = _split(t)
    return jnp.where(near, polynomial(_EXPM1_SERIES, small), jnp.expm1(large) / large)


@univariate
def log1mexp(a: Array) -> Array:
    """log(1 - exp(a)) for a <= 0: the log of the complementary probability."""
    near = a > -math.log(2)
    return jnp.where(
        near,
        jnp.log(-jnp.expm1(jnp.where(near, a, -1.0))),
        jnp.log1p(-jnp.exp(jnp.where(near, -1.0, a))),
    )


@univariate
def log1mexp_exp(a: Array) -> Array:
    """log(1 - exp(-exp(a))), which is close to a even where exp(a) underflows."""
    small = a < 0
    near = a + jnp.log(expm1_ratio(-jnp.exp(jnp.where(small, a, 0.0))))
    return jnp.where(small, near, log1mexp(-jnp.exp(jnp.where(small | (a > 50), 50.0 * ~small, a))))


@univariate
def softplus(a: Array) -> Array:
    """log(1 + exp(a))."""
    positive = a > 0
    return jnp.where(positive, a, 0.0) + _log1p(jnp.exp(jnp.where(positive, -a, a)))
