"""A model's formulas, their Pareto front and their exports.

This module imports neither numba nor scikit-learn, and SymPy only on first use, so that the command
line starts quickly.
"""

import copy
import math
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd

from deap_kst import exports
from deap_kst.atomic import FilePath
from deap_kst.files.models import read_model
from deap_kst.model_selection.fidelity import FrontFidelity
from deap_kst.model_selection.front import Candidate, Decomposition, Front, compute_support
from deap_kst.objectives.likelihoods import Gaussian, KnownErrors, resolve_likelihood
from deap_kst.preprocessing.encoding import TableEncoder
from deap_kst.trees import KSTTree
from deap_kst.trees.statistics import StatisticsByTree, compute_statistics
from deap_kst.uncertainty.intervals import Component, compute_intervals
from deap_kst.uncertainty.summary import check_coverage

_DISPLAYED_CATEGORY_COUNT = 4
# A rival is ignored if its odds are below this fraction of the probability outside an interval.
_MIN_RIVAL_FRACTION = 0.02


class FittedFormulas:
    """A front of formulas for each output, with one of each front in use.

    With one output its methods return one formula, and arrays without an axis for outputs. With
    several they return a list, and arrays whose second axis is the output.

    :ivar fronts_: a ``Front`` for each output.
    :ivar table_layout_: the ``target`` and ``positions`` of the file that ``deap-kst fit`` read.
    :ivar fidelity_: a metamodel's scores against its black box.
    :ivar front_fidelity_: the same for every formula on the fronts.
    :ivar tree_statistics_: the ranges and variances of those formulas, by their edges.
    """

    fronts_: list[Front]
    n_features_in_: int
    table_layout_: dict[str, Any]
    fidelity_: dict[str, Any]
    front_fidelity_: FrontFidelity
    tree_statistics_: StatisticsByTree
    _encoder: TableEncoder | None = None  # None if the features are the columns

    @property
    def trees_(self) -> list[KSTTree]:
        """The tree in use for each output."""
        self._check_fitted()
        return [front.candidates[front.chosen].tree for front in self.fronts_]

    @property
    def names_(self) -> list[str]:
        """The features' names: a DataFrame's encoded columns, or else ``x0``, ``x1``, ..."""
        self._check_fitted()
        return self._get_feature_names()

    @property
    def encoder_(self) -> TableEncoder:
        """The map from the columns of ``X`` to the features ``names_``."""
        return self._encoder or TableEncoder.from_names(self.names_)

    @property
    def front_(self) -> pd.DataFrame:
        """The best formula of each size, a row each.

        ``size`` counts SymPy nodes, and ``description_length`` is in nats. ``support`` is the
        row's posterior probability among the rows of its output. A metamodel's front has
        ``fidelity`` too: the R² against the black box on held-out rows.
        """
        from deap_kst.trees.symbolic import count_nodes

        names, rows = self.names_, []
        for output, front in enumerate(self.fronts_):
            support = compute_support(front)
            for index, candidate in enumerate(front.candidates):
                formula = candidate.tree.sympy(names)
                row: dict[str, Any] = {"output": output, "size": count_nodes(formula)}
                row |= {"complexity": candidate.tree.complexity, "loss": candidate.loss}
                if candidate.held_out_loss is not None:
                    row["held_out_loss"] = candidate.held_out_loss
                if isinstance(front.likelihood, KnownErrors):
                    row["chi_squared"] = front.likelihood.compute_chi_squared(candidate.loss)
                row["description_length"] = candidate.description_length
                row["support"] = support[index]
                if hasattr(self, "front_fidelity_"):
                    row["fidelity"] = self.front_fidelity_.scores[output][index]["r2"]
                if candidate.decomposition and candidate.decomposition.is_grouped:
                    row["form"] = candidate.decomposition.form
                rows.append(row | {"chosen": index == front.chosen, "formula": formula})
        return pd.DataFrame(rows).iloc[:, int(len(self.fronts_) == 1) :]

    @property
    def terms_(self) -> pd.DataFrame:
        """The additive terms of the formula in use, a row each, largest variance first.

        ``variance_fraction`` is a term's variance on the training rows, divided by the sum of all
        terms' variances. ``formula`` is exact, and ``text`` is as ``print`` shows it.
        """
        names, rows = self.names_, []
        for output, display in enumerate(self._build_displays()):
            for term, text in zip(
                display.terms, display.format_terms(exports.readable), strict=True
            ):
                features = tuple(names[j] for j in term.tree.features)
                rows.append((output, text, features, term.variance_fraction, term.formula))
        columns = ["output", "text", "features", "variance_fraction", "formula"]
        return pd.DataFrame(rows, columns=columns).iloc[:, int(len(self.fronts_) == 1) :]

    @property
    def form_(self) -> Any:
        """The formula with named parts, as text, after a fit with ``group_by`` or ``template``."""
        return _unwrap_single([each.form for each in self._get_decompositions("form_")])

    @property
    def group_constants_(self) -> Any:
        """The constants of ``form_``, a column each, with a row for each group of ``group_by``."""
        decompositions = self._get_decompositions("group_constants_", is_grouped=True)
        return _unwrap_single(
            [exports.tabulate_constants(d, self.encoder_) for d in decompositions]
        )

    @property
    def constants_(self) -> pd.DataFrame:
        """The formula's fitted constants, with 90% intervals: ``describe_constants()``."""
        return self.describe_constants()

    def describe_constants(self, coverage: float = 0.9) -> pd.DataFrame:
        """Return each constant's ``value``, ``standard_error``, ``lower`` and ``upper`` bound.

        The index has the names of a given formula. Otherwise it is ``c1``, ``c2``, ... for the
        numbers in ``text()``, from left to right; with a template, for those in its functions.
        With several outputs it also has the output.
        A constant that the data does not determine has an infinite standard error and interval.

        :param coverage: the probability that an interval holds the true value, given the form.
        """
        check_coverage(coverage)
        rows = []
        pairs = zip(self._build_constants(), self._get_chosen_candidates(), strict=True)
        for output, (formula, candidate) in enumerate(pairs):
            uncertainty = candidate.uncertainty
            factor = uncertainty.compute_t_factor(coverage) if uncertainty else 1.0
            for name, value, error in formula.constants:
                bounds = value - factor * error, value + factor * error
                rows.append((output, name, value, error, *bounds))
        columns = ["output", "name", "value", "standard_error", "lower", "upper"]
        table = pd.DataFrame(rows, columns=columns).set_index(columns[:2]).astype(float)
        return table.droplevel("output") if len(self.fronts_) == 1 else table

    @property
    def template_parts_(self) -> Any:
        """The SymPy expression of each call and each constant in ``template``, by name."""
        return _unwrap_single(
            [
                {name: tree.sympy(self.names_) for name, tree in each.parts.items()}
                for each in self._get_decompositions("template_parts_", is_grouped=False)
            ]
        )

    @property
    def loss_(self) -> Any:
        """The noise model in use: a ``Likelihood``, whose ``name`` is a value of ``loss``."""
        self._check_fitted()
        stated = getattr(self, "loss", "logistic" if hasattr(self, "classes_") else "squared")
        return _unwrap_single([f.likelihood or resolve_likelihood(stated) for f in self.fronts_])

    @property
    def outliers_(self) -> Any:
        """The indices of the training rows that the noise model takes for outliers."""
        self._check_fitted()
        return _unwrap_single([np.array(front.outlier_rows, int) for front in self.fronts_])

    @property
    def chi_squared_(self) -> Any:
        """The sum of squared residuals in units of ``sigma``, after a fit with known errors."""
        self._check_fitted()
        values = [
            front.likelihood.compute_chi_squared(front.candidates[front.chosen].loss)
            for front in self.fronts_
            if isinstance(front.likelihood, KnownErrors)
        ]
        if not values:
            raise AttributeError("chi_squared_ needs a fit with sigma")
        return _unwrap_single(values)

    def select(self, row: int) -> Self:
        """Return a copy that predicts, explains and exports with another row of ``front_``."""
        self._check_fitted()
        locations = [(o, i) for o, f in enumerate(self.fronts_) for i in range(len(f.candidates))]
        if not -len(locations) <= row < len(locations):
            raise IndexError(f"the front has rows 0 to {len(locations) - 1}, and no row {row}")
        output, index = locations[row]
        other = copy.copy(self)
        other.fronts_ = list(self.fronts_)
        other.fronts_[output] = self.fronts_[output]._replace(chosen=index)
        if index != self.fronts_[output].chosen:
            vars(other).pop("fidelity_", None)
            chosen = [front.chosen for front in other.fronts_]
            fidelity = getattr(self, "front_fidelity_", None)
            if fidelity and (scores := fidelity.compute_scores(chosen)):
                other.fidelity_ = scores
        return other

    def sympy(self, digits: int | None = None) -> Any:
        """Return the formula in the user's units and names, rounded as in ``text``."""
        return _unwrap_single([each.round_formula(digits) for each in self._build_displays()])

    def text(self, digits: int | None = None, errors: bool = False) -> Any:
        """Return the formula as one line of text.

        :param digits: the minimum number of significant digits; by default nothing is rounded.
            A constant gets as many more as keep predictions within 0.001 standard deviations.
        :param errors: print each constant with its standard error, as ``(4.930 ± 0.028)``. The
            error then sets the digits.
        """
        return _unwrap_single(self._format_formulas(exports.readable, digits, errors))

    def latex(self, digits: int | None = None, errors: bool = False) -> Any:
        """Return the formula for LaTeX's math mode, rounded as in ``text``."""
        return _unwrap_single(self._format_formulas(exports.to_latex, digits, errors))

    def numpy_code(self, function: str = "predict") -> str:
        """Return a Python module that computes the formulas and imports only NumPy."""
        by_name = hasattr(self, "feature_names_in_")
        return exports.generate_numpy_code(
            self.trees_, self.names_, function, by_name, self._describe_inputs()
        )

    def c_code(self, function: str = "predict") -> str:
        """Return a C99 file that computes the formulas for one row."""
        return exports.generate_c_code(self.trees_, self.names_, function, self._describe_inputs())

    def torch(self) -> Any:
        """Return a ``torch.nn.Module`` whose parameters are the formulas' free constants."""
        from deap_kst.exports.pytorch import FormulaModule

        return FormulaModule(self.trees_, self.names_)

    def _get_feature_names(self) -> list[str]:
        return list(self._encoder.feature_names) if self._encoder else self._get_column_names()

    def _describe_inputs(self) -> dict[str, str]:
        """Return the exact definitions of the encoded features that the formulas read."""
        return self.encoder_.describe_features(j for tree in self.trees_ for j in tree.features)

    def _summarize_inputs(self) -> dict[str, str]:
        """Return short definitions for display. An indicator's name already defines it."""
        encoder = self.encoder_
        groups = encoder.group_features(j for tree in self.trees_ for j in tree.features)
        shown = (groups[j] for j in groups if encoder.columns[j].kind != "indicators")
        return encoder.describe_features(chain.from_iterable(shown), _DISPLAYED_CATEGORY_COUNT)

    def _get_column_names(self) -> list[str]:
        default = (f"x{j}" for j in range(self.n_features_in_))
        return [str(name) for name in getattr(self, "feature_names_in_", default)]

    def _check_fitted(self) -> None:
        """Raise if there are no formulas. Only an estimator can be in that state."""

    def __str__(self) -> str:
        if not hasattr(self, "fronts_"):
            return repr(self)
        equations = map(self._format_equation, self._describe_outputs(), self.fronts_)
        return "\n".join([*equations, *exports.format_definitions(self._summarize_inputs())])

    def _format_equation(self, quantity: str, front: Front, min_digits: int = 4) -> str:
        candidate = front.candidates[front.chosen]
        display = self._build_display(candidate.tree)
        if (named := candidate.named_constants) and named.formula:
            constants = exports.FormulaConstants(display, candidate.uncertainty, named)
            return constants.format_equation(quantity)
        if candidate.decomposition is None:
            return exports.format_text_equation(quantity, display, min_digits)
        digits = display.choose_safe_digits(min_digits)
        return exports.format_decomposition(
            quantity, candidate.decomposition, self.encoder_, digits
        )

    def _list_decompositions(self) -> list[Decomposition]:
        """Return that of each output's formula, or none after an ordinary search."""
        return [d for f in self.fronts_ if (d := f.candidates[f.chosen].decomposition)]

    def _get_decompositions(
        self, attribute: str, is_grouped: bool | None = None
    ) -> list[Decomposition]:
        self._check_fitted()
        found = [d for d in self._list_decompositions() if is_grouped in (None, d.is_grouped)]
        if not found:
            parameters = {None: "group_by or template", True: "group_by", False: "template"}
            raise AttributeError(f"{attribute} needs a fit with {parameters[is_grouped]}")
        return found

    def _format_formulas(self, printer: Any, digits: int | None, errors: bool) -> list[str]:
        if not errors:
            return [each.format_formula(printer, digits) for each in self._build_displays()]
        if digits is not None:
            raise ValueError("with errors=True the standard errors set the digits: omit digits")
        return [each.format_formula(printer) for each in self._build_constants()]

    def _get_chosen_candidates(self) -> list[Candidate]:
        self._check_fitted()
        return [front.candidates[front.chosen] for front in self.fronts_]

    def _build_constants(self) -> list["exports.FormulaConstants"]:
        return [
            exports.FormulaConstants(
                self._build_display(each.tree),
                each.uncertainty,
                each.named_constants,
                each.decomposition,
            )
            for each in self._get_chosen_candidates()
        ]

    def _compute_intervals(
        self, X: np.ndarray, coverage: float, sigma: np.ndarray | None = None
    ) -> np.ndarray:
        """Return ``predict_interval`` for rows of features."""
        check_coverage(coverage)
        intervals = [
            compute_intervals(
                _list_components(front, coverage),
                front.likelihood or Gaussian(),
                X,
                coverage,
                sigma,
            )
            for front in self.fronts_
        ]
        return stack_outputs(intervals)

    def _find_extrapolated_rows(self, X: np.ndarray) -> np.ndarray:
        """Return whether a row has a feature of the formulas outside its training range."""
        is_outside = np.zeros(len(X), dtype=bool)
        for tree in self.trees_:
            if statistics := getattr(self, "tree_statistics_", {}).get(tree.edges):
                for j, (low, high) in zip(tree.features, statistics.feature_ranges, strict=True):
                    is_outside |= (X[:, j] < low) | (X[:, j] > high)
        return is_outside

    def _describe_outputs(self) -> list[str]:
        """Return the quantity that each formula computes."""
        count = len(self.fronts_)
        if hasattr(self, "classes_"):
            labels = self.classes_[-count:].tolist()
            names = [
                exports.format_name(each) if isinstance(each, str) else each for each in labels
            ]
            return [f"log-odds of {name}" for name in names]
        return ["prediction"] if count == 1 else [f"output {index}" for index in range(count)]

    def _build_display(self, tree: KSTTree) -> "exports.FormulaDisplay":
        statistics = getattr(self, "tree_statistics_", {}).get(tree.edges)
        return exports.FormulaDisplay(tree, self.names_, statistics)

    def _build_displays(self) -> list["exports.FormulaDisplay"]:
        return [self._build_display(tree) for tree in self.trees_]

    def _record_statistics(self, X: np.ndarray, weights: np.ndarray | None = None) -> None:
        """Summarise every formula on the training rows, which the model does not keep."""
        trees = [candidate.tree for front in self.fronts_ for candidate in front.candidates]
        pairs = zip(trees, compute_statistics(trees, X, weights), strict=True)
        self.tree_statistics_ = {tree.edges: statistics for tree, statistics in pairs if statistics}

    def _evaluate_formulas(self, X: np.ndarray) -> np.ndarray:
        return stack_outputs([tree.predict(X) for tree in self.trees_])


