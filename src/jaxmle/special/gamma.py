"""The log-gamma function and its ratios, in plain arithmetic that vectorises.

Each raises its argument by 8 through the recurrence and then uses Stirling's series.
"""

import jax
import jax.numpy as jnp
from jax import Array

from jaxmle.special.elementary import LOG_ROOT_TWO_PI, log1p_ratio_minus_one
from jaxmle.special.rules import polynomial, reciprocal, univariate

_SHIFT = 8
# Bernoulli numbers B(2k) / (2k (2k - 1)). The next term is 1e-16 at z = 8.
_STIRLING = (
    1 / 12,
    -1 / 360,
    1 / 1260,
    -1 / 1680,
    1 / 1188,
    -691 / 360360,
    1 / 156,
    -3617 / 122400,
)


@univariate
def _stirling_series(z: Array) -> Array:
    inverse = reciprocal(z)
    return inverse * polynomial(_STIRLING, inverse * inverse)


def _raise(z: Array) -> tuple[Array, Array]:
    """Return w >= 8 and log(gamma(w) / gamma(z))."""
    small = z < _SHIFT
    low = jnp.where(small, z, 1.0)
    paired = low * (low + 7)  # (z + i)(z + 7 - i) is this plus a constant
    product = paired * (paired + 6) * (paired + 10) * (paired + 12)
    return jnp.where(small, z + _SHIFT, z), jnp.log(jnp.where(small, product, 1.0))


def _stirling(z: Array) -> Array:
    return (z - 0.5) * jnp.log(z) - z + LOG_ROOT_TWO_PI


@univariate
def log_gamma(z: Array) -> Array:
    """log(gamma(z)) for z > 0."""
    raised, correction = _raise(z)
    value = _stirling(raised) + _stirling_series(raised) - correction
    # Exactly 0 at its roots, or a certain count would have a probability above 1.
    value -= jax.lax.stop_gradient(jnp.where((z == 1) | (z == 2), value, 0.0))
    return jnp.where(z < 0, jnp.nan, value)


@univariate
def stirling_remainder(z: Array) -> Array:
    """log(gamma(z)) less Stirling's approximation. It tends to 1 / (12 z)."""
    small = z < _SHIFT
    low = jnp.where(small, z, 1.0)
    return jnp.where(
        small, log_gamma(low) - _stirling(low), _stirling_series(jnp.where(small, _SHIFT, z))
    )


@jax.jit
def log_gamma_ratio(z: Array, step: Array) -> Array:
    """log(gamma(z + step) / (gamma(z) z**step)) for z > 0 and step >= 0.

    It tends to 0 as z grows, and keeps its relative accuracy on the way.
    """
    excess = step * (1 / z)  # the product of (1 + step / (z + i)), less 1
    for index in range(1, _SHIFT):
        excess = excess + step * (1 / (z + index)) * (1 + excess)
    raised = z + _SHIFT
    ratio = step * (1 / raised)
    return (
        step * (log1p_ratio_minus_one(ratio) + jnp.log1p(_SHIFT / z))
        + (step - 0.5) * jnp.log1p(ratio)
        + (_stirling_series(raised + step) - _stirling_series(raised))
        - jnp.log1p(excess)
    )


@jax.jit
def log_beta(a: Array, b: Array) -> Array:
    """log(beta(a, b)), however unequal the arguments."""
    return (
        LOG_ROOT_TWO_PI
        - (a - 0.5) * jnp.log1p(b / a)
        - (b - 0.5) * jnp.log1p(a / b)
        - 0.5 * jnp.log(a + b)
        + (stirling_remainder(a) + stirling_remainder(b) - stirling_remainder(a + b))
    )


def log_choose(total: Array, chosen: Array) -> Array:
    """The log of the binomial coefficient."""
    return -jnp.log1p(total) - log_beta(chosen + 1, total - chosen + 1)
