"""The user's ``initial_formulas`` as trained trees for a search's first front."""

import difflib
import math
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from deap_kst.constraints.limits import Limits
from deap_kst.estimators.parameters import Constraint
from deap_kst.preprocessing.scaling import AffineScaler
from deap_kst.primitives import PrimitiveSet
from deap_kst.primitives.parsing import list_variable_names, normalise_name
from deap_kst.text.messages import format_list
from deap_kst.training import LamarckianEvaluator
from deap_kst.training.multi_start import fit_constants
from deap_kst.trees import KSTTree
from deap_kst.trees.parsing import ParametricTree, parse_parametric_tree

Parsed = TypeVar("Parsed")

FORMULAS = Constraint(
    "a list of strings",
    lambda value: isinstance(value, list | tuple) and all(isinstance(each, str) for each in value),
)


def parse_initial_formulas(estimator: Any, limits: Limits) -> dict[str, KSTTree]:
    """Return the tree of each formula, or raise ``ValueError`` if the search cannot use it."""
    trees = {}
    for text in estimator.initial_formulas or ():
        prefix = f"initial_formulas has {text!r:.80}"
        tree = parse_user_formula(estimator, text, prefix, limits.pset).tree
        if not limits(tree):
            raise ValueError(
                f"{prefix}, with complexity {tree.complexity:g} and height {tree.height}, which "
                "max_complexity, max_depth, products, primitives or a constraint does not allow"
            )
        trees[text] = tree
    return trees


def parse_user_formula(
    estimator: Any,
    text: str,
    prefix: str,
    pset: PrimitiveSet,
    initial: Mapping[str, float] | None = None,
    train_decimals: bool = True,
) -> ParametricTree:
    """Parse a formula in an estimator's features. Each error message starts with ``prefix``."""
    parse = partial(
        parse_parametric_tree, initial=initial, primitives=pset, train_decimals=train_decimals
    )
    parsed = parse_in_features(estimator, text, prefix, parse)
    if not parsed.tree.features:
        names = estimator._get_feature_names()
        raise ValueError(f"{prefix}, which uses none of the features {names!r:.200}")
    return parsed


def parse_in_features(
    estimator: Any, text: str, prefix: str, parse: Callable[[str, Sequence[str]], Parsed]
) -> Parsed:
    """Return ``parse(text, names)``, unless a column of ``estimator`` would become a constant."""
    names = estimator._get_feature_names()
    encoded_columns = set(estimator._get_column_names()) - set(names)
    if columns := sorted(encoded_columns & set(re.findall(r"\w+", text))):
        raise ValueError(
            f"{prefix}, but column {columns[0]!r} is not numeric. The features are "
            f"{format_list(names)}"
        )
    try:
        parsed = parse(text, names)
    except ValueError as error:
        raise ValueError(f"{prefix}: {error}") from None
    if misspelling := _find_misspelled_feature(text, names):
        raise ValueError(
            f"{prefix}, in which {misspelling[0]!r} would be a constant. Write the feature "
            f"{misspelling[1]!r}, or give the constant a less similar name"
        )
    return parsed


def _find_misspelled_feature(text: str, names: Sequence[str]) -> tuple[str, str] | None:
    """Return a word of ``text`` that is not a feature's name but resembles one, and that name."""
    variables = list_variable_names(text)
    unused = {name.casefold(): name for name in names if normalise_name(name) not in variables}
    for word in variables:
        is_checked = len(word) > 3 and word not in map(normalise_name, names)
        if is_checked and (close := difflib.get_close_matches(word.casefold(), unused, 1, 0.8)):
            return word, unused[close[0]]
    return None


def train_initial_trees(
    trees: dict[str, KSTTree], scaler: AffineScaler, evaluator: LamarckianEvaluator, seed: int
) -> list[KSTTree]:
    """Return each tree in the search's units, at its best optimum from many starts."""
    trained = []
    for text, tree in trees.items():
        tree, loss = fit_constants(scaler.scale_tree(tree), evaluator.data, seed=seed)
        if loss < math.inf:
            trained.append(tree)
        else:
            message = f"initial_formulas has {text!r:.80}, which is undefined on some rows of X"
            warnings.warn(f"{message} and is not used", stacklevel=2)
    return trained
