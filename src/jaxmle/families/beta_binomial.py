"""Beta-binomial: binomial, with a `trials` column, where p is drawn from Beta(a, b) each time."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxmle.families.binomial import SUCCESSES, Binomial
from jaxmle.modeling.constraints import (
    positive,
)
from jaxmle.modeling.distribution import clamp_tails
from jaxmle.modeling.facts import Values
from jaxmle.modeling.models import model
from jaxmle.modeling.summaries import (
    average,
    total,
)
from jaxmle.special.elementary import (
    softplus,
)
from jaxmle.special.gamma import (
    log_gamma_ratio,
)
from jaxmle.special.incomplete import both_tails
from jaxmle.special.rules import iterative


@model(a=positive, b=positive)
def BetaBinomial(x: Array, log_a: Array, log_b: Array, trials: Array) -> Array:
    # The binomial limit, and corrections that vanish on the way to it.
    a, b = jnp.exp(log_a), jnp.exp(log_b)
    correction = (
        log_gamma_ratio(a, x) + log_gamma_ratio(b, trials - x) - log_gamma_ratio(a + b, trials)
    )
    return Binomial.log_density(x, log_a - log_b, trials) + correction


@iterative
def _log_mass_up_to(last: Array, a: Array, b: Array, trials: Array) -> Array:
    """The sum of the masses, over the mass at 0. There is no shorter formula."""

    def add(state: tuple[Array, ...]) -> tuple[Array, ...]:
        count, term, so_far = state
        term += jnp.log((trials - count) * (a + count) / ((count + 1) * (b + (trials - count - 1))))
        return count + 1, term, jnp.where(count < last, so_far + softplus(term - so_far), so_far)

    first: tuple[Array, ...] = (jnp.zeros((), a.dtype), jnp.zeros_like(a), jnp.zeros_like(a))
    return lax.while_loop(lambda state: (state[0] < last).any(), add, first)[2]


def _tails(x: Array, log_a: Array, log_b: Array, trials: Array) -> tuple[Array, Array]:
    def up_to(last: Array, log_a: Array, log_b: Array) -> Array:
        first = BetaBinomial.log_density(0 * last, log_a, log_b, trials)
        return first + _log_mass_up_to(last, jnp.exp(log_a), jnp.exp(log_b), trials)

    above = x >= trials
    x = jnp.where(above, 0.0, x)
    lower, upper = up_to(x, log_a, log_b), up_to(trials - x - 1, log_b, log_a)
    return clamp_tails(*both_tails(jnp.minimum(lower, upper), lower < upper), False, above)


def _sample(key: Array, count: tuple[int, ...], log_a: Array, log_b: Array, trials: Array) -> Array:
    first, second = jax.random.split(key)
    p = jax.random.beta(first, jnp.exp(log_a), jnp.exp(log_b), count)
    return jax.random.binomial(second, trials, p, count)


_MULTIPLES = (1.0, 0.03, 30.0)


def _start(x: Array, weights: Array, attempt: Array, trials: Array) -> Values:
    """Moments, through the correlation 1 / (a + b + 1) between trials."""
    p = (total(weights * x) + 0.25) / (total(weights * trials) + 0.5)
    excess = average((x - trials * p) ** 2 / (p * (1 - p)) - trials, weights)
    correlation = jnp.nan_to_num(excess / average(trials * (trials - 1), weights), nan=0.5)
    size = jnp.array(_MULTIPLES)[attempt] * (
        1 / jnp.clip(correlation, 0.1 / (1 + trials.max()), 0.9) - 1
    )
    return {"a": p * size, "b": (1 - p) * size}


BetaBinomial = BetaBinomial.using(
    support=SUCCESSES, tails=_tails, sample=_sample, start=_start, attempts=len(_MULTIPLES)
)