def load_formulas(path: FilePath) -> FittedFormulas:
    """Return the formulas of a model file, without its estimator or its search."""
    formulas = FittedFormulas()
    vars(formulas).update(read_model(path).attributes)
    return formulas


def _list_components(front: Front, coverage: float) -> list[Component]:
    """Return the formula in use and its rivals: those that are less probable, but not negligible.

    A more probable formula is no rival, since the user has selected this one in its place.
    """
    chosen = front.candidates[front.chosen]
    if chosen.uncertainty is None:
        raise ValueError(
            "the formula has no prediction intervals: it has as many constants as training rows, "
            "or its model file is from release 0.1.0. Fit it again, on more rows if necessary"
        )
    components = [Component(chosen.tree, chosen.uncertainty, 1.0)]
    max_excess = -math.log(_MIN_RIVAL_FRACTION * (1 - coverage))
    for rival in front.candidates:
        excess = rival.description_length - chosen.description_length
        if rival is not chosen and rival.uncertainty and 0 <= excess < max_excess:
            components.append(Component(rival.tree, rival.uncertainty, math.exp(-excess)))
    return components


def expand_log_odds(log_odds: np.ndarray) -> np.ndarray:
    """Return a classifier's outputs with a column for each class. One output is the second's."""
    columns = log_odds[:, None] if log_odds.ndim == 1 else log_odds
    return np.hstack([-columns, columns]) if columns.shape[1] == 1 else columns


@np.errstate(invalid="ignore")
def compute_probabilities(log_odds: np.ndarray) -> np.ndarray:
    """Return each class's probability from a classifier's outputs, scaled to sum to 1."""
    logarithms = -np.logaddexp(0, -expand_log_odds(log_odds))
    probabilities = np.exp(logarithms - logarithms.max(axis=1, keepdims=True))
    return probabilities / probabilities.sum(axis=1, keepdims=True)


def stack_outputs(by_output: list[np.ndarray]) -> np.ndarray:
    """Stack one array an output along the second axis, which a single output does without."""
    return np.stack(by_output, axis=1) if len(by_output) > 1 else by_output[0]


def _unwrap_single(by_output: list[Any]) -> Any:
    return by_output if len(by_output) > 1 else by_output[0]
