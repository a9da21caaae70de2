"""One battery that every family goes through, with scipy as the reference."""

from typing import NamedTuple

import numpy as np
import pytest
from helpers import assert_same_fit, quietly
from scipy import stats

import jaxmle as mle
from jaxmle.families import FAMILIES


class InflatedPoisson(stats.rv_discrete):
    def _pmf(self, x):
        return 0.3 * (x == 0) + 0.7 * stats.poisson.pmf(x, 2.5)

    def _sf(self, x):
        return 0.7 * stats.poisson.sf(x, 2.5)

    def _cdf(self, x):
        return 0.3 + 0.7 * stats.poisson.cdf(x, 2.5)


class Case(NamedTuple):
    """`powers` is the power of the data's unit in each parameter; `location` follows a shift."""

    params: dict
    reference: object
    powers: dict | None = None
    location: tuple = ()


def located(reference, **shapes):
    return Case({"loc": 1.5, "scale": 2.0, **shapes}, reference, {"loc": 1, "scale": 1}, ("loc",))


def scaled(reference, shape):
    return Case({"shape": shape, "scale": 2.0}, reference, {"scale": 1})


COVARIANCE = [[2.0, -0.6], [-0.6, 0.5]]
CASES = {
    "normal": Case({"mu": 1.5, "sigma": 2}, stats.norm(1.5, 2), {"mu": 1, "sigma": 1}, ("mu",)),
    "normal_variance": Case(
        {"mu": 1.5, "variance": 4}, stats.norm(1.5, 2), {"mu": 1, "variance": 2}, ("mu",)
    ),
    "student_t": located(stats.t(3.5, 1.5, 2), df=3.5),
    "cauchy": located(stats.cauchy(1.5, 2)),
    "laplace": located(stats.laplace(1.5, 2)),
    "logistic": located(stats.logistic(1.5, 2)),
    "gumbel": located(stats.gumbel_r(1.5, 2)),
    "gev": located(stats.genextreme(-0.2, 1.5, 2), shape=0.2),
    "skew_normal": located(stats.skewnorm(-3, 1.5, 2), skew=-3),
    "exponential": Case({"rate": 0.5}, stats.expon(0, 2), {"rate": -1}),
    "gamma": Case({"shape": 3, "rate": 0.5}, stats.gamma(3, 0, 2), {"rate": -1}),
    "gamma_mean": Case({"mu": 1.4, "shape": 0.7}, stats.gamma(0.7, 0, 2), {"mu": 1}),
    "lognormal": Case({"mu": 1, "sigma": 0.6}, stats.lognorm(0.6, 0, np.e), {}),
    "weibull": scaled(stats.weibull_min(1.7, 0, 2), 1.7),
    "weibull3": located(stats.weibull_min(3, 1.5, 2), shape=3),
    "log_logistic": scaled(stats.fisk(2.5, 0, 2), 2.5),
    "inverse_gaussian": Case(
        {"mu": 1.5, "shape": 5}, stats.invgauss(0.3, 0, 5), {"mu": 1, "shape": 1}
    ),
    "inverse_gamma": scaled(stats.invgamma(3.2, 0, 2), 3.2),
    "rayleigh": Case({"scale": 2}, stats.rayleigh(0, 2), {"scale": 1}),
    "pareto": scaled(stats.pareto(2.5, 0, 2), 2.5),
    "gpd": scaled(stats.genpareto(-0.2, 0, 2), -0.2),
    "uniform": Case(
        {"low": -1, "high": 3}, stats.uniform(-1, 4), {"low": 1, "high": 1}, ("low", "high")
    ),
    "beta": Case({"a": 2, "b": 0.8}, stats.beta(2, 0.8)),
    "von_mises": Case({"loc": 0.5, "kappa": 3}, stats.vonmises_line(3, 0.5)),
    "bernoulli": Case({"p": 0.3}, stats.bernoulli(0.3)),
    "binomial": Case({"p": 0.3}, stats.binom(12, 0.3)),
    "beta_binomial": Case({"a": 2, "b": 3}, stats.betabinom(12, 2, 3)),
    "poisson": Case({"rate": 4.5}, stats.poisson(4.5)),
    "geometric": Case({"p": 0.3}, stats.geom(0.3)),
    "negative_binomial": Case({"mu": 6, "size": 2}, stats.nbinom(2, 0.25)),
    "zero_inflated_poisson": Case({"rate": 2.5, "zero": 0.3}, InflatedPoisson(a=0)()),
    "categorical": Case(
        {"p": np.array([0.2, 0.5, 0.3])}, stats.rv_discrete(values=([0, 1, 2], [0.2, 0.5, 0.3]))
    ),
    "dirichlet": Case({"alpha": np.array([2, 0.8, 5])}, stats.dirichlet([2, 0.8, 5])),
    "multivariate_normal": Case(
        {"mean": np.array([1.0, -2]), "cov": np.array(COVARIANCE)},
        stats.multivariate_normal([1, -2], COVARIANCE),
        {"mean": 1, "cov": 2},
        ("mean",),
    ),
}
DATA = {"trials": 12}


