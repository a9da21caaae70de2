"""Each example runs, and recovers what it simulated or what R gives."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from helpers import quietly


def run(name, *arguments):
    main = runpy.run_path(str(Path(__file__).parent.parent / "examples" / f"{name}.py"))["main"]
    return quietly(main, *arguments)


def test_reliability():
    fits = run("reliability")
    assert fits.status.tolist() == ["converged"] * 3 + ["boundary"]
    assert (abs(fits.params["shape"] - 1.8) < 3 * fits.stderr["shape"])[:3].all()


def test_climate():
    assert run("climate").params["loc.year"].mean() == pytest.approx(0.05, abs=0.006)


def test_genomics():
    fits = run("genomics", 1000)
    assert set(fits.status) == {"converged", "boundary"}
    assert np.nanmedian(fits.params["mu.treated"][:100]) == pytest.approx(1.5, abs=0.1)


def test_research():
    garch, growth, mixture = run("research")
    assert np.all(np.r_[garch.converged, growth.converged, mixture.converged])
    # R's nls with SSlogis, for each tree
    np.testing.assert_allclose(
        growth.params["top"], [154.1632, 218.9983, 158.8294, 225.3041, 207.2579], atol=0.001
    )


def test_monte_carlo():
    for simulated, exact in run("monte_carlo").values():
        assert simulated == pytest.approx(exact, abs=0.013)  # 3 Monte Carlo errors
