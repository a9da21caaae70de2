"""Formulas and offsets. Expected values are least squares, group means or scipy's."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_fit, my_normal, quietly
from scipy import optimize, special

import jaxmle as mle

generator = np.random.default_rng(4)
X = generator.normal(size=30)
Y = 1 + 2 * X + generator.normal(size=30)
LINE = {"formulas": {"mu": "~ x"}}


def coefficients(fit):
    return np.array([fit.params["mu.Intercept"], fit.params["mu.x"]])


@pytest.mark.parametrize(("shift", "factor"), [(0, 1), (2000, 1), (1.7e9, 60), (0, 1e12)])
def test_raw_columns_fit_as_well_as_centred_ones(shift, factor):
    x = shift + factor * X
    (slope, _), cov = np.polyfit(x - x.mean(), Y, 1, cov=True)
    fit = mle.fit(mle.Normal, Y, data={"x": x}, **LINE)
    assert fit.params["mu.x"] == pytest.approx(slope, rel=1e-7, abs=0)
    assert fit.stderr["mu.x"] == pytest.approx(np.sqrt(cov[0, 0] * 28 / 30), rel=1e-7, abs=0)


def test_users_model_takes_a_formula():
    fit = mle.fit(my_normal, Y, data={"x": X}, **LINE)
    np.testing.assert_allclose(coefficients(fit), np.polyfit(X, Y, 1)[::-1], rtol=1e-9)


def test_shared_design_with_gaps_equals_single_fits():
    y, x = Y + generator.normal(size=(40, 30)), np.where(np.arange(30) == 3, np.nan, X)
    y[generator.random(y.shape) < 0.2] = np.nan
    fits = mle.fit_many(mle.Normal, y.T, axis=0, data={"x": x}, **LINE)
    for row, fit in zip(y, fits, strict=True):
        kept = ~np.isnan(row + x)
        assert fit.nobs == kept.sum()
        np.testing.assert_allclose(coefficients(fit), np.polyfit(x[kept], row[kept], 1)[::-1])


def test_own_rows_in_every_form():
    x, y = [X[:10], 1e9 + 1e3 * X[10:]], [Y[:10], Y[10:]]
    ragged = mle.fit_many(mle.Normal, y, data={"x": x}, **LINE)
    slopes = [np.polyfit(own - own.mean(), values, 1)[0] for own, values in zip(x, y, strict=True)]
    np.testing.assert_allclose(ragged.params["mu.x"], slopes, rtol=1e-8)
    table = pd.DataFrame({"x": np.concatenate(x), "y": Y, "g": ["a"] * 10 + ["b"] * 20})
    assert_same_fit(mle.fit_many(mle.Normal, "y", data=table[::-1], by="g", **LINE), ragged)
    square = mle.fit_many(mle.Normal, Y.reshape(2, 15), data={"x": X.reshape(2, 15)}, **LINE)
    assert square.params["mu.x"][1] == pytest.approx(np.polyfit(X[15:], Y[15:], 1)[0])


def test_missing_covariate_drops_its_row_from_every_formula():
    data = {"x": X, "g": [None, *["a"] * 14, *["b"] * 14, "only where y is missing"]}
    y, formulas = np.r_[Y[:-1], np.nan], {"mu": "~ x", "sigma": "~ g"}
    fit = mle.fit(mle.Normal, y, data=data, formulas=formulas)
    kept = {name: values[1:-1] for name, values in data.items()}
    assert_same_fit(fit, mle.fit(mle.Normal, Y[1:-1], data=kept, formulas=formulas))
    assert "2 missing dropped" in str(fit)


def test_integer_columns_do_not_overflow():
    money = (1e10 * (3 + X)).astype(int)
    fit = mle.fit(mle.Normal, Y, data={"x": money}, formulas={"mu": "~ I(x ** 2)"})
    assert fit.params["mu.I(x ** 2)"] == pytest.approx(
        np.polyfit(money**2.0, Y, 1)[0], rel=1e-9, abs=0
    )


def test_start_fixed_and_bounds_name_coefficients():
    x = X + 2000
    held = mle.fit(mle.Normal, Y, data={"x": x}, fixed={"mu.x": 0.3}, **LINE)
    np.testing.assert_allclose(coefficients(held), [(Y - 0.3 * x).mean(), 0.3], rtol=1e-12)
    assert held.aic == pytest.approx(4 - 2 * held.loglik)
    bounded = quietly(mle.fit, mle.Normal, Y, data={"x": x}, bounds={"mu.x": (0, 0.3)}, **LINE)
    assert bounded.at_boundary["mu.x"]
    np.testing.assert_allclose(coefficients(bounded), coefficients(held), rtol=1e-10)
    path = mle.fit(mle.Normal, Y, data={"x": x}, start={"mu.x": 7}, trace=True, **LINE).trace
    np.testing.assert_allclose(path.params["mu.x"][[0, -1]], [7, np.polyfit(X, Y, 1)[0]])


def test_offset_alone_keeps_the_natural_parameter():
    fit = mle.fit(mle.Poisson, [3, 8, 1], offset={"rate": np.log([10, 30, 8])})
    assert (fit.params["rate"], fit.stderr["rate"]) == pytest.approx((12 / 48, 12**0.5 / 48))


def test_genes():
    counts = np.array([[5, 40, 9, 70, 3, 22], [4, 5, 6, 9, 10, 11], [3, 30, 12, 0, 0, 0], [0] * 6])
    options = {"data": {"g": list("aaabbb")}, "formulas": {"mu": "~ g"}, "offset": {"mu": 1.0}}
    fits = quietly(mle.fit_many, mle.NegativeBinomial, counts, **options)
    assert fits.status.tolist() == ["converged", "boundary", "boundary", "boundary"]
    with np.errstate(all="ignore"):
        first, second = np.log(counts.reshape(4, 2, 3).mean(axis=2)).T
        np.testing.assert_allclose(fits.params["mu.Intercept"], first - 1, rtol=1e-8)
        np.testing.assert_allclose(fits.params["mu.g[T.b]"], second - first, rtol=1e-8)
    assert fits.params["size"][1] == np.inf
    assert fits.stderr["mu.Intercept"][1] == pytest.approx(15**-0.5)


def test_separation_is_found_where_linear_programming_finds_it():
    design = np.column_stack([np.ones(12), X[:12], Y[:12] - 2 * X[:12]])
    outcomes = generator.random((100, 12)) < special.expit(design @ [-1, 2, 1])
    data = {"a": 2000 + design[:, 1], "b": 1e5 * design[:, 2]}
    fits = quietly(mle.fit_many, mle.Bernoulli, outcomes, data=data, formulas={"p": "~ a + b"})
    for y, status in zip(outcomes, fits.status, strict=True):
        margins = design * (2 * y - 1)[:, None]
        best = optimize.linprog(-margins.sum(axis=0), -margins, np.zeros(12), bounds=(-1, 1))
        assert status == ("boundary" if best.fun < -1e-7 else "converged")


def test_collinear_columns_are_named():
    data = {"x": X, "a": 0.1 * np.arange(30), "b": 0.3 * np.arange(30)}
    fit = quietly(mle.fit, mle.Normal, Y, data=data, formulas={"mu": "~ a + x + b"})
    assert fit.status == "not_identified"
    assert "do not determine mu.a, mu.b." in fit.message
    expected = np.linalg.lstsq(np.column_stack([np.ones(30), X, data["a"]]), Y)[0]
    np.testing.assert_allclose(coefficients(fit), expected[:2], rtol=1e-8)
    assert fit.aic == pytest.approx(8 - 2 * fit.loglik)


def test_multinomial_logit_of_groups_gives_their_log_odds():
    counts = {"y": [0, 1, 2] * 2, "g": [0, 0, 0, 1, 1, 1], "n": [2, 4, 6, 5, 1, 10]}
    fit = mle.fit(mle.Categorical, "y", data=counts, weights="n", formulas={"p": "~ g"})
    assert list(fit.params) == ["p[1].Intercept", "p[1].g", "p[2].Intercept", "p[2].g"]
    np.testing.assert_allclose(np.exp(list(fit.params.values())), [2, 0.1, 3, 2 / 3])


def test_fifty_coefficients():
    design, y = generator.normal(size=(300, 49)), generator.normal(size=300)
    data = {f"x{index}": column for index, column in enumerate(design.T)}
    fit = mle.fit(mle.Normal, y, data=data, formulas={"mu": " + ".join(data)})
    expected = np.linalg.lstsq(np.column_stack([np.ones(300), design]), y)[0]
    np.testing.assert_allclose(list(fit.params.values())[:-1], expected, rtol=1e-8)


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        ("normal", {"formulas": {"mean": "~ x"}}, "Unknown parameter"),
        ("normal", {"formulas": {"mu": "y ~ x"}}, "must be like"),
        ("normal", {"formulas": {"mu": "~ z"}}, "Cannot evaluate.*`z`"),
        ("normal", {"formulas": {"mu": "~ x +"}}, "Cannot read"),
        ("normal", {"formulas": {"mu": "~ lag(x)"}}, "lagged column"),
        ("normal", {"formulas": {"mu": "~ day"}}, "dates"),
        ("normal", {"formulas": {"mu": "~ short"}}, "each of the 30"),
        ("normal", {"formulas": {"mu": "~ endless"}}, "position 29 is infinite"),
        ("normal", {"fixed": {"mu": 1}, **LINE}, "fix its coefficients"),
        ("laplace", {"formulas": {"loc": "~ x"}}, "kink"),
    ],
)
def test_errors_name_the_cause(model, options, words):
    days = np.arange(30).astype("datetime64[D]")
    data = {"x": X, "day": days, "short": X[:5], "endless": np.r_[X[1:], np.inf]}
    with pytest.raises(ValueError, match=words):
        mle.fit(model, Y, data=data, **options)


def test_an_edge_does_not_hide_a_collinear_column():
    y, data = [2, 3, 2, 4, 5, 4], {"a": [0, 0, 0, 1, 1, 1], "b": [0, 0, 0, 2, 2, 2]}
    fit = quietly(mle.fit, mle.NegativeBinomial, y, data=data, formulas={"mu": "~ a + b"})
    assert (fit.status, fit.aic) == ("boundary", pytest.approx(6 - 2 * fit.loglik))


def test_too_many_levels_are_refused_at_once():
    with pytest.raises(ValueError, match="200,000 levels"):
        mle.fit(
            mle.Normal, np.ones(200_000), data={"g": np.arange(200_000)}, formulas={"mu": "C(g)"}
        )