def test_every_family_has_a_case():
    assert CASES.keys() == FAMILIES.keys()


def draw(case, size, seed=0):
    return case.reference.rvs(size=size, random_state=seed) * 1.0


def reference_log_density(case, x):
    if hasattr(case.reference, "logpmf"):
        return case.reference.logpmf(x)
    return case.reference.logpdf(x.T if "alpha" in case.params else x)


def arguments(name):
    return {**CASES[name].params, **{key: DATA[key] for key in FAMILIES[name].covariates}}


@pytest.mark.parametrize("name", CASES)
def test_distribution_functions(name):
    family, case, params = FAMILIES[name], CASES[name], arguments(name)
    if family.facts.event_ndim:
        x = draw(case, 20)
        np.testing.assert_allclose(
            family.logpdf(x, **params), reference_log_density(case, x), 1e-12
        )
        draws, theirs = family.sample(4000, seed=1, **params), draw(case, 4000)
        for direction in np.random.default_rng(0).normal(size=(3, x.shape[1])):
            assert stats.ks_2samp(draws @ direction, theirs @ direction).pvalue > 1e-3
        return
    probabilities = np.array([1e-5, 0.013, 0.25, 0.49, 0.51, 0.9, 0.9991])
    quantiles = case.reference.ppf(probabilities)
    np.testing.assert_allclose(family.quantile(probabilities, **params), quantiles, rtol=1e-8)

    low, high = case.reference.support()
    x = np.r_[quantiles, quantiles[3] + 0.25, low - 1, high + 1, np.nan]
    with np.errstate(all="ignore"):
        for ours, theirs in [
            (family.logcdf, case.reference.logcdf),
            (family.logsf, case.reference.logsf),
        ]:
            np.testing.assert_allclose(ours(x, **params), theirs(x), rtol=1e-8, atol=1e-12)
        x = x[:8] if name == "von_mises" else x[~np.isinf(x)]  # its density is periodic
        np.testing.assert_allclose(
            family.logpdf(x, **params), reference_log_density(case, x), 1e-11, 1e-14
        )

    draws = family.sample(4000, seed=1, **params)
    empirical = (draws[:, None] <= quantiles).mean(axis=0)
    # The Dvoretzky-Kiefer-Wolfowitz bound, at the 0.1% level.
    assert np.abs(empirical - case.reference.cdf(quantiles)).max() < np.sqrt(np.log(2e3) / 8000)


