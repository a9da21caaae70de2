"""Dataframes and xarray give the array fits, under the caller's labels."""

import pickle
import subprocess
import sys

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from helpers import assert_same_fit, my_normal, quietly

import jaxmle as mle

X = np.random.default_rng(7).normal(size=(2, 3, 8))
LONG = {
    "site": np.repeat(["b", "<a>"], 24).tolist(),
    "lot": np.tile(np.repeat([7, 30, 5], 8), 2).tolist(),
    "x": [None, *X.ravel()[1:].tolist()],
}
GRID = xr.DataArray(
    X.transpose(0, 2, 1),
    dims=("lat", "year", "lon"),
    coords={
        "lat": ("lat", [10.0, 20.0], {"units": "degrees"}),
        "year": np.arange(2000, 2008),
        "lon": list("pqr"),
    },
)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_groups_equal_the_array_fit(make):
    order = np.random.default_rng(0).permutation(48)
    data = make({name: [values[row] for row in order] for name, values in LONG.items()})
    fits = mle.fit_many(mle.Normal, "x", data=data, by=["site", "lot"])
    frame = fits.to_frame()
    assert isinstance(frame, pd.DataFrame if make is dict else type(data))
    frame = nw.from_native(frame)
    assert frame.columns == [
        "site",
        "lot",
        "mu",
        "sigma",
        "mu_stderr",
        "sigma_stderr",
        "loglik",
        "nobs",
        "status",
    ]
    assert frame["lot"].to_list() == [5, 7, 30] * 2
    means = pd.DataFrame(LONG).groupby(["site", "lot"])["x"].mean()
    np.testing.assert_allclose(frame["mu"].to_numpy(), means)
    assert_same_fit(fits["b", 30], mle.fit(mle.Normal, X[0, 1]))
    assert fits.sel(lot=7).nobs.tolist() == [8, 7]
    assert "&lt;a&gt;" in fits._repr_html_()
    assert_same_fit(pickle.loads(pickle.dumps(fits)), fits)


@pytest.mark.parametrize(
    "keys",
    [
        [2.0, 2.0, np.nan, 1.0, 1.0],
        pd.array([2**60, 2**60, None, -(2**60), -(2**60)], "Int64"),
        pd.Categorical(["high", "high", None, "low", "low"], ["low", "unused", "high"]),
        pd.to_datetime(["2021-01-01", "2021-01-01", None, "2020-01-01", "2020-01-01"]),
    ],
)
def test_rows_with_no_key_are_counted(keys):
    data = pd.DataFrame({"status": keys, "x": [1, 3, 5, 7, 11]}, index=[9, 9, 3, 2, 1])
    with pytest.warns(mle.FitWarning, match="1 rows had no key"):
        fits = mle.fit_many(mle.Normal, "x", data=data, by="status")
    frame = fits.to_frame()
    assert frame["mu"].tolist() == [9, 2]
    assert frame["status_key"].tolist() == [keys[3], keys[0]]


def test_xarray_keeps_its_coordinates(tmp_path):
    fits = mle.fit_many(mle.Normal, GRID, dim="year", formulas={"mu": "~ year"})
    slopes = GRID.polyfit("year", 1)["polyfit_coefficients"].sel(degree=1, drop=True)
    xr.testing.assert_allclose(fits.to_xarray()["mu.year"], slopes)
    assert fits.sel(lat=20, lon="q").params["mu.year"] == pytest.approx(slopes[1, 1].item())
    assert fits.to_frame()["lon"].tolist() == list("pqrpqr")
    level = fits.quantile([0.1, 0.9], at={"year": 2010})
    assert level.to_xarray()["value"].dims == ("lat", "lon", "probability")
    for number, result in enumerate([fits, fits.confint(), level, level.confint()]):
        result.to_xarray().to_netcdf(tmp_path / f"{number}.nc")
        saved = xr.load_dataset(tmp_path / f"{number}.nc")
        xr.testing.assert_equal(saved, result.to_xarray())
        assert saved["lat"].attrs == {"units": "degrees"}


def test_xarray_options_line_up_by_name():
    mu = xr.DataArray(np.arange(6.0).reshape(3, 2), dims=("lon", "lat"))
    fits = mle.fit_many(mle.Normal, GRID, dim="year", fixed={"mu": mu}, weights=GRID["year"] % 2)
    expected = np.sqrt(((GRID - mu) ** 2)[:, 1::2].mean("year"))
    np.testing.assert_allclose(fits.params["sigma"], expected)
    with pytest.raises(ValueError, match="other coordinates"):
        mle.fit_many(mle.Normal, GRID, dim="year", weights=GRID["year"][::-1])
    with pytest.raises(ValueError, match="'year'"):
        mle.fit_many(mle.Normal, GRID, dim="years")


def test_models_pickle():
    from jaxmle.special import log_gamma

    counts = mle.model(rate=mle.positive)(lambda x, log_rate: x * log_rate - log_gamma(x + 1))
    assert pickle.loads(pickle.dumps(mle.Gamma)) is mle.Gamma
    for model, params in [
        (my_normal, {"mu": 0, "sigma": 2}),
        (counts, {"rate": 2}),
        (mle.zero_inflated("student_t"), {"df": 3, "loc": 0, "scale": 1, "zero": 0.1}),
        (mle.mixture("gamma", 2), {"shape": [1, 2], "rate": [1, 3], "weights": [0.4, 0.6]}),
        (mle.Categorical.sized(3), {"p": [0.2, 0.3, 0.5]}),
    ]:
        assert pickle.loads(pickle.dumps(model)).logpdf(1, **params) == model.logpdf(1, **params)


def test_import_is_light_and_a_missing_extra_is_named(monkeypatch):
    heavy = {
        "pandas",
        "xarray",
        "dask",
        "matplotlib",
        "formulaic",
        "duckdb",
        "narwhals",
        "rich",
        "click",
    }
    code = f"import sys, jaxmle; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
    monkeypatch.setitem(sys.modules, "xarray", None)
    with pytest.raises(ImportError, match=r"jaxmle\[xarray\]"):
        quietly(mle.fit, mle.Normal, [1, 2]).to_xarray()
