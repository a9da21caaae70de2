import numpy as np
import pytest
from helpers import quietly
from scipy import stats

import jaxmle as mle

RAIN = mle.zero_inflated(mle.Gamma)
WET = [12.4, 3.1, 48.9, 7.7, 21.3, 0.6]


def test_a_point_mass_separates_from_the_amounts():
    fits = quietly(mle.fit_many, RAIN, [[0, 0, *WET], WET, [0, 0], [0, 4.2], [0, -1]])
    assert list(fits.status) == ["converged", "boundary", "boundary", "unbounded", "invalid_data"]
    shape, _, scale = stats.gamma.fit(WET, floc=0)
    np.testing.assert_allclose(fits.params["zero"][:3], [0.25, 0, 1], rtol=1e-9)
    np.testing.assert_allclose(fits.params["shape"][:3], [shape, shape, np.nan], rtol=1e-8)
    amounts = stats.gamma.logpdf(WET, shape, scale=scale).sum()
    np.testing.assert_allclose(fits.loglik[:2], [amounts + np.log(0.25**2 * 0.75**6), amounts])


def test_distribution_functions_step_at_zero():
    params, wet = {"shape": 2, "rate": 1, "zero": 0.3}, stats.gamma(2)
    expected = [0, 0.3, 0.3 + 0.7 * wet.cdf(1)]
    np.testing.assert_allclose(np.exp(RAIN.logcdf([-1, 0, 1], **params)), expected)
    np.testing.assert_allclose(RAIN.quantile([0.2, 0.65], **params), [0, wet.median()])
    assert np.mean(RAIN.sample(5000, seed=0, **params) == 0) == pytest.approx(0.3, abs=0.025)


def test_a_family_that_cannot_be_inflated_is_refused():
    with pytest.raises(ValueError, match="smooth scalar family"):
        mle.zero_inflated(mle.Pareto)
