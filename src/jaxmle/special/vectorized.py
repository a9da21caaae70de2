"""Float64 logarithms and powers in plain arithmetic. XLA's call C, one element at a time."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxmle.special.rules import polynomial

_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_ATANH_SERIES = [2 / (2 * k + 3) for k in range(10)]
# log(2) in two parts, so that its product with an exponent is exact.
_LOG_TWO_HIGH = 726817 / 2**20
_LOG_TWO_LOW = 4.7493250390316726e-07


def _log_with(x: Array, correction: Array | float) -> Array:
    bits = lax.bitcast_convert_type(x, jnp.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> 52
    excess = lax.bitcast_convert_type(bits - (exponent << 52), jnp.float64) - 1
    # log(1 + f) = 2 atanh(s) = f - s (f - tail), with s = f / (2 + f) within 0.172 of zero.
    ratio = excess / (2 + excess)
    square = ratio * ratio
    tail = square * polynomial(_ATANH_SERIES, square)
    power = exponent.astype(jnp.float64)
    small = power * _LOG_TWO_LOW + correction - ratio * (excess - tail)
    result = power * _LOG_TWO_HIGH + (excess + small)
    special = jnp.where(x == 0, -jnp.inf, jnp.where(x > 0, jnp.inf, jnp.nan))
    return jnp.where((x > 0) & (x < jnp.inf), result, special)


@jax.jit
def log(x: Array) -> Array:
    """log(x), to one unit in the last place."""
    return _log_with(x, 0.0)


@jax.jit
def log1p(x: Array) -> Array:
    """log(1 + x), to one unit in the last place."""
    # The clip stops XLA from simplifying (1 + x) - 1 to x, which would lose the rounding error.
    rounded = 1 + x
    return _log_with(rounded, (x - (jnp.maximum(rounded, 0.0) - 1)) / rounded)


@jax.jit
def power(x: Array, y: Array) -> Array:
    """x ** y, to within |y log(x)| units in the last place."""
    magnitude = jnp.exp(y * lax.optimization_barrier(log(jnp.abs(x))))
    sign = jnp.where(y == jnp.floor(y), jnp.where(y / 2 == jnp.floor(y / 2), 1.0, -1.0), jnp.nan)
    return jnp.where((y == 0) | (x == 1), 1.0, jnp.where(x < 0, sign * magnitude, magnitude))
