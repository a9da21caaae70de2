"""Bernoulli: P(X = 1) = p and P(X = 0) = 1 - p."""

import jax
import jax.numpy as jnp
from jax import Array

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


def log_trials(successes: Array, failures: Array, logit_p: Array) -> Array:
    """successes log(p) + failures log(1 - p), with one logarithm and no cancellation."""
    likely = logit_p > 0
    rare = jnp.where(likely, -logit_p, logit_p)
    return (
        successes * jnp.where(likely, 0.0, rare)
        + failures * jnp.where(likely, rare, 0.0)
        - (successes + failures) * softplus(rare)
    )


@model(p=unit_interval)
def Bernoulli(x: Array, logit_p: Array) -> Array:
    return log_trials(x, 1 - x, logit_p)


Bernoulli = Bernoulli.using(
    support=Support("0 or 1", low=0, high=1, closed=True, discrete=True),
    tails=lambda x, logit_p: (-softplus(logit_p), -softplus(-logit_p)),
    sample=lambda key, count, logit_p: jax.random.bernoulli(key, jax.nn.sigmoid(logit_p), count),
    # Fisher's discriminant, which is the logistic fit if the covariates are normal.
    rough_link={"p": lambda x, unexplained: x / jnp.maximum(unexplained(x), 0.03)},
    closed_form=lambda x, weights: {"p": average(x, weights)},
)
