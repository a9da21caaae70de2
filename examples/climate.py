"""A GEV with a trend for each grid cell, and the 100-year level in 2020."""

import numpy as np
import xarray as xr

import jaxmle as mle


def simulate_maxima(generator):
    coords = {"year": np.arange(1950, 2021), "lat": np.arange(40, 50), "lon": np.arange(20)}
    noise = mle.GEV.sample((71, 10, 20), loc=30, scale=5, shape=0.1, seed=0)
    noise[generator.random(noise.shape) < 0.05] = np.nan
    maxima = xr.DataArray(noise, coords)
    return maxima + 0.05 * (maxima["year"] - 1950)


def main():
    maxima = simulate_maxima(np.random.default_rng(0))
    fits = mle.fit_many(mle.GEV, maxima, dim="year", formulas={"loc": "~ year"})
    level = fits.quantile(0.99, at={"year": 2020})
    print(fits, level.confint(method="profile").to_xarray(), sep="\n\n")
    return fits


if __name__ == "__main__":
    main()
