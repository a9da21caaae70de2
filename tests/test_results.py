import dataclasses

import numpy as np
import pytest
from helpers import quietly
from scipy import stats

import jaxmle as mle


def test_values_of_one_fit():
    fit, sigma = mle.fit(mle.Normal, [1, 2, 3]), (2 / 3) ** 0.5
    loglik = stats.norm.logpdf([1, 2, 3], 2, sigma).sum()
    np.testing.assert_allclose(fit.cov, np.diag([2 / 9, 1 / 9]), atol=1e-15)
    assert (fit.loglik, fit.aic, fit.bic) == pytest.approx(
        (loglik, 4 - 2 * loglik, 2 * np.log(3) - 2 * loglik)
    )
    assert dict(fit.score) == pytest.approx({"mu": 0, "sigma": 0}, abs=1e-12)
    assert type(fit.params["mu"]) is type(fit.loglik) is np.float64
    assert fit.converged is True


def test_a_held_parameter():
    fit = mle.fit(mle.NormalVariance, [1, 2, 3], fixed={"mu": 0})
    assert dict(fit.params) == pytest.approx({"mu": 0, "variance": 14 / 3})
    np.testing.assert_allclose(fit.cov, np.diag([0, 2 * (14 / 3) ** 2 / 3]))
    assert fit.score["mu"] == pytest.approx(6 / (14 / 3))
    assert fit.aic == pytest.approx(2 - 2 * fit.loglik)


def test_a_simplex_counts_one_dimension_less():
    fit = mle.fit(mle.Categorical, [0, 1, 1, 2])
    p = np.array([0.25, 0.5, 0.25])
    np.testing.assert_allclose(fit.cov, (np.diag(p) - np.outer(p, p)) / 4)
    assert fit.aic == pytest.approx(4 - 2 * fit.loglik)


def test_results_are_immutable():
    fits = mle.fit_many(mle.Normal, [[1, 2], [3, 5]])
    with pytest.raises(ValueError, match="read-only"):
        fits.params["mu"][0] = 0
    with pytest.raises(TypeError):
        fits.params["mu"] = 0
    with pytest.raises(dataclasses.FrozenInstanceError):
        fits.status = "converged"
    assert [fit.params["mu"] for fit in fits] == [1.5, 4]


def test_summary_of_one_fit():
    assert str(mle.fit(mle.Normal, [1, 2, None, 3], fixed={"sigma": 1})).splitlines() == [
        "Normal fit: converged after 0 steps",
        "parameter  estimate   stderr",
        "mu                2  0.57735",
        "sigma             1    fixed",
        "3 observations (1 missing dropped), log-likelihood -3.7568156, "
        "AIC 9.5136312, BIC 8.6122435",
    ]


def test_summary_of_a_batch():
    x = np.random.default_rng(0).gumbel(size=(12, 60))
    x[1] = 1
    fits = quietly(mle.fit_many, mle.GEV, x)
    assert str(fits).startswith("12 GEV fits: 11 converged, 1 unbounded")
    assert "opposite sign" in str(fits[0])
    assert "shape &gt; 0" in fits._repr_html_()
