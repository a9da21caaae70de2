"""Statuses other than `converged`, for built-in and user-written models alike."""

import jax.numpy as jnp
import jax.scipy.stats as densities
import numpy as np
import pytest
from helpers import load, my_normal, quietly
from scipy import optimize, stats

import jaxmle as mle

HARD = {case["id"]: case for case in load("hard.json")}
SAMPLE = np.random.default_rng(1).normal(3, 2, 40)
INF, NAN = np.inf, np.nan


@mle.model(shape=mle.positive, rate=mle.positive)
def my_gamma(x, shape, rate):
    return densities.gamma.logpdf(x, shape, scale=1 / rate)


@mle.model(mu=mle.positive, size=mle.positive)
def my_negative_binomial(x, mu, size):
    return densities.nbinom.logpmf(x, size, size / (size + mu))


@mle.model(df=mle.positive, loc=mle.real, scale=mle.positive)
def my_t(x, df, loc, scale):
    return densities.t.logpdf(x, df, loc, scale)


@mle.model(scale=mle.positive, shape=mle.real)
def my_gpd(x, scale, shape):
    return -jnp.log(scale) - (1 + 1 / shape) * jnp.log1p(shape * x / scale)


@mle.model(a=mle.real, b=mle.real)
def my_logit(y, a, b, dose):
    return -jnp.logaddexp(0, (1 - 2 * y) * (a + b * dose))


@pytest.mark.parametrize(
    ("model", "x", "options", "params", "loglik"),
    [
        (mle.Poisson, [0, 0, 0], {}, {"rate": 0}, 0),
        (mle.Poisson, [0, 0, 0], {"start": {"rate": 5}}, {"rate": 0}, 0),
        (mle.Bernoulli, [1, 1], {}, {"p": 1}, 0),
        (mle.Geometric, [1, 1], {}, {"p": 1}, 0),
        (mle.NegativeBinomial, [0] * 9, {}, {"mu": 0, "size": NAN}, 0),
        (mle.NegativeBinomial, [3] * 9, {}, {"mu": 3, "size": INF}, 9 * stats.poisson.logpmf(3, 3)),
        (mle.ZeroInflatedPoisson, [0, 1, 1, 2], {}, {"rate": 1, "zero": 0}, -4 - np.log(2)),
        (
            mle.VonMises,
            np.arange(4) * np.pi / 2,
            {},
            {"loc": NAN, "kappa": 0},
            -4 * np.log(2 * np.pi),
        ),
        (mle.Categorical, [1, 1, 3, 1], {}, {"p": [0, 0.75, 0, 0.25]}, np.log(27 / 256)),
        (
            mle.BetaBinomial,
            [2, 2, 2],
            {"data": {"trials": 4}},
            {"a": INF, "b": INF},
            3 * np.log(3 / 8),
        ),
        (mle.BetaBinomial, [0, 4, 4], {"data": {"trials": 4}}, {"a": 0, "b": 0}, np.log(4 / 27)),
        (
            mle.SkewNormal,
            [0, 0.1, 0.3, 1, 3],
            {},
            {"loc": 0, "scale": 2.02**0.5, "skew": INF},
            2.5 * np.log(2 / np.pi / 2.02) - 2.5,
        ),
        (
            mle.BetaBinomial,
            [0, 20, 0, 0, 0],
            {"data": {"trials": 20}},
            {"a": 0, "b": 0},
            np.log(0.2 * 0.8**4),
        ),
        (my_logit, [0, 0, 1, 1], {"data": {"dose": [1, 2, 3, 4]}}, {"a": -INF, "b": INF}, 0),
        (
            my_logit,
            [0, 1, 1, 1, 1],
            {"data": {"dose": [0, 0, 0, 1e-9, 1e-9]}},
            {"a": np.log(2), "b": INF},
            np.log(4 / 27),
        ),
    ],
)
def test_boundary(model, x, options, params, loglik):
    with pytest.warns(mle.FitWarning, match="edge"):
        fit = mle.fit(model, x, **options)
    assert fit.status == "boundary"
    assert fit.loglik == pytest.approx(loglik, abs=1e-7)
    for name, value in params.items():
        np.testing.assert_allclose(fit.params[name], value, rtol=1e-7, atol=1e-7)
        np.testing.assert_array_equal(
            np.isnan(fit.stderr[name]), fit.at_boundary[name] | np.isnan(value)
        )