@pytest.mark.parametrize("name", CASES)
def test_fitting(name):
    """One test for each family, so that its two programs are compiled by one worker."""
    family, case = FAMILIES[name], CASES[name]
    x = draw(case, 500)
    fit = mle.fit(name, x, data=DATA)

    # It recovers the truth, and reaches at least the truth's likelihood.
    assert fit.status == ("boundary" if family.facts.edges else "converged")
    for key, truth in case.params.items():
        margin = 0.05 if key in family.facts.edges else 4 * fit.stderr[key]
        assert np.all(np.abs(fit.params[key] - truth) < margin)
    assert 0 <= fit.loglik - reference_log_density(case, x).sum() < 12

    # Order and padding change nothing.
    padded = np.insert(x[::-1], [0, 0, 250, 500], np.nan, axis=0)
    assert_same_fit(mle.fit(family, padded, data=DATA), fit)

    # A weighted batch equals single fits to repeated rows.
    batch = np.stack([draw(case, 120, seed) for seed in range(40)])
    weights = np.random.default_rng(0).integers(0, 4, batch.shape[:2])
    fits = quietly(mle.fit_many, family, batch, weights=weights, data=DATA)
    for index in (0, 17, 39):
        repeated = np.repeat(batch[index], weights[index], axis=0)
        assert_same_fit(fits[index], quietly(mle.fit, family, repeated, data=DATA))
    np.testing.assert_array_equal(fits.nobs, weights.sum(axis=1))

    # A change of units, or of origin, changes nothing else.
    changes = [(factor, 0) for factor in (1e-12, 3.7e-5, 1e12) if case.powers is not None]
    for factor, shift in changes + [(1, 2e6)] * bool(case.location):
        moved = mle.fit(family, x * factor + shift)
        assert moved.status == fit.status
        for key, value in fit.params.items():
            back = (moved.params[key] - shift * (key in case.location)) / factor ** case.powers.get(
                key, 0
            )
            back -= np.log(factor) * (name == "lognormal" and key == "mu")
            assert np.all(np.abs(back - value) <= 1e-7 * np.fmax(np.abs(value), fit.stderr[key]))


@pytest.mark.parametrize(
    ("method", "x", "params", "expected"),
    [
        # Known values, where JAX's own functions underflow or cancel.
        (mle.Gamma.logsf, 800, {"shape": 2, "rate": 1}, -800 + np.log(801)),
        (mle.Exponential.logcdf, 1e-20, {"rate": 1}, np.log(1e-20)),
        (mle.Cauchy.logsf, 1e20, {"loc": 0, "scale": 1}, -np.log(np.pi * 1e20)),
        (mle.Gumbel.logsf, 900, {"loc": 0, "scale": 1}, -900),
        (mle.StudentT.logpdf, 0.5, {"df": 1e15, "loc": 0, "scale": 1}, stats.norm.logpdf(0.5)),
        (mle.StudentT.logcdf, -30, {"df": np.inf, "loc": 0, "scale": 1}, stats.norm.logcdf(-30)),
        (mle.NegativeBinomial.logsf, 9, {"mu": 2, "size": np.inf}, stats.poisson.logsf(9, 2)),
        (mle.Poisson.logpdf, [0, 1], {"rate": 0}, [0, -np.inf]),
        (mle.Bernoulli.logpdf, [0, 1], {"p": 1}, [-np.inf, 0]),
        (mle.GEV.quantile, [0, 1], {"loc": 0, "scale": 1, "shape": -0.5}, [-np.inf, 2]),
        (mle.Normal.logpdf, 0, {"mu": 0, "sigma": -1}, np.nan),
    ],
)
def test_far_tails_and_edges(method, x, params, expected):
    np.testing.assert_allclose(method(x, **params), expected, rtol=1e-12)


def test_poisson_draws_keep_their_variance_at_a_huge_rate():
    draws = mle.Poisson.sample(20_000, rate=1e12, seed=0)
    assert stats.kstest((draws - 1e12) / 1e6, "norm").pvalue > 1e-3


def test_samples_follow_the_seed():
    first, again, other = (
        mle.Normal.sample((2, 3), mu=[0, 1, 2], sigma=1, seed=seed) for seed in (0, 0, 1)
    )
    assert first.shape == (2, 3)
    assert (first == again).all()
    assert (first != other).all()
