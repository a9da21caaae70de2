import os
import pickle

import dask.array as da
import numpy as np
import xarray as xr
from distributed import Client, LocalCluster
from helpers import assert_same_fit, my_normal, quietly

import jaxmle as mle

X = np.random.default_rng(8).normal(size=(5, 4, 12))
X[1, 2, 3] = np.inf


def test_blocks_equal_the_array_fit(compiles):
    lazy = xr.DataArray(X, dims=("a", "b", "t")).chunk(a=2, b=3, t=5)
    mu = X[..., 0]
    expected = quietly(mle.fit_many, mle.Normal, X, fixed={"mu": mu})
    compiles.clear()
    fits = quietly(mle.fit_many, mle.Normal, lazy, dim="t", fixed={"mu": mu})
    assert not compiles
    assert_same_fit(fits, expected)
    assert "position 3" in fits.message[1, 2]
    found = (each[1].confint(method="profile")["sigma"] for each in (fits, expected))
    np.testing.assert_allclose(*found)


def test_a_worker_that_dies_midway_costs_nothing(tmp_path):
    marker = tmp_path / "died"

    def die_once(block, block_id=None):
        if block_id[0] == 3 and not marker.exists():
            marker.touch()
            os._exit(1)
        return block

    lazy = da.from_array(X, chunks=(1, 4, 12)).map_blocks(die_once, meta=X[:0, :0, :0])
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 2}
    with LocalCluster(n_workers=2, processes=True, **settings) as cluster, Client(cluster):
        fits = quietly(mle.fit_many, my_normal, lazy)
    assert marker.exists()
    assert_same_fit(fits, quietly(mle.fit_many, my_normal, X))


def test_a_pickle_does_not_write_out_a_shared_design():
    y = np.tile(X[0, 0], (30, 1))
    data = {name: np.random.default_rng(ord(name)).normal(size=12) for name in "abcd"}
    fits = mle.fit_many(mle.Normal, y, data=data, formulas={"mu": "~ a + b + c + d"})
    design = pickle.loads(pickle.dumps(fits))._selection.task.datasets.columns[":design:mu"]
    assert design.strides[0] == 0
