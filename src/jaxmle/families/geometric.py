"""Geometric: P(X = x) = (1 - p)^(x - 1) p. It counts trials up to the first success, from 1."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxmle.families.bernoulli import log_trials
from jaxmle.modeling.constraints import (
    unit_interval,
)
from jaxmle.modeling.models import model
from jaxmle.modeling.summaries import (
    average,
)
from jaxmle.modeling.support import Support
from jaxmle.special.elementary import (
    softplus,
)


@model(p=unit_interval)
def Geometric(x: Array, logit_p: Array) -> Array:
    return log_trials(jnp.ones(()), x - 1, logit_p)


def _sample(key: Array, count: tuple[int, ...], logit_p: Array) -> Array:
    return 1 + jnp.floor(jax.random.exponential(key, count) / softplus(logit_p))


Geometric = Geometric.using(
    support=Support(
        "whole numbers, 1 or more",
        low=1,
        closed=True,
        discrete=True,
        remedy="Geometric counts trials, as scipy does. If you count failures, as R does, add 1.",
    ),
    logsf=lambda x, logit_p: -x * softplus(logit_p),
    sample=_sample,
    closed_form=lambda x, weights: {"p": 1 / average(x, weights)},
    note="x counts trials up to the first success, as in scipy; R counts failures.",
)
