"""Intervals and derived values against formulas, and profiles against scipy's root finder."""

import numpy as np
import pytest
from helpers import my_normal, quietly
from scipy import optimize, stats

import jaxmle as mle

X = np.random.default_rng(5).gamma(3, size=25)
N, MEAN, SIGMA, Z = len(X), X.mean(), X.std(), stats.norm.ppf(0.975)


@pytest.fixture(scope="module")
def normal():
    return mle.fit(mle.Normal, X)


def test_wald_is_on_the_link_scale(normal):
    found = normal.confint()
    assert found["mu"] == pytest.approx(MEAN + np.array([-Z, Z]) * SIGMA / N**0.5)
    assert found["sigma"] == pytest.approx(SIGMA * np.exp(np.array([-Z, Z]) / (2 * N) ** 0.5))
    assert normal.confint(0.975, side="upper")["sigma"] == pytest.approx((0, found["sigma"][1]))


def test_profile_of_a_mean_has_a_formula(normal):
    reach = SIGMA * np.expm1(Z**2 / N) ** 0.5
    assert normal.confint(method="profile")["mu"] == pytest.approx((MEAN - reach, MEAN + reach))


def test_quantile_and_derive(normal):
    z = stats.norm.ppf(0.9)
    level, same = normal.quantile([0.5, 0.9]), normal.derive(lambda mu, sigma: mu + z * sigma)
    assert (level.value[1], same.value) == pytest.approx([MEAN + z * SIGMA] * 2)
    assert (level.stderr[1], same.stderr) == pytest.approx(
        [SIGMA * ((1 + z**2 / 2) / N) ** 0.5] * 2
    )
    for end in np.transpose(level.confint(method="profile"))[1]:
        best = optimize.minimize_scalar(
            lambda s, end=end: -stats.norm.logpdf(X, end - z * s, s).sum(), bounds=(0.1, 9)
        )
        assert 2 * (normal.loglik + best.fun) == pytest.approx(Z**2, abs=1e-6)
    assert list(level.confint().to_frame()) == ["probability", "value", "low", "high", "status"]


def test_quantile_at_covariates():
    year = np.arange(2000.0, 2025)
    fit = mle.fit(mle.Normal, X, data={"x": year}, formulas={"mu": "~ x"})
    line = np.polyfit(year, X, 1)
    np.testing.assert_allclose(
        fit.quantile(0.5, at={"x": [2010, 2040]}).value, np.polyval(line, [2010, 2040])
    )
    assert fit.derive(lambda mu: 10 * mu["x"]).stderr == pytest.approx(10 * fit.stderr["mu.x"])
    with pytest.raises(ValueError, match="depends on x"):
        fit.quantile(0.5)


def test_a_weibull_with_no_failure_has_a_lower_bound():
    fit = quietly(mle.fit, "weibull", mle.censored([100, 200, 300], [0, 0, 0]), fixed={"shape": 2})
    found = fit.confint(0.975, "profile", side="lower")
    assert found["scale"] == pytest.approx(((2 * 14e4) ** 0.5 / Z, np.inf))
    assert found["shape"] == (2, 2)


def test_a_separated_coefficient_has_one_finite_end():
    y, g = np.array([0, 1, 1, 0, 1, 1, 1]), np.array([0, 0, 0, 0, 1, 1, 1])
    fit = quietly(mle.fit, mle.Bernoulli, y, data={"g": g}, formulas={"p": "~ g"})
    low, high = fit.confint(method="profile")["p.g"]
    best = optimize.minimize_scalar(lambda a: np.logaddexp(0, (1 - 2 * y) * (a + low * g)).sum())
    assert (2 * (fit.loglik + best.fun), high) == pytest.approx((Z**2, np.inf))


def test_profile_reaches_edges_and_skips_failures():
    fits = quietly(mle.fit_many, mle.NegativeBinomial, [[2, 3, 2, 4, 3], [0, 1, 5, 3, 1], [-1]])
    found = fits.confint(method="profile")
    assert found["size"][1][:2].tolist() == [np.inf, np.inf]
    size = found["size"][0][0]
    at_end = stats.nbinom.logpmf([2, 3, 2, 4, 3], size, size / (size + 2.8)).sum()
    assert 2 * (fits.loglik[0] - at_end) == pytest.approx(Z**2)
    assert np.isnan([found["mu"][0][2], fits.confint()["mu"][1][2]]).all()


def test_parametric_bootstrap_follows_the_sampling_distribution(normal):
    found = normal.confint(0.9, "bootstrap", reps=3999)
    expected = SIGMA * (stats.chi2.ppf([0.05, 0.95], N - 1) / N) ** 0.5
    assert found["sigma"] == pytest.approx(expected, rel=0.015)  # 3 Monte Carlo errors
    assert found.failed == 0
    assert found["mu"] == normal.confint(0.9, "bootstrap", reps=3999)["mu"]
    assert found["mu"] != normal.confint(0.9, "bootstrap", reps=3999, seed=1)["mu"]


def test_bootstrap_counts_weights_as_rows_and_keeps_datasets_apart():
    weights = np.arange(N) % 3
    weighted = mle.fit(mle.Normal, X, weights=weights).confint(method="bootstrap")
    batch = quietly(mle.fit_many, mle.Normal, [X.repeat(weights), [1, 1], X])
    found = batch.confint(method="bootstrap")["mu"]
    assert np.transpose(found)[0] == pytest.approx(weighted["mu"])
    assert np.isnan(found[0][1])


def test_bootstrap_by_rows_reports_failures():
    found = mle.fit(mle.Normal, [1, 2, 4]).confint(method="bootstrap", resample="rows")
    assert found.failed == pytest.approx(999 / 9, abs=30)  # all three draws alike
    assert found["mu"] == pytest.approx((4 / 3, 10 / 3))
    assert "rows" in str(mle.fit(my_normal, X).confint(method="bootstrap", reps=19))


def test_robust_covariances():
    scores = np.column_stack([(X - MEAN) / SIGMA**2, ((X - MEAN) ** 2 / SIGMA**2 - 1) / SIGMA])
    np.testing.assert_allclose(
        mle.fit(mle.Normal, X, cov="opg").cov, np.linalg.inv(scores.T @ scores)
    )
    doubled = mle.fit(mle.Normal, X.repeat(2), cluster=[f"c{n // 2}" for n in range(2 * N)])
    bread = np.diag([SIGMA**2 / N, SIGMA**2 / (2 * N)])
    np.testing.assert_allclose(doubled.cov, bread @ scores.T @ scores @ bread)
    low, high = doubled.confint(method="bootstrap")["mu"]
    assert high - low == pytest.approx(2 * Z * SIGMA / N**0.5, rel=0.1)


def test_sandwich_on_an_edge():
    x = np.array([2, 3, 2, 4, 3])
    fit = quietly(mle.fit, mle.NegativeBinomial, x, cov="sandwich")
    assert fit.stderr["mu"] == pytest.approx(x.std() / 5**0.5)


def test_changed_data_are_noticed():
    x = X.copy()
    fit = mle.fit(mle.Normal, x)
    x[3] += 0.01
    for method in ("profile", "bootstrap"):
        with pytest.raises(ValueError, match="data have changed"):
            fit.confint(method=method)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"level": 95}, "between 0 and 1"),
        ({"method": "profil"}, "'profile'"),
        ({"side": "left"}, "lower"),
    ],
)
def test_wrong_calls(normal, options, words):
    with pytest.raises(ValueError, match=words):
        normal.confint(**options)
