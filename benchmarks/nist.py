"""NIST's nonlinear regressions, posed as user-written normal likelihoods with sigma free.

    python benchmarks/nist.py FOLDER

FOLDER holds nonlinear.json: a list with each problem's name, model, x, y, two starts and
certified values.
"""

import json
import re
import sys
import warnings
from pathlib import Path

import jax.numpy as jnp
import numpy as np
from jax.scipy.stats import norm
from timing import print_header, print_row

import jaxmle as mle

FUNCTIONS = {name: getattr(jnp, name) for name in ("exp", "log", "sin", "cos", "arctan", "pi")}


def pose(case):
    formula = compile(re.sub(r"\bb(\d+)", r"b[\1 - 1]", case["model"]), case["name"], "eval")

    names = [name for name in ("x", "x1", "x2") if name in case]

    @mle.model(b=mle.vector(len(case["certified"])), sigma=mle.positive)
    def likelihood(y, b, sigma, row):
        columns = {name: row[index] for index, name in enumerate(names)}
        return norm.logpdf(y, eval(formula, {**FUNCTIONS, **columns, "b": b}), sigma)

    return likelihood, {"row": np.transpose([case[name] for name in names])[None]}


def main(folder):
    print_header("problem", "digits from each start", "steps", "status")
    reached = []
    for case in json.loads((folder / "nonlinear.json").read_text()):
        start = {"b": [case["start1"], case["start2"]]}
        model, data = pose(case)
        fits = mle.fit_many(model, [case["y"]] * 2, data=data, start=start)
        errors = np.abs(fits.params["b"] / case["certified"] - 1).max(axis=1)
        digits = -np.log10(np.maximum(errors, 1e-11))
        reached.extend(digits >= 6)
        print_row(case["name"], digits.round(1), fits.steps, ", ".join(fits.status))
    print(f"\n{sum(reached)} of {len(reached)} runs reach 6 digits.")


if __name__ == "__main__":
    warnings.simplefilter("ignore", mle.FitWarning)
    main(Path(sys.argv[1]))
