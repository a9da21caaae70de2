import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from helpers import assert_same_fit, quietly

import jaxmle as mle

X = [1, 2, 3]
BATCH = np.random.default_rng(0).gamma(3, 1e5, (40, 30))
SEARCH = optax.scale_by_backtracking_linesearch(20)


def test_textbook_gradient_ascent():
    options = {"optimizer": optax.sgd(0.1), "transform": False, "trace": True}
    fit = mle.fit(mle.NormalVariance, X, start={"mu": 0, "variance": 1}, **options)
    np.testing.assert_allclose(fit.trace.params["mu"][:2], [0, 0.6], rtol=1e-14)
    np.testing.assert_allclose(fit.trace.params["variance"][:2], [1, 1.55], rtol=1e-14)
    assert (fit.trace.score["mu"][0], fit.trace.score["variance"][0]) == pytest.approx((6, 5.5))
    assert dict(fit.params) == pytest.approx({"mu": 2, "variance": 2 / 3}, rel=1e-9)
    assert len(fit.trace.loglik) == fit.steps + 1
    assert fit.trace.loglik[-1] == fit.loglik

    # A path longer than one recorded window, checked against the recursion by hand.
    slow = quietly(
        mle.fit,
        mle.NormalVariance,
        X,
        start={"mu": 0},
        fixed={"variance": 300},
        max_steps=1500,
        **options,
    )
    np.testing.assert_allclose(
        slow.trace.params["mu"], 2 - 2 * 0.999 ** np.arange(1501), atol=1e-12
    )
    assert (slow.status, slow.steps) == ("not_converged", 1500)
    assert np.isnan(slow.stderr["mu"])

    with pytest.warns(mle.FitWarning, match="learning rate"):
        lost = mle.fit(mle.NormalVariance, [2, 2.001], start={"mu": 2, "variance": 0.1}, **options)
    assert lost.params["variance"] == 0.1


@pytest.mark.parametrize(
    "optimizer",
    [
        optax.sgd(0.3),
        optax.adam(0.05),
        optax.lbfgs(),
        optax.chain(optax.clip_by_global_norm(1), optax.sgd(0.3, momentum=0.5)),
        optax.chain(mle.newton(), SEARCH),
    ],
    ids=["sgd", "adam", "lbfgs", "chain", "newton with a line search"],
)
def test_any_optimizer_reaches_the_same_maximum(optimizer):
    x = BATCH.copy()
    x[7] = np.nan
    fits = quietly(
        mle.fit_many, mle.Gamma, x, optimizer=optimizer, start={"shape": 1.5, "rate": 4e-6}
    )
    assert fits.steps[fits.converged].min() > 1
    assert_same_fit(fits, quietly(mle.fit_many, mle.Gamma, x), 1e-6)


def test_an_optimizer_that_stands_still_is_not_certified():
    fit = quietly(
        mle.fit, mle.Normal, X, optimizer=optax.sgd(0.0), start={"mu": 1.999}, max_steps=50
    )
    assert (fit.status, fit.params["mu"]) == ("not_converged", 1.999)


def test_start_is_obeyed_and_tol_bounds_the_step():
    start = {"mu": np.array([5.0, -300]), "sigma": 0.01}
    fits = mle.fit_many(mle.Normal, [X, X], start=start, trace=True)
    np.testing.assert_allclose(fits.trace.params["mu"][:, 0], start["mu"])
    np.testing.assert_allclose(fits.trace.params["sigma"][:, 0], 0.01)
    np.testing.assert_array_equal(fits.trace.params["mu"][:, -1], fits.params["mu"])
    assert (np.diff(fits.trace.loglik) > -1e-12).all()
    assert len(fits[0].trace.loglik) == fits.steps[0] + 1

    rough = mle.fit_many(mle.Normal, [X, X], start=start, trace=True, tol=0.01)
    assert (rough.steps < fits.steps).all()
    assert (np.abs(rough.params["mu"] - 2) < 0.011 * rough.stderr["mu"]).all()


def test_newton_is_an_ordinary_optax_transformation():
    def rosenbrock(params):
        return 100 * (params["y"] - params["x"] ** 2) ** 2 + (1 - params["x"]) ** 2

    @jax.jit
    def step(params, state):
        value, gradient = jax.value_and_grad(rosenbrock)(params)
        hessian = jax.hessian(rosenbrock)(params)
        updates, state = mle.newton().update(gradient, state, params, value=value, hessian=hessian)
        return optax.apply_updates(params, updates), state

    params = {"x": jnp.float32(-1.2), "y": jnp.float32(1)}
    state = mle.newton().init(params)
    for _ in range(60):
        params, state = step(params, state)
    assert params == pytest.approx({"x": 1, "y": 1}, abs=1e-4)


def test_a_trace_follows_the_winning_start():
    x = np.random.default_rng(3).standard_t(1, (30, 7))
    fits = quietly(mle.fit_many, mle.StudentT, x, trace=True)
    fits = fits[fits.converged]
    np.testing.assert_array_equal(fits.trace.loglik[:, -1], fits.loglik)
