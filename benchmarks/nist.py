"""NIST's regressions with sigma free: the linear as formulas, the rest as users' likelihoods.

    python benchmarks/nist.py FOLDER

FOLDER holds linear.json and nonlinear.json: lists with each problem's name, model, x, y,
certified values and, if nonlinear, two starts.
"""

import json
import re
import sys
import warnings
from pathlib import Path

import formulaic
import jax.numpy as jnp
import numpy as np
import pandas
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


def count_digits(found, certified):
    return -np.log10(np.maximum(np.abs(found / certified - 1).max(axis=-1), 1e-15))


def linear(folder):
    print_header("problem", "digits", "NumPy's QR", "status")
    for case in json.loads((folder / "linear.json").read_text()):
        terms = [f"I({term})" for term in re.findall(r"b\d+\*(\S+)", case["model"])]
        formula = f"~ {int('+' in case['model'])} + {' + '.join(terms)}"
        fit = mle.fit(mle.Normal, case["y"], data=case, formulas={"mu": formula})
        columns = {name: np.array(case[name]) for name in case if name.startswith("x")}
        factor, triangle = np.linalg.qr(formulaic.model_matrix(formula, pandas.DataFrame(columns)))
        found = [list(fit.params.values())[:-1], np.linalg.solve(triangle, factor.T @ case["y"])]
        print_row(
            case["name"], *count_digits(np.array(found), case["certified"]).round(1), fit.status
        )
    print()


def nonlinear(folder):
    print_header("problem", "digits from each start", "steps", "status")
    reached = []
    for case in json.loads((folder / "nonlinear.json").read_text()):
        start = {"b": [case["start1"], case["start2"]]}
        model, data = pose(case)
        fits = mle.fit_many(model, [case["y"]] * 2, data=data, start=start)
        digits = count_digits(fits.params["b"], case["certified"])
        reached.extend(digits >= 6)
        print_row(case["name"], digits.round(1), fits.steps, ", ".join(fits.status))
    print(f"\n{sum(reached)} of {len(reached)} runs reach 6 digits.")


if __name__ == "__main__":
    warnings.simplefilter("ignore", mle.FitWarning)
    linear(Path(sys.argv[1]))
    nonlinear(Path(sys.argv[1]))
