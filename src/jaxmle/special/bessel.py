"""The Bessel function behind the von Mises density."""

import math

import jax.numpy as jnp
from jax import Array
from jax.scipy.special import i0e

from jaxmle.special.elementary import LOG_ROOT_TWO_PI
from jaxmle.special.rules import polynomial, univariate

_POWER_SERIES = [0.0] + [1 / (4**k * math.factorial(k) ** 2) for k in range(1, 6)]
_ASYMPTOTIC_SERIES = [
    math.prod(range(1, 2 * k, 2)) ** 2 / (8**k * math.factorial(k)) for k in range(16)
]


@univariate
def log_scaled_bessel_i0(x: Array) -> Array:
    """log(I0(x)) - x for x >= 0. Series take over where the derivatives of `i0e` fail."""
    small, large = x < 0.1, x > 40
    low, high = jnp.where(small, x, 0.0), jnp.where(large, x, 40.0)
    near = jnp.log1p(polynomial(_POWER_SERIES, low * low)) - low
    far = jnp.log(polynomial(_ASYMPTOTIC_SERIES, 1 / high)) - 0.5 * jnp.log(high) - LOG_ROOT_TWO_PI
    middle = jnp.log(i0e(jnp.where(small | large, 1.0, x)))
    return jnp.where(small, near, jnp.where(large, far, middle))
