import decimal

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import jaxmle as mle

X = [1, 2, 6]


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "x",
    [
        X,
        tuple(X),
        [1, None, 2, np.nan, decimal.Decimal(6)],
        np.array(X, np.uint8),
        np.array(X, np.float32),
        np.array(X, ">f8"),
        read_only(np.array([1.0, 0, 2, 0, 6]))[::2],
        np.ma.masked_equal([1, 2, -999, 6], -999),
        pd.Series([1, 2, None, 6], dtype="Int64"),
        pd.Series([1, pd.NA, 2, 6], dtype=object),
        pd.array([1, 2, None, 6], dtype="Float32"),
        jnp.array(X),
    ],
    ids=lambda x: type(x).__name__,
)
def test_containers(x):
    fit = mle.fit(mle.Poisson, x)
    assert fit.params["rate"] == pytest.approx(3, rel=1e-14)
    assert fit.nobs == 3
    np.testing.assert_allclose(mle.fit_many(mle.Poisson, [x, x]).params["rate"], 3, rtol=1e-14)


@pytest.mark.parametrize(
    "x", [[True, False, True, True], pd.array([True, None, False, True, True])]
)
def test_booleans(x):
    assert mle.fit(mle.Bernoulli, x).params["p"] == pytest.approx(0.75)


def test_masks_survive_in_a_batch():
    x = np.ma.masked_less([[1, 2, -9], [4, -9, 6]], 0)
    np.testing.assert_allclose(mle.fit_many(mle.Poisson, x).params["rate"], [1.5, 5])
    np.testing.assert_allclose(mle.fit_many(mle.Poisson, x.T, axis=0).params["rate"], [1.5, 5])


def test_column_names_stand_for_arrays():
    data = {"dead": [1, 4, 2], "trials": [10, 10, None], "count": [1, 2, 1]}
    fit = mle.fit("binomial", "dead", data=data, weights="count")
    assert fit.params["p"] == pytest.approx(0.3)
    assert "1 missing dropped" in str(fit)


@pytest.mark.parametrize(
    ("model", "x", "options", "message"),
    [
        ("normal", ["1", "2"], {}, "holds the text '1'"),
        ("normal", [1, "n/a"], {}, "holds the text 'n/a'"),
        ("normal", [1j, 2], {}, "complex number"),
        ("normal", np.array(["2020-01-01"], "M8[D]"), {}, "dates"),
        ("normal", "height", {}, "pass data="),
        ("normal", "hieght", {"data": {"height": X}}, "did you mean 'height'"),
        ("normal", [X, X], {}, "use fit_many"),
        ("normal", [X, [1]], {}, "unequal length"),
        ("normal", 3.0, {}, "sequence of observations"),
        ("normal", [], {}, "Nothing was observed"),
        ("normal", [np.nan], {}, "Nothing was observed"),
        ("normal", [1, np.nan, -np.inf], {}, "-inf at position 2 is infinite"),
        ("normal", X, {"weights": [1, -2, 1]}, "weight -2 at position 1"),
        ("normal", X, {"weights": [1]}, "each of the 3 observations"),
        ("poisson", [1, 2.5], {}, "2.5 at position 1 .* whole numbers"),
        ("geometric", [0, 2], {}, "add 1"),
        ("binomial", X, {}, "'trials'"),
        ("binomial", X, {"data": {"trials": 5}}, "6.0 at position 2, with trials = 5"),
        ("weibul", X, {}, "did you mean 'weibull'"),
        (np.mean, X, {}, "@mle.model"),
        ("normal", X, {"fixed": {"sigm": 1}}, "did you mean 'sigma'"),
        ("normal", X, {"strat": {}}, "did you mean 'start'"),
        ("normal", X, {"start": [0, 1]}, "dict by parameter name"),
        ("normal", X, {"start": {"sigma": 0}}, r"start\['sigma'\] must be in \(0, inf\)"),
        ("normal", X, {"start": {"mu": [1, 2]}}, "must have shape"),
        ("normal", X, {"fixed": {"mu": np.nan}}, r"fixed\['mu'\] must be"),
        ("normal", X, {"bounds": {"sigma": (-2, -1)}}, "leaves no room"),
        ("normal", X, {"bounds": {"mu": (0, 1)}, "start": {"mu": 2}}, "outside bounds"),
        ("normal", X, {"max_steps": -1}, "max_steps must be"),
        ("normal", X, {"tol": 0}, "tol must be"),
        ("normal", X, {"optimizer": "adam"}, "optax transformation"),
        ("categorical", X, {"transform": False}, "cannot keep p"),
    ],
)
def test_a_bad_call_names_its_cause(model, x, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mle.fit(model, x, **options)
