"""Weibull fits of data that are already on the accelerator, beside a `vmap` of optax's L-BFGS.

    python benchmarks/gpu.py [DATASETS]

Install the build of jax for your accelerator first. Without one, it runs on the CPU and says so.
"""

import sys

import jax
import jax.numpy as jnp
import numpy as np
from jobs import LBFGS_WEIBULL
from timing import best_time, describe_machine

import jaxmle as mle


def main(count=1_000_000):
    print(describe_machine())
    with jax.enable_x64(True):
        x = jnp.asarray(np.random.default_rng(0).weibull(2, (count, 200)))
        sample = x[:100_000]
    seconds, fits = best_time(lambda: mle.fit_many(mle.Weibull, x))
    theirs, found = LBFGS_WEIBULL(sample)
    gap = np.abs(fits.params["shape"][: len(sample)] / found["shape"] - 1).max()
    print(
        f"{count / seconds:,.0f} fits a second, {theirs * count / seconds:.1f}x vmap of optax.lbfgs"
    )
    print(f"{fits.converged.mean():.2%} converged. The shapes differ by {gap:.0e} at most.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
