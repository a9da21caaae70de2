"""The built-in families, one to a file, and their string names."""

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
from jaxmle.modeling.models import BUILT_IN

FAMILIES = {
    "normal": Normal,
    "normal_variance": NormalVariance,
    "student_t": StudentT,
    "cauchy": Cauchy,
    "laplace": Laplace,
    "logistic": Logistic,
    "gumbel": Gumbel,
    "gev": GEV,
    "skew_normal": SkewNormal,
    "exponential": Exponential,
    "gamma": Gamma,
    "gamma_mean": GammaMean,
    "lognormal": LogNormal,
    "weibull": Weibull,
    "weibull3": Weibull3,
    "log_logistic": LogLogistic,
    "inverse_gaussian": InverseGaussian,
    "inverse_gamma": InverseGamma,
    "rayleigh": Rayleigh,
    "pareto": Pareto,
    "gpd": GPD,
    "uniform": Uniform,
    "beta": Beta,
    "von_mises": VonMises,
    "bernoulli": Bernoulli,
    "binomial": Binomial,
    "beta_binomial": BetaBinomial,
    "poisson": Poisson,
    "geometric": Geometric,
    "negative_binomial": NegativeBinomial,
    "zero_inflated_poisson": ZeroInflatedPoisson,
    "categorical": Categorical,
    "dirichlet": Dirichlet,
    "multivariate_normal": MultivariateNormal,
}
BUILT_IN.update({family.name: family for family in FAMILIES.values()})