@pytest.mark.parametrize(
    ("model", "name"),
    [(my_negative_binomial, "negbin-underdispersed"), (my_t, "student-t-normal-data")],
)
def test_an_edge_is_found_before_a_naive_formula_loses_its_digits(model, name):
    fit = quietly(mle.fit, model, HARD[name]["y"])
    assert fit.status == "boundary"
    assert fit.loglik == pytest.approx(HARD[name]["loglik"], abs=1e-5)
    for key, value in HARD[name]["params"].items():
        assert fit.params[key] == pytest.approx(value or INF, rel=1e-6)


def test_rounding_error_on_the_way_to_an_edge_is_never_certified_as_a_maximum():
    generator = np.random.default_rng(1)
    counts = generator.binomial(generator.integers(5, 30, (1000, 1)), 0.5, (1000, 50))
    # The size is infinite exactly when the variance is at most the mean.
    counts = counts[counts.var(axis=1) < counts.mean(axis=1)]
    fits = quietly(mle.fit_many, my_negative_binomial, counts)
    assert set(fits.status) == {"boundary"}


def test_errors_at_an_edge_are_those_of_the_limiting_model():
    x = HARD["student-t-normal-data"]["y"]
    fit = quietly(mle.fit, mle.StudentT, x)
    assert fit.stderr["loc"] == pytest.approx(np.std(x) / np.sqrt(len(x)), rel=1e-6)
    assert fit.stderr["scale"] == pytest.approx(np.std(x) / np.sqrt(2 * len(x)), rel=1e-6)
    assert fit.aic == pytest.approx(6 - 2 * fit.loglik)


@pytest.mark.parametrize(
    ("model", "x", "options"),
    [
        (mle.Normal, [0.1] * 7, {}),
        (mle.Normal, [4.0], {}),
        (mle.Normal, [2, 2], {"fixed": {"mu": 2}}),
        (mle.Exponential, [0, 0], {}),
        (mle.Cauchy, [1, 1, 1, 1, 2, 7], {}),
        (mle.StudentT, [0, 0, 0, 0, 0, 1], {}),
        (mle.Uniform, [3, 3], {}),
        (mle.MultivariateNormal, [[0, 0], [1, 2], [3, 6]], {}),
        (my_normal, [0.1] * 7, {}),
        (my_normal, [0, 0], {}),
        (my_gamma, [2.5] * 5, {}),
        (my_gpd, HARD["gpd-no-local-maximum"]["y"], {}),
    ],
)
def test_unbounded(model, x, options):
    with pytest.warns(mle.FitWarning, match="without limit"):
        fit = mle.fit(model, x, **options)
    assert fit.status == "unbounded"
    assert np.isnan(fit.loglik)
    assert all(np.isnan(value).all() for value in fit.params.values())


@pytest.mark.parametrize("mean", [lambda a, b: a + b, lambda a, b: a * b], ids=["sum", "product"])
def test_not_identified(mean):
    @mle.model(a=mle.real, b=mle.real, sigma=mle.positive)
    def redundant(x, a, b, sigma):
        return densities.norm.logpdf(x, mean(a, b), sigma)

    with pytest.warns(mle.FitWarning, match="do not determine a, b"):
        fit = mle.fit(redundant, SAMPLE)
    assert fit.status == "not_identified"
    assert np.isnan([fit.params["a"], fit.params["b"]]).all()
    assert fit.params["sigma"] == pytest.approx(SAMPLE.std(), rel=1e-7)
    assert fit.stderr["sigma"] == pytest.approx(SAMPLE.std() / np.sqrt(80), rel=1e-6)
    assert fit.aic == pytest.approx(
        4 - 2 * stats.norm.logpdf(SAMPLE, SAMPLE.mean(), SAMPLE.std()).sum()
    )


def test_a_saddle_or_a_kink_is_never_converged():
    saddle = quietly(mle.fit, mle.Cauchy, [-5, 5], fixed={"scale": 1}, start={"loc": 0})
    assert not saddle.converged or abs(saddle.params["loc"]) == pytest.approx(24**0.5)

    @mle.model(a=mle.real, b=mle.real)
    def product(x, a, b):
        return -((x - a * b) ** 2)

    assert quietly(mle.fit, product, [1, 2], start={"a": 0, "b": 0}).status == "not_converged"

    @mle.model(loc=mle.real)
    def kinked(x, loc):
        return -jnp.abs(x - loc)

    assert quietly(mle.fit, kinked, [1, 2, 7]).status == "not_converged"


