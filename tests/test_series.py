import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import assert_same_fit, quietly
from jax.scipy.stats import norm
from scipy import optimize, stats

import jaxmle as mle


@mle.series_model(slope=mle.real, sigma=mle.positive)
def autoregression(y, slope, sigma):
    """It reads the mean of the whole series, which any padding would change."""
    centred = y - y.mean()
    return jnp.r_[0, norm.logpdf(centred[1:], slope * centred[:-1], sigma)]


Y = np.random.default_rng(1).normal(size=40).cumsum()


def test_ends_are_trimmed_and_gaps_are_invalid():
    rows = np.full((4, 43), np.nan)
    rows[0, 3:], rows[1, :30], rows[2, 1:41] = Y, Y[:30], Y
    rows[2, 9] = np.nan
    fits = quietly(mle.fit_many, autoregression, rows)
    assert fits.status.tolist() == ["converged", "converged", "invalid_data", "no_data"]
    assert "missing at position 9" in fits.message[2]
    for fit, y in zip(fits, [Y, Y[:30]], strict=False):
        centred = y - y.mean()
        slope = centred[1:] @ centred[:-1] / (centred[:-1] @ centred[:-1])
        assert fit.params["slope"] == pytest.approx(slope, rel=1e-9)
        assert mle.loglik(autoregression, y, fit.params) == pytest.approx(fit.loglik)
    assert_same_fit(mle.fit_many(autoregression, [Y, Y[:30]]), fits[:2])


def test_garch_matches_a_plain_loop():
    @mle.series_model(omega=mle.positive, weights=mle.simplex(3), df=mle.greater_than(2))
    def garch(y, omega, weights, df):
        def step(variance, value):
            return omega + weights[0] * value**2 + weights[1] * variance, variance

        variances = jax.lax.scan(step, y.var(), y)[1]
        return jax.scipy.stats.t.logpdf(y, df, 0, jnp.sqrt(variances * (df - 2) / df))

    y, variance = np.random.default_rng(2).standard_t(6, 600) * (4 / 6) ** 0.5, 1.0
    for index in range(600):
        y[index] *= variance**0.5
        variance = 0.1 + 0.2 * y[index] ** 2 + 0.7 * variance

    def loss(values):
        omega, alpha, beta, df = values
        variances = [y.var()]
        for value in y[:-1]:
            variances.append(omega + alpha * value**2 + beta * variances[-1])
        return -stats.t.logpdf(y, df, 0, np.sqrt(np.array(variances) * (df - 2) / df)).sum()

    best = optimize.minimize(loss, [0.1, 0.2, 0.7, 6], method="Nelder-Mead", tol=1e-8)
    fit = mle.fit(garch, y)
    found = [fit.params["omega"], *fit.params["weights"][:2], fit.params["df"]]
    np.testing.assert_allclose(found, best.x, rtol=1e-5)


def test_a_total_in_place_of_terms_is_refused():
    summed = mle.series_model(mu=mle.real)(lambda y, mu: norm.logpdf(y, mu).sum())
    with pytest.raises(ValueError, match="a real term for each of the 40"):
        mle.fit(summed, Y)
