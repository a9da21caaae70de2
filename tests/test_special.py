"""Special functions and their first and second derivatives, against mpmath."""

import itertools

import jax
import jax.numpy as jnp
import mpmath as mp
import numpy as np
import pytest

from jaxmle import special
from jaxmle.special import elementary, normal, numerical, vectorized


def gamma_tail(upper):
    def exact(shape, log_x):
        x = mp.exp(log_x)
        if x < shape + 1:
            series = mp.hyp1f1(1, shape + 1, x, maxterms=10**6)
            near, is_upper = mp.exp(shape * log_x - x - mp.loggamma(shape + 1)) * series, False
        else:
            near, is_upper = mp.gammainc(shape, x, mp.inf, regularized=True), True
        return mp.log(near) if is_upper == upper else mp.log1p(-near)

    return exact


def beta_tail(a, b, logit):
    x, y = 1 / (1 + mp.exp(-logit)), 1 / (1 + mp.exp(logit))
    if x > (a + 1) / (a + b + 2):
        return mp.log1p(-mp.exp(beta_tail(b, a, -logit)))
    series = mp.hyp2f1(a + b, 1, a + 1, x, maxterms=10**6)
    return a * mp.log(x) + b * mp.log(y) - mp.log(a * mp.beta(a, b)) + mp.log(series)


def log_ncdf(z):
    return mp.log(mp.ncdf(z)) if z < 0 else mp.log1p(-mp.ncdf(-z))


NEAR_ZERO = [-0.9, -0.031, -0.029, -1e-8, 1e-13, 1e-6, 0.029, 0.031, 0.5, 40]
POSITIVE = [1e-8, 1e-3, 0.5, 1, 2, 3.7, 7.999, 8, 8.001, 100, 1e6, 1e15]
GAMMA_POINTS = [
    (shape, np.log(x))
    for shape, x in [
        *itertools.product([0.01, 0.5, 1, 3, 20.5], [1e-30, 0.3, 1.6, 4.1, 25, 800]),
        (1000.5, 990),
        (1000.5, 1100),
        (1e4, 9700),
    ]
]
BETA_POINTS = [
    *itertools.product([0.02, 1, 40], [0.5, 3], [-200, -2, 0.3, 5, 60]),
    (900, 1100, -0.2),
    (900, 1100, -2),
]
CASES = {
    "log1p_ratio": (special.log1p_ratio, lambda t: mp.log1p(t) / t, [*NEAR_ZERO, 1e12]),
    "log1p_ratio_minus_one": (
        elementary.log1p_ratio_minus_one,
        lambda t: mp.log1p(t) / t - 1,
        NEAR_ZERO,
    ),
    "expm1_ratio": (special.expm1_ratio, lambda t: mp.expm1(t) / t, NEAR_ZERO),
    "log1mexp": (special.log1mexp, lambda a: mp.log1p(-mp.exp(a)), [-1e-12, -0.5, -0.8, -300]),
    "log1mexp_exp": (
        elementary.log1mexp_exp,
        lambda a: mp.log(-mp.expm1(-mp.exp(a))),
        [-900, -5, 0, 0.1, 3],
    ),
    "softplus": (special.softplus, lambda a: mp.log1p(mp.exp(a)), [-600, -3, 0, 2, 30]),
    "log_gamma": (special.log_gamma, mp.loggamma, [z for z in POSITIVE if z not in (1, 2)]),
    "stirling_remainder": (
        special.stirling_remainder,
        lambda z: mp.loggamma(z) - (z - 0.5) * mp.log(z) + z - mp.log(2 * mp.pi) / 2,
        POSITIVE,
    ),
    "log_gamma_ratio": (
        special.log_gamma_ratio,
        lambda z, step: mp.loggamma(z + step) - mp.loggamma(z) - step * mp.log(z),
        list(itertools.product([1e-4, 0.7, 9, 1e4, 1e8, 1e15], [0.4, 3, 500])),
    ),
    "log_beta": (
        special.log_beta,
        lambda a, b: mp.log(mp.beta(a, b)),
        [(2, 2), (3, 8), (1e-3, 5), (0.5, 1e4), (1e6, 2e6)],
    ),
    "log_normal_cdf": (
        special.log_normal_cdf,
        log_ncdf,
        [-1e4, -1e3, -26.6, -20.1, -12.1, -11.9, -3, 0.01, 2, 9, 30],
    ),
    "log_mills_ratio": (
        normal.log_mills_ratio,
        lambda z: mp.log(mp.ncdf(-z) / mp.npdf(z)),
        [-3, 0, 4, 12.1, 1e5],
    ),
    "log_scaled_bessel_i0": (
        special.log_scaled_bessel_i0,
        lambda x: mp.log(mp.besseli(0, x)) - x,
        [1e-9, 0.09, 0.11, 3, 39, 41, 1e6, 1e12],
    ),
    "lower_gamma": (
        lambda *a: special.log_incomplete_gamma(*a)[0],
        gamma_tail(False),
        GAMMA_POINTS,
    ),
    "upper_gamma": (lambda *a: special.log_incomplete_gamma(*a)[1], gamma_tail(True), GAMMA_POINTS),
    "lower_beta": (lambda *a: special.log_incomplete_beta(*a)[0], beta_tail, BETA_POINTS),
}


