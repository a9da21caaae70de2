"""Other fitters. Each gives its seconds per fit, and its estimates by name."""

import os
import shutil
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
from timing import best_time

_R_SCRIPT = """
suppressMessages(library(Rfast))
arguments <- commandArgs(TRUE)
sizes <- as.integer(arguments[2:3])
x <- matrix(readBin(arguments[1], "double", prod(sizes)), sizes[2])
best <- Inf
for (repetition in 1:8) {{
  began <- Sys.time()
  found <- {call}
  best <- min(best, as.numeric(Sys.time() - began, units = "secs"))
}}
writeBin(c(best, found[, 1], found[, 2]), arguments[1])
"""


def rfast(call, names, x):
    """Time an Rfast call on the matrix `x`, inside R. None if R or Rfast is absent."""
    rscript = shutil.which(os.environ.get("RSCRIPT", "Rscript"))
    if rscript is None:
        return None
    with tempfile.TemporaryDirectory() as folder:
        data, script = Path(folder, "data"), Path(folder, "fit.R")
        x.tofile(data)
        script.write_text(_R_SCRIPT.format(call=call))
        if subprocess.run([rscript, script, data, *map(str, x.shape)]).returncode:
            return None
        numbers = np.fromfile(data)
    return numbers[0] / len(x), dict(zip(names, numbers[1:].reshape(2, -1), strict=True))


def scipy_loop(fit_one, names, x, count=100):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fit_one(x[0])
        began = time.perf_counter()
        found = np.array([fit_one(row) for row in x[:count]])
        seconds = time.perf_counter() - began
    return seconds / count, dict(zip(names, found.T, strict=True))


def numpy_moments(x):
    seconds, (mean, deviation) = best_time(lambda: (x.mean(axis=1), x.std(axis=1)))
    return seconds / len(x), {"mu": mean, "sigma": deviation}


def vmapped_lbfgs(log_density, names, start, x, block=None):
    """optax's L-BFGS on the logs of positive parameters, on all of `x` at once or in blocks."""
    optimizer = optax.lbfgs()

    def fit_one(row):
        def loss(logs):
            return -log_density(row, *jnp.exp(logs)).mean()

        value_and_grad = optax.value_and_grad_from_state(loss)

        def step(carry):
            logs, state = carry
            value, grad = value_and_grad(logs, state=state)
            updates, state = optimizer.update(
                grad, state, logs, value=value, grad=grad, value_fn=loss
            )
            return optax.apply_updates(logs, updates), state

        def unfinished(carry):
            count = optax.tree.get(carry[1], "count")
            norm = optax.tree.norm(optax.tree.get(carry[1], "grad"))
            return (count == 0) | ((count < 200) & (norm > 1e-7))

        logs = jnp.log(start(row))
        return jnp.exp(jax.lax.while_loop(unfinished, step, (logs, optimizer.init(logs)))[0])

    with jax.enable_x64(True):
        batch = jax.jit(jax.vmap(fit_one))

        blocks = np.array_split(x, len(x) // block if block else 1)
        seconds, found = best_time(lambda: np.concatenate([batch(each) for each in blocks]), 0, 2)
    return seconds / len(x), dict(zip(names, found.T, strict=True))
