"""Logs of the regularised incomplete gamma and beta functions, differentiable in every argument.

A continued fraction gives the tail on the argument's own side of the bulk, so nothing
underflows. The other tail is its complement.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxmle.special.elementary import LOG_ROOT_TWO_PI, log1mexp, log1p_ratio_minus_one, softplus
from jaxmle.special.gamma import log_beta, stirling_remainder
from jaxmle.special.rules import iterative

# The count grows as the root of the shape, so this reaches shapes of about 1e9.
_MOST_TERMS = 200_000

Term = Callable[[Array], tuple[Array, Array, Array]]


def _continued_fraction(leading: Array, term: Term) -> Array:
    """leading + a1 / (b1 + a2 / (b2 + ...)) by Steed's method, or NaN if it does not converge.

    `term(m)` gives two factors of a_m, and b_m. The second factor vanishes at whole-number
    shapes, which ends the fraction but not its derivatives, so the stopping rule ignores that.
    """

    def unfinished(total: Array, bound: Array) -> Array:
        return bound > 0.01 * jnp.finfo(total.dtype).eps * jnp.abs(total)

    def advance(state: tuple[Array, ...]) -> tuple[Array, ...]:
        index, total, change, previous, bound = state
        running = unfinished(total, bound) | (index == 1)
        factor, vanishing, denominator = term(index)
        ratio = 1 / (denominator + factor * vanishing * previous)
        growth = factor * ratio * jnp.where(index == 1, 1.0, -previous)
        change = jnp.where(running, change * growth * vanishing, 0.0)
        bound = lax.stop_gradient(bound * jnp.abs(growth) * jnp.maximum(jnp.abs(vanishing), 1))
        total = jnp.where(running & (index >= _MOST_TERMS), jnp.nan, total + change)
        return index + 1, total, change, ratio, jnp.where(running, bound, 0.0)

    one = jnp.ones_like(leading)
    first = advance((jnp.ones((), one.dtype), leading, one, 0 * one, one))
    return lax.while_loop(lambda state: unfinished(state[1], state[4]).any(), advance, first)[1]


@iterative
def _gamma_near_tail(shape: Array, log_x: Array) -> Array:
    x = jnp.exp(log_x)
    lower = x < shape + 1

    def term(m: Array) -> tuple[Array, Array, Array]:
        """Perron's fraction for the lower tail, at shape + 1, and Legendre's for the upper."""
        return (
            jnp.where(lower, m * x, m),
            jnp.where(lower, 1.0, shape - m),
            jnp.where(lower, shape - x + 1 + m, x - shape + 1 + 2 * m),
        )

    fraction = _continued_fraction(term(jnp.zeros_like(x))[2], term)
    gap = (x - shape) / shape
    close = jnp.abs(gap) < 0.5
    deviance = jnp.where(
        close,
        (x - shape) * log1p_ratio_minus_one(jnp.where(close, gap, 0.0)),
        shape * (log_x - jnp.log(shape)) - (x - shape),
    )
    front = deviance + 0.5 * jnp.log(shape) - LOG_ROOT_TWO_PI - stirling_remainder(shape)
    return front + jnp.where(lower, jnp.log1p(x / fraction) - jnp.log(shape), -jnp.log(fraction))


@iterative
def _beta_lower_tail(a: Array, b: Array, logit: Array) -> Array:
    """DiDonato and Morris's fraction, which never forms 1 - x."""
    log_x, log_y = -softplus(-logit), -softplus(logit)
    x, y = jnp.exp(log_x), jnp.exp(log_y)
    gap = a * y - b * x + 1

    def term(m: Array) -> tuple[Array, Array, Array]:
        share = x / (a + (2 * m - 1))
        return (
            m * ((a + (m - 1)) * share) * ((a + b + (m - 1)) * share),
            b - m,
            m + m * (b - m) * share + (a + m) / (a + (2 * m + 1)) * (gap + m * (1 + y)),
        )

    fraction = _continued_fraction(a / (a + 1) * gap, term)
    return a * log_x + b * log_y - log_beta(a, b) - jnp.log(fraction)


def both_tails(near: Array, is_lower: Array) -> tuple[Array, Array]:
    """The lower and upper log probabilities, given one of them."""
    far = log1mexp(near)
    return jnp.where(is_lower, near, far), jnp.where(is_lower, far, near)


@jax.jit
def log_incomplete_gamma(shape: Array, log_x: Array) -> tuple[Array, Array]:
    """log P(shape, x) and log Q(shape, x), the lower and upper tails, from log(x)."""
    return both_tails(_gamma_near_tail(shape, log_x), jnp.exp(log_x) < shape + 1)


@jax.jit
def log_incomplete_beta(a: Array, b: Array, logit: Array) -> tuple[Array, Array]:
    """log I(x; a, b) and log(1 - I(x; a, b)), from logit = log(x / (1 - x))."""
    lower = logit < jnp.log((a + 1) / (b + 1))
    near = _beta_lower_tail(
        jnp.where(lower, a, b), jnp.where(lower, b, a), jnp.where(lower, logit, -logit)
    )
    return both_tails(near, lower)