def exact_expansion(function, point):
    """Central differences at 120 digits."""
    with mp.workdps(120):
        point = [mp.mpf(float(value)) for value in point]
        axes = np.eye(len(point), dtype=int)

        def derivative(orders):
            step = mp.mpf(10) ** -30
            return float(mp.diff(function, point, tuple(map(int, orders)), h=step))

        hessian = [[derivative(row + column) for row in axes] for column in axes]
        return float(function(*point)), [derivative(row) for row in axes], hessian


@pytest.mark.parametrize("name", CASES)
def test_value_and_two_derivatives(name):
    ours, exact, points = CASES[name]
    points = np.array(points, float).reshape(len(points), -1)

    def expand(point):
        return *jax.value_and_grad(lambda p: ours(*p))(point), jax.hessian(lambda p: ours(*p))(
            point
        )

    with jax.enable_x64(True):
        values, gradients, hessians = map(np.asarray, jax.jit(jax.vmap(expand))(points))
    for index, point in enumerate(points):
        value, gradient, hessian = exact_expansion(exact, point)
        message = f"at {point}"
        # Entries that are tiny beside the gradient cannot matter to a Newton step.
        floor = 1e-14 * np.abs(np.divide(gradient, np.maximum(np.abs(point), 1))).max() + 1e-290
        np.testing.assert_allclose(values[index], value, rtol=1e-11, atol=1e-290, err_msg=message)
        np.testing.assert_allclose(gradients[index], gradient, 1e-10, 1e-290, err_msg=message)
        np.testing.assert_allclose(hessians[index], hessian, 1e-9, floor, err_msg=message)


def test_plain_calls_return_float64():
    value = special.log_gamma([3, 5])
    assert value.dtype == np.float64
    np.testing.assert_allclose(value, np.log([2, 24]), rtol=1e-14)
    assert not jax.config.jax_enable_x64


def test_vectorized_logarithms_are_within_two_ulps():
    generator = np.random.default_rng(0)
    wide = 10 ** generator.uniform(-300, 300, 20_000)
    narrow = generator.uniform(-1, 1, 20_000) * 10 ** generator.uniform(-20, 0, 20_000)
    edges = np.array([0, -1, -2, 1, np.inf, -np.inf, np.nan])
    with jax.enable_x64(True), np.errstate(all="ignore"):
        for ours, exact, x in [
            (vectorized.log, np.log, np.r_[wide, 1 + narrow, edges]),
            (vectorized.log1p, np.log1p, np.r_[wide, narrow, edges]),
        ]:
            np.testing.assert_allclose(np.asarray(ours(x)), exact(x), rtol=4.5e-16)


def test_first_true_is_exact():
    targets = np.array([-1e300, -2.5, 0.0, 1e-200, 3.0, np.inf])
    with jax.enable_x64(True):
        found = numerical.first_true(lambda x: x >= targets, jnp.asarray(targets))
    np.testing.assert_array_equal(found, targets)
