"""A negative binomial regression for each of 20,000 genes, and a p-value for the treatment."""

import numpy as np

import jaxmle as mle


def simulate_counts(generator, genes, treated, log_depth):
    effect = np.where(np.arange(genes) < genes // 10, 1.5, 0)[:, None]
    mean = np.exp(generator.normal(2, 2.5, (genes, 1)) + effect * treated + log_depth)
    return generator.negative_binomial(8, 8 / (8 + mean))


def main(genes=20_000):
    generator = np.random.default_rng(0)
    treated, log_depth = np.repeat([0, 1], 12), generator.normal(0, 0.3, 24)
    counts = simulate_counts(generator, genes, treated, log_depth)
    shared = {"data": {"treated": treated}, "offset": {"mu": log_depth}}
    null = mle.fit_many(mle.NegativeBinomial, counts, **shared)
    fits = mle.fit_many(mle.NegativeBinomial, counts, formulas={"mu": "~ treated"}, **shared)
    print(fits, mle.lr_test(null, fits), sep="\n\n")
    return fits


if __name__ == "__main__":
    main()
