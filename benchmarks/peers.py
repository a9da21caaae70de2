"""Other fitters. Each gives its seconds per fit and its estimates by name, or None if absent."""

import os
import shutil
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import jax
import jax.numpy as jnp
import numba
import numpy as np
import optax
import optimistix
from timing import best_time

_R_SCRIPT = """
suppressMessages({{library(Rfast); library(evd)}})
arguments <- commandArgs(TRUE)
sizes <- as.integer(arguments[2:3])
x <- matrix(readBin(arguments[1], "double", prod(sizes)), sizes[2])
repeats <- if (ncol(x) == 1 && nrow(x) < 1e4) 200 else 1
times <- c()
while (length(times) < 2 || (length(times) < 8 && sum(times) < 1)) {{
  began <- Sys.time()
  for (each in 1:repeats) found <- suppressWarnings({call})
  times <- c(times, as.numeric(Sys.time() - began, units = "secs"))
}}
writeBin(c(min(times) / repeats, as.matrix(found)[, 1:{count}]), arguments[1])
"""


def in_r(call, names, x):
    """Time a call inside R. `x` is a matrix with a dataset in each column, and `v` is a column."""
    rscript = shutil.which(os.environ.get("RSCRIPT", "Rscript"))
    if rscript is None:
        return None
    if "(v" in call:
        safe = f"tryCatch({call}, error = function(e) rep(NA, {len(names)}))"
        x, call = x[:100], f"t(apply(x, 2, function(v) {safe}))"
    with tempfile.TemporaryDirectory() as folder:
        data, script = Path(folder, "data"), Path(folder, "fit.R")
        x.astype(float).tofile(data)
        script.write_text(_R_SCRIPT.format(call=call, count=len(names)))
        if subprocess.run([rscript, script, data, *map(str, x.shape)]).returncode:
            return None
        numbers = np.fromfile(data)
    return numbers[0] / len(x), dict(zip(names, numbers[1:].reshape(len(names), -1), strict=True))


def loop(fit_one, names, datasets, seconds=0.5):
    """Fit the first datasets one by one, for about this long after a warm-up."""
    found, times = [], []
    with warnings.catch_warnings(action="ignore"):
        while sum(times[1:]) < seconds and sum(times) < 10 * seconds:
            began = time.perf_counter()
            found.append(fit_one(datasets[len(found) % len(datasets)]))
            times.append(time.perf_counter() - began)
    columns = np.array(found[: len(datasets)], float).swapaxes(0, 1)
    return np.mean(times[1:] or times), dict(zip(names, columns, strict=False))


def vectorised(estimate, x):
    seconds, found = best_time(lambda: estimate(x), 0.3)
    return seconds / len(x), found


def vmapped_bfgs(log_density, names, start, x):
    """optimistix's BFGS on the logs of positive parameters."""

    def fit_one(row):
        def loss(logs, _):
            return -log_density(row, *jnp.exp(logs)).mean()

        solver = optimistix.BFGS(1e-8, 1e-8)
        return jnp.exp(optimistix.minimise(loss, solver, jnp.log(start(row)), throw=False).value)

    return _time_batch(fit_one, names, x)


def _time_batch(fit_one, names, x):
    with jax.enable_x64(True):
        batch = jax.jit(jax.vmap(fit_one))
        seconds, found = best_time(lambda: np.asarray(batch(x)), 0, 2)
    return seconds / len(x), dict(zip(names, found.T, strict=True))


def numba_weibull(x):
    """Newton's method on the shape's profile equation, derived by hand, on all cores."""

    @numba.njit(parallel=True, fastmath=True)
    def fit(x):
        found = np.empty((2, len(x)))
        for index in numba.prange(len(x)):
            logs = np.log(x[index])
            centre = logs.mean()
            logs -= centre
            shape, step, total = 1.2825 / logs.std(), 1.0, 0.0
            while abs(step) > 1e-10 * shape:
                total = first = second = 0.0
                for value in logs:
                    power = np.exp(shape * value)
                    total, first, second = (
                        total + power,
                        first + power * value,
                        second + power * value**2,
                    )
                mean = first / total
                step = (mean - 1 / shape) / (second / total - mean**2 + 1 / shape**2)
                shape = max(shape - step, shape / 2)
            found[0, index], found[1, index] = (
                shape,
                np.exp(centre + np.log(total / len(logs)) / shape),
            )
        return found

    return vectorised(lambda x: dict(zip(("shape", "scale"), fit(x), strict=True)), x)


def vmapped_lbfgs(log_density, names, start, x):
    """optax's L-BFGS on the logs of positive parameters."""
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

    return _time_batch(fit_one, names, x)
