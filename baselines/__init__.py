"""Other symbolic-regression methods behind one interface, and a runner that compares them."""

from baselines.meijer.function import meijer_g, meijer_g_gradient
from baselines.meijer.metamodel import SymbolicMetamodel
from baselines.meijer.primitive import meijer_primitive
from baselines.meijer.pursuit import PolynomialPursuit, SymbolicPursuit
from baselines.peers.ebm_adapter import EBMRegressor
from baselines.peers.eggp_adapter import EggpRegressor
from baselines.peers.gplearn_adapter import GplearnRegressor
from baselines.peers.operon_adapter import OperonRegressor
from baselines.peers.pysr_adapter import PySRRegressor
from baselines.peers.rils_rols_adapter import RilsRolsRegressor

__all__ = [
    "EBMRegressor",
    "EggpRegressor",
    "GplearnRegressor",
    "OperonRegressor",
    "PolynomialPursuit",
    "PySRRegressor",
    "RilsRolsRegressor",
    "SymbolicMetamodel",
    "SymbolicPursuit",
    "meijer_g",
    "meijer_g_gradient",
    "meijer_primitive",
]
