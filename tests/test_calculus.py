import jax
import numpy as np
import pytest
from helpers import my_normal
from scipy import special, stats

import jaxmle as mle

X = [1, 2, 3]
ORIGIN = {"mu": 0, "sigma": 1}


def normal_score(x, mu, sigma):
    return {
        "mu": np.sum(x - mu) / sigma**2,
        "sigma": np.sum((x - mu) ** 2) / sigma**3 - len(x) / sigma,
    }


def test_textbook_scores():
    assert mle.score(mle.Normal, X, ORIGIN) == pytest.approx({"mu": 6, "sigma": 11}, rel=1e-14)
    found = mle.score(mle.NormalVariance, X, {"mu": 0, "variance": 1})
    assert found == pytest.approx({"mu": 6, "variance": 5.5}, rel=1e-14)
    assert mle.score(mle.Normal, X, {"mu": 0}, fixed={"sigma": 1}) == pytest.approx({"mu": 6})


def test_loglik_broadcasts_over_a_grid_and_drops_missing_rows():
    mu, sigma = np.linspace(0, 4, 5)[:, None], np.array([0.5, 2, -1])
    found = mle.loglik("normal", [1, None, 2, 3], {"mu": mu, "sigma": sigma}, weights=[1, 5, 2, 1])
    expected = stats.norm.logpdf(np.reshape([1, 2, 2, 3], (4, 1, 1)), mu, sigma).sum(axis=0)
    assert found.dtype == np.float64
    np.testing.assert_allclose(found, expected, rtol=1e-13)


def test_loglik_can_be_traced():
    slope = jax.grad(lambda mu: mle.loglik(mle.Normal, X, {"mu": mu, "sigma": 1}))(0.0)
    assert slope == pytest.approx(6)


def test_information_of_the_gamma():
    found = mle.information(mle.Gamma, X, {"rate": 0.5, "shape": 2})
    np.testing.assert_allclose(found, 3 * np.array([[special.polygamma(1, 2), -2], [-2, 8]]), 1e-12)


def test_gev_score_at_shape_zero():
    z = np.array([-1, 0.3, 2.5])
    found = mle.score(mle.GEV, z, {"loc": 0, "scale": 1, "shape": 0})["shape"]
    assert found == pytest.approx(np.sum(z**2 / 2 * (1 - np.exp(-z)) - z), rel=1e-13)


def test_bad_calls():
    with pytest.raises(ValueError, match="needs a value for sigma"):
        mle.loglik(mle.Normal, X, {"mu": 0})
    with pytest.raises(ValueError, match=r"-1\.0 at position 1"):
        mle.loglik(mle.Poisson, [1, -1], {"rate": 1})


@pytest.mark.parametrize(
    "point", [ORIGIN, {"mu": 2, "sigma": (2 / 3) ** 0.5}, {"mu": 9, "sigma": 1e-3}]
)
def test_check_score_passes_a_right_score(point):
    assert mle.check_score(mle.Normal, X, point, normal_score).ok


def test_check_score_catches_a_slip():
    def slipped(x, mu, sigma):
        return {**normal_score(x, mu, sigma), "sigma": -normal_score(x, mu, sigma)["sigma"]}

    check = mle.check_score(mle.Normal, X, ORIGIN, slipped)
    assert not check.ok
    assert check.agrees == {"mu": True, "sigma": False}
    assert "opposite sign" in str(check)


def test_check_score_catches_wrong_autodiff():
    @mle.model(mu=mle.real)
    def hidden(x, mu):
        return -((x - jax.lax.stop_gradient(mu)) ** 2)

    assert not mle.check_score(hidden, X, {"mu": 0}, lambda x, mu: {"mu": 0}).ok


def test_closed_forms():
    assert mle.closed_form(mle.NormalVariance, X) == pytest.approx({"mu": 2, "variance": 2 / 3})
    held = mle.closed_form(mle.NormalVariance, X, fixed={"mu": 0})
    assert held == pytest.approx({"mu": 0, "variance": 14 / 3})
    rates = mle.closed_form(mle.Poisson, [[0, 0], [1, 4], [1, -1], []])["rate"]
    np.testing.assert_array_equal(rates, [0, 2.5, np.nan, np.nan])
    with pytest.raises(ValueError, match="no closed-form"):
        mle.closed_form(mle.Gamma, X)


def test_a_closed_form_that_a_held_value_breaks_is_refused():
    model = my_normal.using(closed_form=lambda x, weights: {"mu": 2.0, "sigma": (2 / 3) ** 0.5})
    with pytest.raises(ValueError, match="no closed form with mu fixed"):
        mle.closed_form(model, X, fixed={"mu": 0})
    assert mle.check_closed_form(model, [1, 2, 6]).max_error > 0.1


def test_the_loop_reaches_the_closed_form_from_far_away():
    generator = np.random.default_rng(0)
    sizes = 10 ** generator.uniform(-6, 6, (2, 1000, 1))
    x = sizes[0] * (generator.normal(size=(1000, 30)) + np.minimum(sizes[1], 1e3))
    check = mle.check_closed_form(mle.Normal, x)
    assert check.max_error < 1e-10
    assert check.steps.min() > 1
    np.testing.assert_allclose(check.fit.params["sigma"], x.std(axis=1), rtol=1e-10)
