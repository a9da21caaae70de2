"""Binomial: P(X = x) = choose(trials, x) p^x (1 - p)^(trials - x), with a `trials` column."""

import dataclasses

import jax
import jax.numpy as jnp
from jax import Array

from jaxmle.families.bernoulli import log_trials
from jaxmle.modeling.constraints import (
    unit_interval,
)
from jaxmle.modeling.distribution import clamp_tails
from jaxmle.modeling.models import model
from jaxmle.modeling.summaries import (
    total,
)
from jaxmle.modeling.support import COUNTS
from jaxmle.special.gamma import (
    log_choose,
)
from jaxmle.special.incomplete import log_incomplete_beta

SUCCESSES = dataclasses.replace(
    COUNTS,
    description="whole numbers from 0 to trials, itself a whole number",
    condition=lambda x, trials: (x <= trials) & (trials == jnp.floor(trials)),
)


@model(p=unit_interval)
def Binomial(x: Array, logit_p: Array, trials: Array) -> Array:
    return log_choose(trials, x) + log_trials(x, trials - x, logit_p)


def _tails(x: Array, logit_p: Array, trials: Array) -> tuple[Array, Array]:
    above = x >= trials
    x = jnp.where(above, 0.0, x)
    lower, upper = log_incomplete_beta(jnp.maximum(trials - x, 1), x + 1, -logit_p)
    return clamp_tails(lower, upper, False, above)


def _sample(key: Array, count: tuple[int, ...], logit_p: Array, trials: Array) -> Array:
    return jax.random.binomial(key, trials, jax.nn.sigmoid(logit_p), count)


Binomial = Binomial.using(
    support=SUCCESSES,
    tails=_tails,
    sample=_sample,
    closed_form=lambda x, weights, trials: {"p": total(weights * x) / total(weights * trials)},
)
