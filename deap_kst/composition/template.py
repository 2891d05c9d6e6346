"""A template: an outer form with constants and unknown functions. Its text is never evaluated."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from deap_kst.primitives import PrimitiveSet
from deap_kst.primitives.parsing import FUNCTIONS, normalise_name, parse_syntax
from deap_kst.primitives.sets import PrimitiveChoice
from deap_kst.text.names import make_unique_name
from deap_kst.trees import Edge, KSTTree
from deap_kst.trees.building import build_sum, get_terms
from deap_kst.trees.edges import plain
from deap_kst.trees.parsing import parse_parametric_tree
from deap_kst.trees.substitution import substitute_features

MAX_LENGTH, MAX_HEIGHT = 1_000, 20
MAX_FUNCTION_COUNT, MAX_ARGUMENT_COUNT, MAX_CONSTANT_COUNT = 5, 20, 20


class UnknownFunction(NamedTuple):
    """A call in a template. ``arguments`` are edges over the features."""

    text: str
    arguments: tuple[Edge, ...]


@dataclass(frozen=True)
class Template:
    """A parsed template.

    :ivar outer: a tree that reads the value of function ``k`` as feature ``feature_count + k``.
    :ivar constant_indices: for each named constant, its indices in ``outer.numbers``.
    """

    text: str
    outer: KSTTree
    feature_count: int
    constant_indices: dict[str, list[int]]
    functions: Sequence[UnknownFunction]


@dataclass(frozen=True)
class TemplateFormula:
    """A template with values for its constants, and a tree of its arguments for each function."""

    template: Template
    constants: np.ndarray
    trees: tuple[KSTTree, ...]

    @property
    def parameters(self) -> np.ndarray:
        return np.concatenate([self.constants, *(t.numbers[t.program.free] for t in self.trees)])

    def with_parameters(self, parameters: np.ndarray) -> Self:
        counts = [len(self.constants), *(len(tree.program.free) for tree in self.trees)]
        (constants, *slices, _), trees = np.split(parameters, np.cumsum(counts)), []
        for tree, values in zip(self.trees, slices, strict=True):
            numbers = tree.numbers.copy()
            numbers[tree.program.free] = values
            trees.append(KSTTree(tree.program.rebuild(numbers).children))
        return replace(self, constants=constants, trees=tuple(trees))

    def with_tree(self, index: int, tree: KSTTree) -> Self:
        """Return the formula with another tree for one function."""
        return replace(self, trees=(*self.trees[:index], tree, *self.trees[index + 1 :]))

    def build_outer(self) -> KSTTree:
        """Return ``template.outer`` with these constants."""
        outer = self.template.outer
        numbers, groups = outer.numbers.copy(), self.template.constant_indices.values()
        for indices, value in zip(groups, self.constants, strict=True):
            numbers[indices] = value
        return KSTTree(outer.program.rebuild(numbers).children)

    def build_function(self, index: int) -> KSTTree:
        """Return one function as a tree of the features."""
        return substitute_features(self.trees[index], self.template.functions[index].arguments)

    def compute_outer_inputs(self, X: np.ndarray) -> np.ndarray:
        """Return the rows that ``build_outer`` reads: the features, then the functions' values."""
        values = [self.build_function(k).predict(X) for k in range(len(self.trees))]
        return np.column_stack([X[:, : self.template.feature_count], *values])

    def build_tree(self) -> KSTTree:
        """Return the whole formula. It is not normalised, so that it keeps the template's form."""
        functions = (build_sum(*self.build_function(k).edges) for k in range(len(self.trees)))
        features = map(plain, range(self.template.feature_count))
        tree = substitute_features(self.build_outer(), [*features, *functions])
        return KSTTree([term for edge in tree.edges for term in get_terms(edge)])


