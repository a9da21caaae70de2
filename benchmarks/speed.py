"""Time `fit_many` and `fit` beside the fastest peers, in one run, and compare the answers.

    python benchmarks/speed.py [--datasets 20000]

Rfast needs R (`micromamba create -n r -c conda-forge r-base=4.4 r-rfast`). Put Rscript on the
PATH, or name it in the variable RSCRIPT.
"""

import argparse
import functools
import warnings

import jax.numpy as jnp
import numpy as np
import peers
from scipy import stats
from timing import best_time, print_header, print_machine, print_row

import jaxmle as mle


@mle.model(shape=mle.positive, scale=mle.positive)
def users_weibull(x, shape, scale):
    return jnp.log(shape / scale) + (shape - 1) * jnp.log(x / scale) - (x / scale) ** shape


def weibull_in_logs(x, shape, scale):
    z = shape * (jnp.log(x) - jnp.log(scale))
    return jnp.log(shape) + z - jnp.exp(z) - jnp.log(x)


def weibull_moments(x):
    shape = 1.2825 / jnp.log(x).std()
    return jnp.array([shape, jnp.exp(jnp.log(x).mean() + 0.5772 / shape)])


def compare(job, ours, count, rivals):
    """A row for each rival: (name, its measurement, the speed-up aimed for)."""

    def everything():
        fits = ours()
        return fits.params, fits.stderr, fits.status

    seconds, (params, stderr, status) = best_time(everything)
    before = seconds
    converged = np.atleast_1d(status) == "converged"
    for name, measure, target in rivals:
        if (measured := measure()) is None:
            print_row(job, f"{seconds / count * 1e6:.3g}", f"{name}: not installed", *[""] * 4)
            continue
        theirs, estimates = measured
        # Both sides of the peer's turn, since a shared machine's speed drifts.
        seconds = min(before, after := best_time(everything)[0])
        before = after
        gaps = [
            np.abs(np.atleast_1d(params[key])[: len(found)] - found)
            / np.atleast_1d(stderr[key])[: len(found)]
            for key, found in estimates.items()
        ]
        gap = np.max(gaps, axis=0)
        agree = np.mean(gap[converged[: len(gap)]] < 0.01)
        ratio = theirs * count / seconds
        cells = (f"{seconds / count * 1e6:.3g}", name, f"{theirs * 1e6:,.5g}", f"{ratio:,.4g}x")
        print_row(job, *cells, f"{target:,g}x", f"{agree:.1%}")


def dirty_batch(clean):
    """5% of the datasets are constant, empty, single-valued or invalid. The peer is a clean run."""
    dirty = clean.copy()
    dirty[::80], dirty[1::80], dirty[2::80, 1:], dirty[3::80, 0] = 1.5, np.nan, np.nan, -1

    def clean_run():
        seconds, fits = best_time(lambda: mle.fit_many(mle.Weibull, clean))
        return seconds / len(clean), fits.params

    rival = ("the same, all clean", clean_run, 0.5)
    compare("Weibull, 5% bad", lambda: mle.fit_many(mle.Weibull, dirty), len(clean), [rival])


def main(count):
    generator = np.random.default_rng(2024)

    def varied(low, high):
        return np.exp(generator.uniform(np.log(low), np.log(high), (count, 1)))

    def batch(job, model, x, *rivals, **options):
        bound = [(name, functools.partial(measure, x), target) for name, measure, target in rivals]
        compare(job, lambda: mle.fit_many(model, x, **options), len(x), bound)

    print_machine()
    print_header("job", "ours, µs a fit", "peer", "peer, µs a fit", "speed-up", "target", "agree")
    partial, size, both = functools.partial, (count, 200), ("shape", "scale")
    weibull = varied(0.5, 20) * generator.weibull(varied(0.7, 4), size)
    scipy_weibull = partial(peers.scipy_loop, lambda x: stats.weibull_min.fit(x, floc=0)[::2], both)
    batch(
        "Weibull",
        mle.Weibull,
        weibull,
        ("Rfast, parallel", partial(peers.rfast, "colweibull.mle(x, parallel = TRUE)", both), 3),
        (
            "vmap of optax.lbfgs",
            partial(peers.vmapped_lbfgs, weibull_in_logs, both, weibull_moments),
            12,
        ),
        (
            "the same, in blocks of 250",
            partial(peers.vmapped_lbfgs, weibull_in_logs, both, weibull_moments, block=250),
            12,
        ),
        ("scipy loop", scipy_weibull, 750),
    )
    dirty_batch(weibull)
    gamma = generator.gamma(varied(0.5, 20), varied(0.1, 10), size)
    batch(
        "Gamma",
        mle.Gamma,
        gamma,
        ("Rfast", partial(peers.rfast, "colgammamle(x)", ("shape", "rate")), 2),
    )
    normal = generator.normal(varied(1, 100), varied(0.1, 10), size)
    batch("Normal", mle.Normal, normal, ("NumPy mean and std", peers.numpy_moments, 0.67))

    shapes = generator.uniform(-0.2, 0.3, (count, 1))
    gev = stats.genextreme.rvs(
        -shapes, varied(10, 50), varied(2, 10), (count, 50), random_state=generator
    )
    scipy_gev = partial(
        peers.scipy_loop,
        lambda x: np.multiply(stats.genextreme.fit(x), [-1, 1, 1]),
        ("shape", "loc", "scale"),
    )
    batch("GEV, n = 50", mle.GEV, gev, ("scipy loop", scipy_gev, 1000))
    t = varied(1, 10) + varied(0.5, 5) * generator.standard_t(varied(2, 15), size)
    scipy_t = partial(peers.scipy_loop, stats.t.fit, ("df", "loc", "scale"))
    batch("Student t", mle.StudentT, t, ("scipy loop", scipy_t, 1000))

    same_start = partial(
        peers.vmapped_lbfgs, users_weibull.log_density, both, lambda x: jnp.array([1.0, x.mean()])
    )
    start = {"shape": 1, "scale": weibull.mean(axis=1)}
    batch(
        "Weibull, user-written",
        users_weibull,
        weibull,
        ("vmap of optax.lbfgs", same_start, 4),
        start=start,
    )
    repeated = np.tile(weibull[0], (100, 1))
    compare(
        "One Weibull `fit`",
        lambda: mle.fit(mle.Weibull, weibull[0]),
        1,
        [("scipy", lambda: one(scipy_weibull(repeated)), 5)],
    )


def one(measured):
    seconds, estimates = measured
    return seconds, {name: values[:1] for name, values in estimates.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--datasets", type=int, default=20_000)
    warnings.simplefilter("ignore", mle.FitWarning)
    main(parser.parse_args().datasets)