def test_a_failed_start_is_retried_unless_the_user_gave_it():
    @mle.model(loc=mle.real, scale=mle.positive)
    def my_gumbel(x, loc, scale):
        return -jnp.log(scale) - (x - loc) / scale - jnp.exp((loc - x) / scale)

    x = SAMPLE - 5000
    assert list(mle.fit(my_gumbel, x).params.values()) == pytest.approx(stats.gumbel_r.fit(x))
    with pytest.warns(mle.FitWarning, match="not finite at the start"):
        mle.fit(my_gumbel, x, start={"loc": 0, "scale": 1})


def test_more_starts_find_the_higher_peak():
    x, options = [-2.1, -2, 1.9, 2, 2.1], {"fixed": {"scale": 0.3}, "start": {"loc": -2}}
    assert mle.fit(mle.Cauchy, x, **options).params["loc"] < 0
    assert mle.fit(mle.Cauchy, x, starts=30, **options).params["loc"] > 0


def test_bounds():
    free = mle.fit(mle.Normal, SAMPLE, bounds={"mu": (-1e300, 9), "sigma": (1, None)})
    assert free.params["mu"] == pytest.approx(SAMPLE.mean(), rel=1e-13)
    fits = quietly(
        mle.fit_many,
        mle.Normal,
        [SAMPLE, [5, 5]],
        bounds={"mu": (None, [1, 9]), "sigma": (0.3, None)},
    )
    assert list(fits.status) == ["boundary"] * 2
    np.testing.assert_array_equal(fits.at_boundary["mu"], [True, False])
    assert (fits.params["mu"][0], fits.params["sigma"][1]) == (1, 0.3)
    assert fits.params["sigma"][0] == pytest.approx(np.sqrt(np.mean((SAMPLE - 1) ** 2)))
    np.testing.assert_allclose(fits.stderr["mu"], [NAN, 0.3 / np.sqrt(2)])


def test_a_bound_rescues_an_unbounded_likelihood():
    x = HARD["gpd-no-local-maximum"]["y"]
    fit = quietly(mle.fit, mle.GPD, x, bounds={"shape": (-0.5, 0.5)})
    best = optimize.minimize_scalar(
        lambda scale: -stats.genpareto.logpdf(x, -0.5, 0, scale).sum(), bounds=(2.5, 9)
    )
    assert (fit.status, fit.params["shape"]) == ("boundary", -0.5)
    assert fit.loglik == pytest.approx(-best.fun, abs=1e-8)


def test_held_values():
    fit = mle.fit(mle.StudentT, SAMPLE, fixed={"df": INF})
    assert (fit.params["df"], fit.stderr["df"]) == (INF, 0)
    assert fit.params["scale"] == pytest.approx(SAMPLE.std())
    assert fit.aic == pytest.approx(4 - 2 * fit.loglik)
    # The family's own start excludes some of the data at this shape.
    assert mle.fit(mle.GEV, SAMPLE, fixed={"shape": -0.8}).converged
    assert mle.fit(mle.Pareto, [5, 7], fixed={"scale": 5}).params["shape"] == pytest.approx(
        2 / np.log(1.4)
    )
    with pytest.raises(ValueError, match="fixed="):
        mle.fit(mle.Pareto, [5, 7], fixed={"scale": 6})
    with pytest.raises(ValueError, match="found exactly"):
        mle.fit(mle.Laplace, SAMPLE, start={"loc": 0})


@pytest.mark.parametrize("factor", [1e-200, 1e200])
def test_an_error_that_overflows_is_not_reported_as_converged(factor):
    with pytest.warns(mle.FitWarning, match="Change the units"):
        assert mle.fit(mle.Weibull, np.abs(SAMPLE) * factor).status == "not_converged"


@pytest.mark.parametrize("odds", [1e-7, 1e-10])
def test_huge_counts_are_fitted_rightly_or_not_at_all(odds):
    x = np.random.default_rng(0).negative_binomial(3, odds, 50)
    fit = quietly(mle.fit, mle.NegativeBinomial, x)
    # At this size the counts are gamma variables to seven digits.
    gap = abs(fit.params["size"] - stats.gamma.fit(x, floc=0)[0])
    assert gap < 1e-3 * fit.stderr["size"] or (odds < 1e-9 and fit.status == "not_converged")


def test_a_faint_maximum_is_not_taken_for_an_edge():
    x = np.array([1e-11, 0.5, 1, 2.5])
    fit = mle.fit(mle.InverseGaussian, x, start={"mu": 1e-6})
    assert fit.params["mu"] == pytest.approx(x.mean(), rel=1e-4)
