"""Tests, model choice, goodness of fit and simulation."""

import numpy as np
import pytest
from helpers import quietly
from scipy import stats

import jaxmle as mle
from jaxmle.inference.hypotheses import chi_square_tail

X = np.random.default_rng(6).normal(0.3, size=20)


def test_chi_square_tail():
    statistic, df = np.meshgrid([0, 1e-9, 0.5, 7, 90, 1300], [1, 2, 3, 8, 61])
    np.testing.assert_allclose(
        chi_square_tail(statistic, df), stats.chi2.sf(statistic, df), rtol=1e-11
    )


def test_three_tests_of_two_poisson_rates():
    y, data = np.array([[2, 4, 3, 9, 7, 5], [2, 4, 3, 0, 0, 0]]), {"g": [0, 0, 0, 1, 1, 1]}
    small = mle.fit_many(mle.Poisson, y)
    big = quietly(mle.fit_many, mle.Poisson, y, data=data, formulas={"rate": "~ g"})
    sums = y.reshape(2, 2, 3).sum(axis=2)
    ratio = stats.power_divergence(sums, axis=1, lambda_="log-likelihood")
    np.testing.assert_allclose(mle.lr_test(small, big).pvalue, ratio.pvalue)
    np.testing.assert_allclose(
        mle.score_test(small, big).statistic, stats.chisquare(sums, axis=1)[0]
    )
    wald = [np.log(21 / 9) ** 2 / (1 / 9 + 1 / 21), np.nan]
    np.testing.assert_allclose(mle.wald_test(small, big).statistic, wald)
    np.testing.assert_allclose(mle.wald_test(big, {"rate.g": 0}).statistic, wald)
    assert mle.lr_test(small, big).df.tolist() == [1, 1]


def test_bootstrap_ratio_agrees_with_the_t_test():
    found = mle.lr_test(
        mle.fit("normal", X, fixed={"mu": 0}), mle.fit("normal", X), "bootstrap", reps=3999
    )
    assert found.pvalue == pytest.approx(stats.ttest_1samp(X, 0).pvalue, abs=0.02)


def test_a_null_on_an_edge_is_named():
    y = [[0, 9, 1, 14, 2, 0], [2, 3, 2, 4, 3, 3]]
    small, big = (quietly(mle.fit_many, name, y) for name in ("poisson", "negative_binomial"))
    for test in (mle.lr_test, mle.score_test):
        found = test(small, big)
        assert found.null_on_edge.all()
        assert "edge" in str(found)
        assert found.statistic[0] > 2
        assert found.statistic[1] == pytest.approx(0, abs=1e-9)


def test_other_rows_and_other_measures_are_refused():
    counts = [1, 4, 2, 7]
    with pytest.raises(ValueError, match="different rows"):
        mle.lr_test(mle.fit("normal", X, fixed={"mu": 0}), mle.fit("normal", X + 1))
    with pytest.raises(ValueError, match="fewer free"):
        mle.lr_test(mle.fit("normal", X), mle.fit("normal", X, fixed={"mu": 0}))
    with pytest.raises(ValueError, match="cannot be compared"):
        mle.compare([mle.fit("normal", counts), mle.fit("poisson", counts)])


def test_an_array_reused_for_other_data_is_noticed():
    x = X.copy()
    small = mle.fit("normal", x, fixed={"mu": 0})
    x += 1
    with pytest.raises(ValueError, match="data have changed"):
        mle.lr_test(small, mle.fit("normal", x))


def test_compare_never_lets_a_failed_fit_win():
    x = np.array([[1, 2, 9], [3, 3, 3], [-1, 0, 2], [np.nan] * 3])
    found = mle.compare([quietly(mle.fit_many, name, x) for name in ("normal", "exponential")])
    assert found.best.tolist() == ["Exponential", "Exponential", "Normal", ""]
    aic = np.array([4 - 2 * stats.norm.logpdf(x[0], 4, x[0].std()).sum(), 2 + 6 * (np.log(4) + 1)])
    np.testing.assert_allclose(found.aic[0], aic)
    np.testing.assert_allclose(
        found.weights[:2], [np.exp(-aic / 2) / np.exp(-aic / 2).sum(), [0, 1]]
    )
    assert len(found.to_frame()) == 8


@pytest.mark.parametrize("statistic", ["ad", "ks", "cvm"])
def test_goodness_of_fit_agrees_with_scipy(statistic):
    fit = mle.fit(mle.Exponential, abs(X))
    found = fit.goodness_of_fit(statistic, reps=3999)
    expected = stats.goodness_of_fit(
        stats.expon, abs(X), known_params={"loc": 0}, statistic=statistic, rng=0
    )
    assert found.statistic == pytest.approx(expected.statistic)
    assert found.pvalue == pytest.approx(expected.pvalue, abs=0.03)


def test_goodness_of_fit_for_counts():
    generator = np.random.default_rng(0)
    counts = np.r_[generator.poisson(3, (40, 40)), generator.negative_binomial(1, 0.2, (1, 40))]
    pvalues = mle.fit_many(mle.Poisson, counts).goodness_of_fit(reps=99).pvalue
    assert stats.kstest(pvalues[:-1], "uniform").pvalue > 0.01
    assert pvalues[-1] == 0.01


def test_censored_data_and_series_are_refused():
    with pytest.raises(ValueError, match="censored"):
        quietly(mle.fit, "weibull", mle.censored([1, 2, 3], [1, 1, 0])).goodness_of_fit()
    walk = mle.series_model(mu=mle.real)(lambda y, mu: -((y - mu) ** 2))
    with pytest.raises(ValueError, match="rows of a series"):
        mle.fit(walk, X).confint(method="bootstrap")


def test_simulate():
    params = {"mu": [0, 100], "sigma": 1}
    draws = mle.simulate("normal", params, n=5, reps=400, seed=0)
    assert draws.shape == (400, 2, 5)
    assert stats.kstest((draws - [[0], [100]]).ravel(), "norm").pvalue > 0.01
    np.testing.assert_array_equal(draws, mle.simulate("normal", params, n=5, reps=400, seed=0))
    far = mle.simulate("normal", {"mu": 0, "sigma": 1}, 2000, seed=0, truncation=(30, None))
    assert stats.kstest(far, stats.truncnorm(30, np.inf).cdf).pvalue > 0.01
    with pytest.raises(ValueError, match="sigma"):
        mle.simulate("normal", {"mu": 0, "sigma": -1}, 5)
