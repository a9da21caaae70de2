"""How time and memory grow with the data, and how long a fresh process takes."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from timing import best_time, describe_machine, peak_memory, print_header, print_row

import jaxmle as mle

DATA = "import numpy as np; x = np.random.default_rng(0).weibull(2, (20_000, 200))\n"
OURS = DATA + "import jaxmle; jaxmle.fit_many('weibull', x).params"
THEIRS = f"""{DATA}
import jax, jax.numpy as jnp, optimistix
jax.config.update("jax_enable_x64", True)
def loss(logs, x):
    z = jnp.exp(logs[0]) * (jnp.log(x) - logs[1])
    return -(logs[0] + z - jnp.exp(z)).mean()
solver = optimistix.BFGS(1e-8, 1e-8)
fit = lambda x: optimistix.minimise(loss, solver, jnp.zeros(2), x, throw=False).value
np.asarray(jax.jit(jax.vmap(fit))(x))
"""


def growth(x):
    def seconds(count, size):
        batch = x.ravel()[: count * size].reshape(count, size)
        return best_time(lambda: mle.fit_many(mle.Weibull, batch).params)[0]

    print_header("from", "to", "time, as a multiple (target: at most 11)")
    for small, large in [
        ((10_000, 200), (100_000, 200)),
        ((100_000, 200), (1_000_000, 200)),
        ((5000, 200), (5000, 2000)),
        ((500, 2000), (500, 20_000)),
        ((1, 100_000), (1, 1_000_000)),
        ((1, 1_000_000), (1, 10_000_000)),
    ]:
        shapes = (f"{count:,} x {size:,}" for count, size in (small, large))
        print_row(*shapes, f"{seconds(*large) / seconds(*small):.1f}")


def fresh_process(script, **variables):
    def once():
        began = time.perf_counter()
        subprocess.run([sys.executable, "-c", script], env={**os.environ, **variables}, check=True)
        return time.perf_counter() - began

    return min(once() for _ in range(3))


def main():
    print(describe_machine(), end="\n\n")
    x = np.random.default_rng(0).weibull(2, (1_000_000, 200))
    memory = peak_memory(lambda: mle.fit_many(mle.Weibull, x))
    growth(x)
    print(
        f"\n1,000,000 x 200 takes {memory:.0f} MB beyond the input, with its compile and results."
    )
    with tempfile.TemporaryDirectory() as folder:
        cached = {
            "JAX_COMPILATION_CACHE_DIR": str(Path(folder)),
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        }
        theirs, ours, again = (
            fresh_process(THEIRS),
            fresh_process(OURS),
            fresh_process(OURS, **cached),
        )
    print(
        f"A fresh process fits 20,000 x 200 in {ours:.2f} s, or {again:.2f} s with the compilation "
        f"cache: {ours / theirs:.2f}x and {again / theirs:.2f}x optimistix's {theirs:.2f} s."
    )


if __name__ == "__main__":
    main()