def parse_template(text: str, names: Sequence[str], primitives: PrimitiveChoice = ()) -> Template:
    """Return the template written in ``text``, or raise ``ValueError``.

    A called letter is an unknown function, and any other name that is not in ``names`` a constant.
    """
    if len(text) > MAX_LENGTH:
        raise ValueError(f"it is longer than {MAX_LENGTH:,} characters")
    listed = [primitive.name for primitive in PrimitiveSet(primitives, 1)] if primitives else []
    extractor = _CallExtractor(text, names, {*FUNCTIONS, *listed, "Symbol"})
    try:
        outer_text = ast.unparse(extractor.visit(parse_syntax(text)))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    calls, placeholders = extractor.calls, extractor.placeholders
    if not calls:
        raise ValueError("it has no unknown function such as f(x). Use fit_formula to fit it")
    _check_count("unknown functions", len(calls), MAX_FUNCTION_COUNT)
    all_names = [*names, *placeholders.values()]
    outer, indices = parse_parametric_tree(outer_text, all_names, None, primitives, False)
    _check_count("constants", len(indices), MAX_CONSTANT_COUNT)
    if both := sorted(indices.keys() & calls.keys()):
        raise ValueError(f"{both[0]} is both a constant and a function. A product needs a *")
    cancelled = [name for k, name in enumerate(calls, len(names)) if k not in outer.features]
    if cancelled := cancelled + [name for name in indices if not indices[name]]:
        raise ValueError(f"{cancelled[0]} cancels out, so the data cannot determine it")
    functions = [_parse_call(call, names, primitives) for call in calls.values()]
    argument_height = max(KSTTree(function.arguments).height for function in functions)
    _check_count("layers", outer.height + argument_height, MAX_HEIGHT)
    line = " ".join(text.split())
    return Template(
        line if line.isprintable() else ast.unparse(parse_syntax(text)),
        outer,
        len(names),
        indices,
        functions,
    )


class _CallExtractor(ast.NodeTransformer):
    """Replaces each call of an unknown function by a new name."""

    def __init__(self, text: str, names: Sequence[str], known_functions: set[str]) -> None:
        self.feature_names = set(map(normalise_name, names))
        self.taken_names = {*self.feature_names, *re.findall(r"\w+", text)}
        self.known_functions = known_functions
        self.calls: dict[str, ast.Call] = {}
        self.placeholders: dict[str, str] = {}

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if not isinstance(node.func, ast.Name) or (name := node.func.id) in self.known_functions:
            return self.generic_visit(node)
        if name in self.feature_names:
            raise ValueError(f"{name} is a feature, and cannot be called. A product needs a *")
        # A misspelled function, or one such as ln, must not silently become an unknown one.
        if not re.fullmatch(r"[^\W\d_]\d*", name):
            raise ValueError(
                f"no function is named {name!r}. Name an unknown function by one letter and "
                "optional digits, such as f or g2"
            )
        if ast.dump(self.calls.setdefault(name, node)) != ast.dump(node):
            raise ValueError(f"each call of {name} must have the same arguments")
        placeholder = make_unique_name(f"{name}_value", self.taken_names)
        return ast.Name(self.placeholders.setdefault(name, placeholder))


def _parse_call(
    call: ast.Call, names: Sequence[str], primitives: PrimitiveChoice
) -> UnknownFunction:
    text, arguments = ast.unparse(call), []
    if call.keywords or not 1 <= len(call.args) <= MAX_ARGUMENT_COUNT:
        raise ValueError(f"{text:.80} must have 1 to {MAX_ARGUMENT_COUNT} positional arguments")
    for node in call.args:
        tree, constants = parse_parametric_tree(ast.unparse(node), names, None, primitives, False)
        if constants or not tree.features:
            raise ValueError(
                f"the argument {ast.unparse(node):.80} of {text:.80} must be a formula of the "
                f"features alone, which are {', '.join(names):.200}"
            )
        arguments.append(build_sum(*tree.edges))
    return UnknownFunction(text, tuple(arguments))


def _check_count(noun: str, count: int, limit: int) -> None:
    if count > limit:
        raise ValueError(f"it has {count} {noun}, and the limit is {limit}")
