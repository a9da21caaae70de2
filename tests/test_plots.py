import numpy as np
import pytest
from helpers import quietly
from matplotlib import pyplot
from scipy import stats

import jaxmle as mle

X = np.random.default_rng(9).normal(size=30)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def test_diagnostics_draw_the_fitted_curves():
    density, cdf, qq, pp = mle.fit(mle.Normal, X).plot().axes
    fitted, ranks = stats.norm(X.mean(), X.std()), (np.arange(30) + 0.5) / 30
    for line, curve in [(density.lines[-1], fitted.pdf), (cdf.lines[-1], fitted.cdf)]:
        np.testing.assert_allclose(line.get_ydata(), curve(line.get_xdata()))
    np.testing.assert_allclose(qq.lines[0].get_data(), [fitted.ppf(ranks), np.sort(X)])
    np.testing.assert_allclose(pp.lines[0].get_data(), [fitted.cdf(np.sort(X)), ranks])


def test_censored_data_get_the_kaplan_meier_curve():
    time, event = np.exp(X), np.arange(30) % 3 > 0
    figure, ax = pyplot.subplots()
    assert mle.fit(mle.Weibull, mle.censored(time, event)).plot("cdf", ax=ax) is figure
    expected = stats.ecdf(stats.CensoredData.right_censored(time, ~event)).cdf
    x, heights = ax.lines[0].get_data()
    np.testing.assert_allclose(heights[1:], expected.evaluate(x[1:]))


def test_a_regression_is_drawn_by_its_residuals():
    fit = mle.fit(mle.Normal, X, data={"x": np.arange(30)}, formulas={"mu": "~ x"})
    residuals = X - np.polyval(np.polyfit(np.arange(30), X, 1), np.arange(30))
    drawn = fit.plot("qq").axes[0].lines[0].get_ydata()
    np.testing.assert_allclose(drawn, np.sort(residuals) / residuals.std())


def test_likelihood_profile_and_return_levels():
    fit = mle.fit(mle.Normal, X)
    mu, heights = fit.plot("likelihood", params="mu").axes[0].lines[0].get_data()
    np.testing.assert_allclose(heights, stats.norm.logpdf(X, mu[:, None], X.std()).sum(axis=1))
    assert fit.plot("likelihood").axes[0].get_ylabel() == "sigma"
    mu, heights = fit.plot("profile").axes[0].lines[0].get_data()
    np.testing.assert_allclose(heights, -15 * np.log1p((mu - X.mean()) ** 2 / X.var()), atol=1e-5)
    periods, levels = fit.plot("return_level", method="wald").axes[0].lines[0].get_data()
    np.testing.assert_allclose(levels, stats.norm.isf(1 / periods, X.mean(), X.std()))


def test_a_batch_shows_labels_as_typed():
    data = {"x": [1, 2, 5, 5], "g": ["$\\bad{$", "$\\bad{$", "b", "b"]}
    figure = quietly(mle.fit_many, mle.Normal, "x", data=data, by="g").plot()
    figure.canvas.draw()
    assert "1 converged, 1 unbounded" in figure.get_suptitle()
    assert figure.axes[0].get_yticklabels()[0].get_text() == "\\$\\bad{\\$"
