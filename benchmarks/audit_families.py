"""Each family as scipy has it, for the audit: a density in unconstrained numbers, and a sampler.

Nothing here calls jaxmle. Search coordinates are for data standardised by `standardize`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special, stats

TRIALS = 20
exp, expit = np.exp, special.expit


class Family(NamedTuple):
    """`arguments(*point)` gives the distribution's arguments in scipy's order.

    `draw(generator)` gives a point with wide-ranging values. `kind` names the support. `held` are
    the keywords that make scipy's `fit` estimate the same parameters.
    """

    distribution: object
    arguments: Callable
    ranges: list
    kind: str
    held: dict | None = None


def _location_scale(distribution):
    return Family(distribution, lambda m, s: (m, exp(s)), [(-3, 3), (-1, 1)], "real", {})


def _shape_scale(distribution, shapes):
    arguments = lambda k, s: (exp(k), 0, exp(s))  # noqa: E731
    return Family(distribution, arguments, [shapes, (-1, 1)], "positive", {"floc": 0})


def _scale(distribution):
    return Family(distribution, lambda s: (0, exp(s)), [(-1, 1)], "positive", {"floc": 0})


class _InflatedPoisson:
    @staticmethod
    def logpmf(x, rate, zero):
        return np.logaddexp(
            np.log(zero * (x == 0)), np.log1p(-zero) + stats.poisson.logpmf(x, rate)
        )

    @staticmethod
    def rvs(rate, zero, size, random_state):
        return random_state.poisson(rate, size) * (random_state.random(size) > zero)


class _Categorical:
    @staticmethod
    def logpmf(x, *logs):
        return sum((x == code) * log for code, log in enumerate(logs))

    @staticmethod
    def rvs(*logs, size, random_state):
        return random_state.choice(len(logs), size, p=exp(logs))


class _Dirichlet:
    @staticmethod
    def logpmf(x, *alpha):
        terms = [
            (a - 1) * np.log(column) - special.gammaln(a)
            for a, column in zip(alpha, x.T, strict=True)
        ]
        return special.gammaln(sum(alpha)) + sum(terms)

    @staticmethod
    def rvs(*alpha, size, random_state):
        return random_state.dirichlet(alpha, size)


class _BivariateNormal:
    """As the first entry's density, times the second's given the first."""

    @staticmethod
    def logpmf(x, mean, deviation, intercept, slope, residual):
        first, second = x.T
        given = stats.norm._logpdf((second - intercept - slope * first) / residual)
        return stats.norm._logpdf((first - mean) / deviation) + given - np.log(deviation * residual)

    @staticmethod
    def rvs(mean, deviation, intercept, slope, residual, size, random_state):
        first = random_state.normal(mean, deviation, size)
        return np.column_stack([first, random_state.normal(intercept + slope * first, residual)])


FAMILIES = {
    "normal": _location_scale(stats.norm),
    "normal_variance": _location_scale(stats.norm),
    "student_t": Family(
        stats.t, lambda d, m, s: (exp(d), m, exp(s)), [(-0.3, 4), (-3, 3), (-1, 1)], "real", {}
    ),
    "cauchy": _location_scale(stats.cauchy),
    "laplace": _location_scale(stats.laplace),
    "logistic": _location_scale(stats.logistic),
    "gumbel": _location_scale(stats.gumbel_r),
    "gev": Family(
        stats.genextreme, lambda k, m, s: (-k, m, exp(s)), [(-0.6, 1), (-3, 3), (-1, 1)], "real", {}
    ),
    "skew_normal": Family(
        stats.skewnorm,
        lambda a, m, s: (np.sinh(a), m, exp(s)),
        [(-3, 3), (-3, 3), (-1, 1)],
        "real",
        {},
    ),
    "exponential": _scale(stats.expon),
    "gamma": _shape_scale(stats.gamma, (-3, 8)),
    "gamma_mean": _shape_scale(stats.gamma, (-3, 8)),
    "lognormal": _shape_scale(stats.lognorm, (-4, 1.5)),
    "weibull": _shape_scale(stats.weibull_min, (-1.5, 4)),
    "weibull3": Family(
        stats.weibull_min,
        lambda k, m, s: (exp(k), m, exp(s)),
        [(0, 2), (-3, 3), (-1, 1)],
        "real",
        {},
    ),
    "log_logistic": _shape_scale(stats.fisk, (-1, 3)),
    "inverse_gaussian": _shape_scale(stats.invgauss, (-6, 3)),
    "inverse_gamma": _shape_scale(stats.invgamma, (-1, 6)),
    "rayleigh": _scale(stats.rayleigh),
    "pareto": _shape_scale(stats.pareto, (-1, 3)),
    "gpd": Family(
        stats.genpareto,
        lambda k, s: (k, 0, exp(s)),
        [(-0.6, 1.5), (-1, 1)],
        "positive",
        {"floc": 0},
    ),
    "uniform": _location_scale(stats.uniform),
    "beta": Family(
        stats.beta,
        lambda a, b: (exp(a), exp(b)),
        [(-1, 6), (-1, 6)],
        "unit",
        {"floc": 0, "fscale": 1},
    ),
    "von_mises": Family(
        stats.vonmises, lambda k, m: (exp(k), m), [(-2, 6), (-3, 3)], "angle", {"fscale": 1}
    ),
    "bernoulli": Family(stats.bernoulli, lambda p: (expit(p),), [(-4, 4)], "binary"),
    "binomial": Family(stats.binom, lambda p: (TRIALS, expit(p)), [(-5, 5)], "trials"),
    "beta_binomial": Family(
        stats.betabinom, lambda a, b: (TRIALS, exp(a), exp(b)), [(-2, 5), (-2, 5)], "trials"
    ),
    "poisson": Family(stats.poisson, lambda m: (exp(m),), [(-3, 10)], "count"),
    "geometric": Family(stats.geom, lambda p: (expit(p),), [(-8, 3)], "trials_to_success"),
    "negative_binomial": Family(
        stats.nbinom, lambda m, r: (exp(r), expit(r - m)), [(-2, 8), (-3, 5)], "count"
    ),
    "zero_inflated_poisson": Family(
        _InflatedPoisson, lambda m, z: (exp(m), expit(z)), [(-1.5, 4), (-4, 2)], "count"
    ),
    "categorical": Family(
        _Categorical, lambda a, b: special.log_softmax([0 * a, a, b], axis=0), [(-3, 3)] * 2, "code"
    ),
    "dirichlet": Family(_Dirichlet, lambda *logs: exp(logs), [(-1.5, 6)] * 3, "simplex"),
    "multivariate_normal": Family(
        _BivariateNormal,
        lambda m, s, a, b, r: (m, exp(s), a, b, exp(r)),
        [(-3, 3), (-1, 1), (-3, 3), (-2, 2), (-3, 1)],
        "plane",
    ),
}

_LIMITS = {
    "code": (0, 2),
    "binary": (0, 1),
    "trials": (0, TRIALS),
    "count": (0, np.inf),
    "trials_to_success": (1, np.inf),
}


def draw_dataset(name, generator):
    """A quarter each: clean, with outliers, rounded so that values tie, and from another family."""
    family, flavour = FAMILIES[name], generator.integers(4)
    size = int(exp(generator.uniform(np.log(5), np.log(1001))))
    kin = [other for other in FAMILIES.values() if family.kind in ("real", other.kind)]
    kin = [other for other in kin if other.kind not in ("code", "simplex", "plane")] or kin
    source = kin[generator.integers(len(kin))] if flavour == 3 else family
    point = [generator.uniform(*bounds) for bounds in source.ranges]
    x = source.distribution.rvs(*source.arguments(*point), size=size, random_state=generator) * 1.0
    if flavour == 1:
        wild = generator.choice(size, 1 + size // 50)
        factors = 10 ** generator.uniform(0.3, 2.5, len(wild))
        x[wild] = ((x[wild].T + (family.kind in _LIMITS)) * factors).T
    if family.kind in _LIMITS:
        return np.clip(np.round(x), *_LIMITS[family.kind])
    if flavour == 2:
        step = np.subtract(*np.percentile(x, [75, 25])) * generator.uniform(0.05, 0.5)
        x = np.ceil(x / step) * step
    if family.kind == "simplex":
        x = np.maximum(x, 1e-12) ** np.exp(generator.normal(0, 0.5 * (flavour in (1, 3)), x.shape))
        return x / x.sum(axis=1, keepdims=True)
    if family.kind == "plane":
        return x
    if family.kind in ("unit", "angle"):
        return np.clip(x, 1e-9, 1 - 1e-9) if family.kind == "unit" else x
    return x * 10 ** generator.uniform(-6, 6)


def standardize(name, x):
    """The data near 0 and 1 in size, and what that adds to the log-likelihood."""
    kind = FAMILIES[name].kind
    if kind == "real":
        x = x - np.median(x)
        scale = np.median(np.abs(x[x != 0])) if x.any() else 1.0
    else:
        scale = np.median(x) if kind == "positive" else 1.0
    return x / scale, len(x) * np.log(scale)
