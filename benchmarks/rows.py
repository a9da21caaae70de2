"""What a row of the speed benchmark is, and the rows for each family."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import peers
from scipy import stats
from textbook import TEXTBOOK, TRIALS

import jaxmle as mle
from jaxmle.families import FAMILIES

# The speed-up aimed for over a peer that iterates, and over a closed form.
ITERATES, CLOSED = 2, 1 / 1.5


class Peer(NamedTuple):
    name: str
    measure: Callable
    target: float | None = ITERATES


class Row(NamedTuple):
    """`ours` gives a `Fit`, or else values by name with a scale for comparing them."""

    job: str
    interface: str
    shape: str
    count: int
    ours: Callable
    peers: list[Peer]


def _r(call):
    name = "evd" if call.startswith("f") else "Rfast"
    return name, functools.partial(peers.in_r, call)


def _scipy(distribution, pick, **held):
    return "scipy", functools.partial(peers.loop, lambda x: pick(*distribution.fit(x, **held)))


_RANGES = {
    "df": (2, 15),
    "skew": (1, 4),
    "p": (0.2, 0.8),
    "zero": (0.1, 0.5),
    "low": (0.1, 1),
    "high": (2, 9),
    "shape": (0.7, 4),
    "loc": (0.5, 3),
    "size": (1, 5),
}
_TAILS = {"shape": (-0.2, 0.3)}
_OWN_RANGES = {"gev": _TAILS, "gpd": _TAILS, "weibull3": {"shape": (2, 4)}}
_VECTORS = {
    "categorical": {"p": [0.2, 0.3, 0.5]},
    "dirichlet": {"alpha": [1, 2, 5]},
    "multivariate_normal": {"mean": [0, 1], "cov": [[1, 0.5], [0.5, 2]]},
}
_NORMAL_R = "{m <- colnormal.mle(x); cbind(m[, 1], m[, 2]^%g)}"

# The fastest library fitters that we know of, each giving our parameters in our order.
_PEERS = {
    "normal": [_r(_NORMAL_R % 0.5)],
    "normal_variance": [_r(_NORMAL_R % 1)],
    "student_t": [_scipy(stats.t, lambda *found: found)],
    "cauchy": [_r("cauchy.mle(v)$param")],
    "laplace": [_r("collaplace.mle(x)")],
    "logistic": [_r("logistic.mle(v)$param")],
    "gumbel": [_r("gumbel.mle(v)$param")],
    "gev": [_r("fgev(v, std.err = FALSE)$estimate")],
    "skew_normal": [_scipy(stats.skewnorm, lambda skew, loc, scale: (loc, scale, skew))],
    "exponential": [_r("1 / colexpmle(x)")],
    "gamma": [_r("colgammamle(x)")],
    "gamma_mean": [_r("{m <- colgammamle(x); cbind(m[, 1] / m[, 2], m[, 1])}")],
    "weibull": [_r("colweibull.mle(x, parallel = ncol(x) > 1)")],
    "weibull3": [_scipy(stats.weibull_min, lambda shape, loc, scale: (shape, scale, loc))],
    "log_logistic": [_r("loglogistic.mle(v)$param[2:1]")],
    "inverse_gaussian": [_r("colinvgauss.mle(x)")],
    "inverse_gamma": [_r("colgammamle(1 / x)")],
    "pareto": [_r("colpareto.mle(x)[, 2:1, drop = FALSE]")],
    "gpd": [_r("fpot(v, 0, std.err = FALSE)$estimate")],
    "beta": [_r("beta.mle(v)$param")],
    "von_mises": [_r("colvm.mle(x)")],
    "beta_binomial": [_r(f"betabinom.mle(v, {TRIALS})$param")],
    "negative_binomial": [_r("negbin.mle(v)$param[3:2]")],
    "zero_inflated_poisson": [_r("zip.mle(v)$param")],
}


@functools.lru_cache(maxsize=2)
def draw(name, count, size):
    """Datasets with varied true parameters."""
    generator, ranges = np.random.default_rng(2024), _RANGES | _OWN_RANGES.get(name, {})
    if name in _VECTORS:
        return mle.simulate(name, _VECTORS[name], size, count, seed=0)
    params = {
        key: generator.uniform(*ranges.get(key, (1, 6)), count)
        for key in FAMILIES[name].constraints
    }
    return mle.simulate(name, params, size, seed=0, data={"trials": TRIALS})


def family_peers(name, x):
    target = (
        None
        if len(x) == 1
        else ITERATES
        if name not in TEXTBOOK
        else CLOSED
        if x.shape[1] >= 200
        else None
    )
    names = list(FAMILIES[name].constraints)
    found = [
        Peer(title, functools.partial(fit, names, x), target) for title, fit in _PEERS.get(name, [])
    ]
    if name in TEXTBOOK:
        found.append(Peer("NumPy", functools.partial(peers.vectorised, TEXTBOOK[name], x), target))
    return found


def plain_row(name, count, size, *more):
    """`more` holds further peers, as (name, function of the data, target)."""
    x = draw(name, count, size)
    call = functools.partial(*((mle.fit, name, x[0]) if count == 1 else (mle.fit_many, name, x)))
    extra = [Peer(title, functools.partial(measure, x), target) for title, measure, target in more]
    ours = functools.partial(call, data={"trials": TRIALS})
    named = {each.name.partition(",")[0] for each in extra}
    usual = [each for each in family_peers(name, x) if each.name not in named]
    return Row(name, "array", f"{count:,} x {size:,}", count, ours, usual + extra)
