"""Weighted summaries of one dataset, for start rules and closed forms."""

import functools

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxmle.special.numerical import first_true

# From this length, faulting in the pages of a temporary costs more than filling it.
_LONG = 2**17
_FOLDS = 8


def total(values: Array) -> Array:
    """The sum over the last axis. On a CPU the matrix product is faster than `sum`."""
    if values.shape[-1] >= _LONG and values.shape[-1] % _FOLDS == 0:
        # XLA fuses this with whatever made the values, so their buffer is that much smaller.
        values = functools.reduce(jnp.add, jnp.split(values, _FOLDS, axis=-1))
    return values @ jnp.ones(values.shape[-1])


def average(values: Array, weights: Array) -> Array:
    """The weighted mean over the first axis."""
    return total(jnp.moveaxis(values, 0, -1) * weights) / total(weights)


def mean_and_variance(x: Array, weights: Array) -> tuple[Array, Array]:
    """The variance divides by n. The second pass also corrects the rounding of the first."""
    rough = average(x, weights)
    correction = average(x - rough, weights)
    return rough + correction, jnp.maximum(average((x - rough) ** 2, weights) - correction**2, 0)


def unless_known(known: Array, estimate: Array) -> Array:
    """A held value, or the estimate where that is NaN."""
    return jnp.where(jnp.isnan(known), estimate, known)


def weighted_quantile(x: Array, weights: Array, probability: Array) -> Array:
    """The least observation with that share of the weight at or below it. Elementwise."""
    target = probability * total(weights)
    return first_true(lambda cut: total((x <= cut[..., None]) * weights) >= target, target)


def median(x: Array, weights: Array) -> Array:
    """The middle observation, or the mean of the middle two."""
    low = weighted_quantile(x, weights, jnp.asarray(0.5))
    tied = 2 * total((x <= low) * weights) == total(weights)
    return jnp.where(tied, low / 2 + jnp.min(jnp.where(x > low, x, x.max())) / 2, low)


def robust_location_and_scale(x: Array, weights: Array) -> tuple[Array, Array]:
    """A rough Cauchy fit, which outliers of any size do not move. Sorting would cost far more."""

    def unsettled(state: tuple[Array, ...]) -> Array:
        steps, _, variance, previous = state
        return (variance < 0.5 * previous) & (steps < 60)

    def reweight(state: tuple[Array, ...]) -> tuple[Array, ...]:
        steps, centre, variance, _ = state
        residual = x - centre
        trust = weights / (variance + residual**2)
        shift = average(residual, trust)
        return steps + 1, centre + shift, average(residual**2, trust) - shift**2, variance

    first: tuple[Array, ...] = (
        jnp.asarray(0),
        *mean_and_variance(x, weights),
        jnp.asarray(jnp.inf),
    )
    _, centre, variance, _ = lax.while_loop(unsettled, reweight, first)
    return centre, jnp.sqrt(variance)


def is_constant(x: np.ndarray) -> np.ndarray:
    """Whether each row of a NaN-padded array holds one value throughout."""
    same = np.fmin.reduce(x, axis=1) == np.fmax.reduce(x, axis=1)
    return same.reshape(len(x), -1).all(axis=1)
