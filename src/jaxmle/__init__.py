"""Maximum likelihood for many datasets at once, with JAX and optax."""

from jaxmle import special
from jaxmle.calculus import closed_form, information, loglik, score
from jaxmle.checks import check_closed_form, check_score
from jaxmle.combinations import mixture, zero_inflated
from jaxmle.comparison import compare
from jaxmle.estimation import estimator
from jaxmle.families.bernoulli import Bernoulli
from jaxmle.families.beta import Beta
from jaxmle.families.beta_binomial import BetaBinomial
from jaxmle.families.binomial import Binomial
from jaxmle.families.categorical import Categorical
from jaxmle.families.cauchy import Cauchy
from jaxmle.families.dirichlet import Dirichlet
from jaxmle.families.exponential import Exponential
from jaxmle.families.gamma import Gamma, GammaMean
from jaxmle.families.geometric import Geometric
from jaxmle.families.gev import GEV
from jaxmle.families.gpd import GPD
from jaxmle.families.gumbel import Gumbel
from jaxmle.families.inverse_gamma import InverseGamma
from jaxmle.families.inverse_gaussian import InverseGaussian
from jaxmle.families.laplace import Laplace
from jaxmle.families.log_logistic import LogLogistic
from jaxmle.families.logistic import Logistic
from jaxmle.families.lognormal import LogNormal
from jaxmle.families.multivariate_normal import MultivariateNormal
from jaxmle.families.negative_binomial import NegativeBinomial
from jaxmle.families.normal import Normal, NormalVariance
from jaxmle.families.pareto import Pareto
from jaxmle.families.poisson import Poisson
from jaxmle.families.rayleigh import Rayleigh
from jaxmle.families.skew_normal import SkewNormal
from jaxmle.families.student_t import StudentT
from jaxmle.families.uniform import Uniform
from jaxmle.families.von_mises import VonMises
from jaxmle.families.weibull import Weibull
from jaxmle.families.weibull3 import Weibull3
from jaxmle.families.zero_inflated_poisson import ZeroInflatedPoisson
from jaxmle.fitting import fit, fit_many
from jaxmle.inputs.censoring import censored, interval_censored
from jaxmle.modeling.constraints import (
    covariance,
    greater_than,
    interval,
    ordered,
    positive,
    real,
    simplex,
    unit_interval,
    vector,
)
from jaxmle.modeling.models import Model, model, series_model
from jaxmle.modeling.reparameterization import reparameterize
from jaxmle.modeling.support import Support
from jaxmle.result import Fit, FitWarning
from jaxmle.significance import lr_test, score_test, wald_test
from jaxmle.simulation import simulate
from jaxmle.solve.trust_region import newton

__all__ = [
    "GEV",
    "GPD",
    "Bernoulli",
    "Beta",
    "BetaBinomial",
    "Binomial",
    "Categorical",
    "Cauchy",
    "Dirichlet",
    "Exponential",
    "Fit",
    "FitWarning",
    "Gamma",
    "GammaMean",
    "Geometric",
    "Gumbel",
    "InverseGamma",
    "InverseGaussian",
    "Laplace",
    "LogLogistic",
    "LogNormal",
    "Logistic",
    "Model",
    "MultivariateNormal",
    "NegativeBinomial",
    "Normal",
    "NormalVariance",
    "Pareto",
    "Poisson",
    "Rayleigh",
    "SkewNormal",
    "StudentT",
    "Support",
    "Uniform",
    "VonMises",
    "Weibull",
    "Weibull3",
    "ZeroInflatedPoisson",
    "censored",
    "check_closed_form",
    "check_score",
    "closed_form",
    "compare",
    "covariance",
    "estimator",
    "fit",
    "fit_many",
    "greater_than",
    "information",
    "interval",
    "interval_censored",
    "loglik",
    "lr_test",
    "mixture",
    "model",
    "newton",
    "ordered",
    "positive",
    "real",
    "reparameterize",
    "score",
    "score_test",
    "series_model",
    "simplex",
    "simulate",
    "special",
    "unit_interval",
    "vector",
    "wald_test",
    "zero_inflated",
]
