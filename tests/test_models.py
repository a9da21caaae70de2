"""Models that users write."""

import jax
import jax.numpy as jnp
import jax.scipy.stats as densities
import numpy as np
import pytest
from helpers import assert_same_fit, my_normal
from scipy import optimize, special, stats

import jaxmle as mle

GENERATOR = np.random.default_rng(0)


@pytest.mark.parametrize(("shift", "factor"), [(5, 2), (0, 1e-12), (1e12, 1e11), (1e9, 1)])
def test_a_users_normal_needs_no_start_in_any_units(shift, factor):
    x = shift + factor * GENERATOR.normal(size=300)
    fit = mle.fit(my_normal, x)
    assert fit.converged
    assert fit.params["sigma"] == pytest.approx(x.std(), rel=1e-9, abs=0)
    assert abs(fit.params["mu"] - x.mean()) <= 1e-9 * factor + 2 * np.spacing(shift)


def test_a_users_weibull_with_powers():
    @mle.model(shape=mle.positive, scale=mle.positive)
    def weibull(x, shape, scale):
        return jnp.log(shape / scale) + (shape - 1) * jnp.log(x / scale) - (x / scale) ** shape

    x = 300 * GENERATOR.weibull(1.5, (5, 80))
    assert_same_fit(mle.fit_many(weibull, x), mle.fit_many(mle.Weibull, x))


def test_an_undeclared_argument_is_a_column():
    @mle.model(top=mle.real, rate=mle.positive, sigma=mle.positive)
    def growth(y, top, rate, sigma, dose):
        return densities.norm.logpdf(y, top * (1 - jnp.exp(-rate * dose)), sigma)

    dose = np.linspace(0.5, 10, 30)
    y = 8 * (1 - np.exp(-0.4 * dose)) + GENERATOR.normal(0, 0.3, (3, 30))
    fits = mle.fit_many(growth, y, data={"dose": dose})
    expected, _ = optimize.curve_fit(
        lambda d, top, rate: top * (1 - np.exp(-rate * d)), dose, y[1], xtol=1e-14, ftol=1e-14
    )
    assert [fits.params["top"][1], fits.params["rate"][1]] == pytest.approx(expected, rel=1e-7)


def test_a_vector_parameter_with_a_matrix_column():
    @mle.model(beta=mle.vector(6), sigma=mle.interval(0.01, 50))
    def linear(y, beta, sigma, row):
        return densities.norm.logpdf(y, row @ beta, sigma)

    design = GENERATOR.normal(size=(90, 6))
    y = design @ np.arange(6) + GENERATOR.normal(size=90)
    fit = mle.fit(linear, y, data={"row": design})
    beta, (squares,), *_ = np.linalg.lstsq(design, y)
    np.testing.assert_allclose(fit.params["beta"], beta, rtol=1e-9)
    np.testing.assert_allclose(
        fit.cov[:6, :6], squares / 90 * np.linalg.inv(design.T @ design), 1e-8
    )
    assert "beta[5]" in str(fit)


def test_ordered_cut_points():
    @mle.model(cuts=mle.ordered(2))
    def ordinal(x, cuts):
        return jnp.log(jnp.diff(jax.nn.sigmoid(cuts), prepend=0, append=1)[x.astype(int)])

    fit = mle.fit(ordinal, [0, 1, 2], weights=[2, 5, 3])
    np.testing.assert_allclose(fit.params["cuts"], special.logit([0.2, 0.7]), rtol=1e-9)


def test_a_changed_outside_variable_is_noticed():
    offsets, shift = np.array([1.0, 2.0]), 0.1

    @mle.model(mu=mle.real)
    def shifted(x, mu):
        return -0.5 * (x - mu - jnp.sum(offsets) - shift) ** 2

    assert mle.fit(shifted, [4, 6]).params["mu"] == pytest.approx(1.9, rel=1e-13)
    offsets[0] = 3
    assert mle.fit(shifted, [4, 6]).params["mu"] == pytest.approx(-0.1, rel=1e-13)
    shift += 1e-9
    assert mle.fit(shifted, [4, 6]).params["mu"] == pytest.approx(-0.1 - 1e-9, rel=1e-13)
    assert (jnp.ones(2) * offsets).dtype == np.float32


def test_missing_functions_are_named_and_others_derived():
    with pytest.raises(ValueError, match="needs a quantile function"):
        my_normal.quantile(0.5, mu=0, sigma=1)
    model = my_normal.using(logcdf=lambda x, mu, sigma: densities.norm.logcdf(x, mu, sigma))
    assert model.quantile(0.975, mu=1, sigma=2) == pytest.approx(stats.norm.ppf(0.975, 1, 2))
    with jax.enable_x64(True):
        slope = jax.grad(lambda sigma: model.quantile(0.975, mu=1, sigma=sigma))(2.0)
    assert float(slope) == pytest.approx(stats.norm.ppf(0.975))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, mu: jnp.stack([x, mu]), r"one real number.*shape \(2,\)"),
        (lambda x, mu: np.exp(x - mu), "jax.numpy in place of numpy"),
        (lambda x, mu: x if x > mu else mu, "jnp.where in place of if"),
        (lambda x, mean: x - mean, "declares the parameter 'mu'"),
    ],
)
def test_a_faulty_model_is_named(function, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mle.fit(mle.model(mu=mle.real)(function), [1, 2])


def test_an_array_shared_with_a_float32_jit_keeps_its_digits():
    shares = np.array([0.1, 0.2])
    users_own = jax.jit(lambda value: jnp.sum(shares * value))
    users_own(1.0)

    @mle.model(mu=mle.real)
    def scaled(x, mu):
        return -0.5 * (x - jnp.sum(jnp.asarray(shares) * mu)) ** 2

    assert mle.fit(scaled, [2, 4]).params["mu"] == pytest.approx(10, rel=1e-13)
    assert users_own(1.0) == pytest.approx(0.3)
