"""Methods: estimators named by a line of text, such as ``operon(standardize=True)``."""

import ast
import inspect
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sklearn.linear_model import RidgeCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

BUILT_IN = {
    "kst": "deap_kst:KSTRegressor",
    "smpf": "deap_kst:SMPFRegressor",
    "operon": "baselines:OperonRegressor",
    "pysr": "baselines:PySRRegressor",
    "gplearn": "baselines:GplearnRegressor",
    "sm": "baselines:SymbolicMetamodel",
    "sp": "baselines:SymbolicPursuit",
    "sp-poly": "baselines:PolynomialPursuit",
    "eggp": "baselines:EggpRegressor",
    "rils-rols": "baselines:RilsRolsRegressor",
    "ebm": "baselines:EBMRegressor",
    "metamodel": "baselines.benchmark.black_boxes:Metamodel",
    "ridge": "baselines.benchmark.methods:build_ridge",
}


def build_ridge() -> Pipeline:
    """Return a linear reference. Where it predicts well, the split does not excuse a divergence."""
    return make_pipeline(StandardScaler(), RidgeCV([0.01, 0.1, 1, 10, 100, 1000]))


@dataclass(frozen=True)
class Method:
    """``factory`` is ``module:name`` of a class or function that returns an estimator."""

    name: str
    factory: str
    parameters: Mapping[str, Any] = field(default_factory=dict)

    def build(self, **optional: Any) -> Any:
        """Return an estimator with the method's parameters, and the ``optional`` ones it names."""
        factory = pkgutil.resolve_name(self.factory)
        accepted = inspect.signature(factory).parameters
        arguments = {name: value for name, value in optional.items() if name in accepted}
        return factory(**{**arguments, **self.parameters})


def parse_method(spec: str) -> Method:
    """Read ``NAME`` or ``module:Class``, with optional ``(keyword=literal, ...)``."""
    name, bracket, rest = spec.partition("(")
    if name not in BUILT_IN and ":" not in name:
        raise ValueError(f"Unknown method {name!r}. Give module:Class or one of {list(BUILT_IN)}.")
    method = Method(spec, BUILT_IN.get(name, name), _parse_keywords(rest) if bracket else {})
    try:
        method.build()
    except (ImportError, AttributeError, TypeError) as error:
        raise ValueError(f"Cannot construct the method {spec}: {error}") from error
    return method


def _parse_keywords(text: str) -> dict[str, Any]:
    try:
        call = ast.parse(f"call({text}", mode="eval").body
        if isinstance(call, ast.Call) and not call.args:
            return {str(each.arg): ast.literal_eval(each.value) for each in call.keywords}
    except (SyntaxError, ValueError):
        pass
    raise ValueError(f"A method's parameters must read (keyword=literal, ...), not ({text}")
