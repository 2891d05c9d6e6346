"""The memetic step: train a tree's numbers, then score it."""

import math
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from deap_kst.constraints.domain import Domain
from deap_kst.kernel import compilation
from deap_kst.objectives.dataset import Dataset
from deap_kst.objectives.likelihoods import Loss
from deap_kst.primitives.operations import Formulas
from deap_kst.training.descent import create_adam_rule, create_descent_rule, run_gradient_descent
from deap_kst.training.mapping import (
    check_training_is_collected,
    get_numbers,
    identify_process,
    set_numbers,
)
from deap_kst.training.primitive_trees import PrimitiveTreeTrainer
from deap_kst.trees import KSTTree

Optimizer = Literal["lm", "descent", "adam"]
Learning = Literal["lamarckian", "baldwinian", "none"]

# The error of a tree that is undefined on some row. NaN would evict the best from a hall of
# fame, and infinity would break crowding distances. Statistics can still square this.
MAX_ERROR = 1e150

# The domain's penalty, in nats, that doubles an error; and the factor for an infinite penalty.
_DOUBLING_PENALTY, _DIVERGENCE_FACTOR = 5.0, 1e6
# The Python overhead of an evaluation takes about as long as this many rows through one edge.
_EDGE_ROWS_PER_EVALUATION = 250_000


class LamarckianEvaluator:
    """A toolbox's ``evaluate``: trains an individual in place and returns its fitness.

    The fitness is ``(error + edge_penalty * edges + cost_penalty * complexity,)``. With
    ``multi_objective`` the tree's complexity follows as a second value, for ``selNSGA2``.

    :param optimizer: ``"lm"`` is compiled Levenberg-Marquardt. ``"descent"`` is the paper's
        fixed-rate gradient descent and ``"adam"`` is Adam, both through autograd. The default is
        ``"lm"``, or ``"adam"`` for a loss function of your own.
    :param steps: the number of steps; LM stops sooner once it has converged.
    :param learning_rate: the step size of ``"descent"`` and ``"adam"``.
    :param tolerance: LM has converged when a step gains less than this fraction of the loss.
    :param loss: ``"squared"``, ``"relative"``, or an ``autograd.numpy`` function
        ``loss(y, prediction)`` that returns each row's loss. LM also takes any ``Likelihood``, or
        its name, such as ``"absolute"``, ``"huber"``, ``"multiplicative"`` or ``"logistic"``.
    :param learning: ``"lamarckian"`` keeps the trained numbers, ``"baldwinian"`` keeps only the
        fitness that they achieve, and ``"none"`` scores the tree as it is.
    :param cautious: estimate the error on unseen rows. It is then the leave-one-out loss, raised
        for a tree that is unbounded near the data, or on the given ``Domain``. Needs LM.
    :param per_case: make the fitness ``compute_case_errors``, for DEAP's lexicase selections.
    :param pset: a ``deap.gp.PrimitiveSet``, to evaluate ``deap.gp.PrimitiveTree`` individuals and
        train their constants. Their complexity is their length. Needs LM.
    :param formulas: the formula of each of your own primitives in ``pset``, by name or by function,
        as in ``{"protectedDiv": "a/b if b != 0 else 1"}``. The others run in Python.
    :param linear_scaling: with ``pset``, score the best ``intercept + slope * tree``.

    :ivar evaluations: how many trees it has evaluated in this process.
    :ivar steps_taken: how many optimiser steps that took.
    :ivar effort: a deterministic measure of evaluation cost: about 1 for a small tree on few rows.
    """

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        optimizer: Optimizer | None = None,
        steps: int = 20,
        learning_rate: float = 0.05,
        tolerance: float = 1e-4,
        loss: Loss = "squared",
        sample_weight: ArrayLike | None = None,
        learning: Learning = "lamarckian",
        edge_penalty: float = 0.0,
        cost_penalty: float = 0.0,
        multi_objective: bool = False,
        cautious: bool | Domain = False,
        per_case: bool = False,
        pset: Any = None,
        formulas: Formulas | None = None,
        linear_scaling: bool = False,
    ) -> None:
        self.data = Dataset(X, y, sample_weight, loss)
        self.optimizer = optimizer or ("adam" if callable(loss) else "lm")
        self.steps = steps
        self.learning_rate = learning_rate
        self.tolerance = tolerance
        self.learning = learning
        self.edge_penalty = edge_penalty
        self.cost_penalty = cost_penalty
        self.multi_objective = multi_objective
        self.domain = (
            Domain(self.data.X, self.data.y, loss) if cautious is True else cautious or None
        )
        self.evaluations = self.steps_taken = 0
        self.effort = 0.0
        self.per_case, self._creator = per_case, identify_process()
        self._check_settings()
        self._trainer = None
        if pset is not None:
            if self.optimizer != "lm" or self.domain:
                raise ValueError("pset needs the optimizer 'lm', and cautious=False")
            self._trainer = PrimitiveTreeTrainer(self.data, pset, formulas, linear_scaling)
        elif formulas or linear_scaling:
            raise ValueError("formulas and linear_scaling need pset")

    def _check_settings(self) -> None:
        for name, choices in ("optimizer", get_args(Optimizer)), ("learning", get_args(Learning)):
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {choices}, not {getattr(self, name)!r}")
        for name in "steps", "learning_rate", "tolerance", "edge_penalty", "cost_penalty":
            if not 0 <= getattr(self, name) < math.inf:
                raise ValueError(f"{name} must be 0 or more, not {getattr(self, name)}")
        loss = self.data.loss
        if self.optimizer != "lm" and not callable(loss) and loss not in ("squared", "relative"):
            raise ValueError(f"the {loss} loss needs the optimizer 'lm'")
        if self.per_case and (self.multi_objective or self.edge_penalty or self.cost_penalty):
            raise ValueError("per_case excludes multi_objective, edge_penalty and cost_penalty")
        if self.optimizer != "lm" and self.domain:
            raise ValueError("cautious evaluation needs the optimizer 'lm'")

    def __call__(self, individual: Any) -> tuple[float, ...]:
        inherited = None
        if self.learning == "lamarckian":
            check_training_is_collected(individual, self._creator)
        else:
            inherited = get_numbers(individual)
        error = self.train(individual, 0 if self.learning == "none" else self.steps)
        case_errors = self.compute_case_errors(individual) if self.per_case else ()
        if inherited is not None:
            set_numbers(individual, inherited)
        return case_errors or self.score(individual, error)

    def predict(self, tree: Any, X: ArrayLike) -> np.ndarray:
        """Return the output that is scored, with any linear scaling; NaN where it is undefined."""
        return (
            tree.predict(X) if isinstance(tree, KSTTree) else self._get_trainer().predict(tree, X)
        )

    def compute_linear_scaling(self, tree: Any) -> tuple[float, float]:
        """Return the intercept and slope that ``linear_scaling`` applies to a ``PrimitiveTree``."""
        return self._get_trainer().compute_linear_scaling(tree)

    def compute_case_errors(self, tree: Any) -> tuple[float, ...]:
        """Return the absolute error on each row of positive weight, and 1e150 where undefined."""
        with np.errstate(all="ignore"):
            output = self.predict(tree, self.data.X)
            if str(self.data.loss) == "logistic":
                output = 1 / (1 + np.exp(-output))
            return tuple(np.fmin(np.abs(output - self.data.y), MAX_ERROR).tolist())

    def _get_trainer(self) -> PrimitiveTreeTrainer:
        if self._trainer is None:
            raise TypeError("an individual that is not a KSTTree needs LamarckianEvaluator(pset=)")
        return self._trainer

    def score(self, tree: Any, error: float) -> tuple[float, ...]:
        """Return the fitness of a tree with a known error."""
        complexity = tree.complexity if isinstance(tree, KSTTree) else len(tree)
        error += self.edge_penalty * len(tree) + self.cost_penalty * complexity
        return (error, complexity) if self.multi_objective else (error,)

    def train(self, tree: Any, steps: int, tolerance: float | None = None) -> float:
        """Train ``tree`` in place for at most ``steps`` steps, and return its error."""
        if not isinstance(tree, KSTTree):
            error, steps = self._get_trainer().train(tree, steps, tolerance or self.tolerance)
        elif (program := tree.program).n_features > self.data.X.shape[1]:
            raise ValueError(
                f"the tree reads feature {program.n_features - 1}, "
                f"but X has only {self.data.X.shape[1]} columns"
            )
        elif self.optimizer == "lm":
            error, steps = self._train_compiled(tree, steps, tolerance or self.tolerance)
        else:
            rule = create_adam_rule() if self.optimizer == "adam" else create_descent_rule()
            tree.numbers, error = run_gradient_descent(
                program, tree.numbers, self.data, rule, steps, self.learning_rate
            )
        self.evaluations += 1
        self.steps_taken += steps
        self.charge((steps + 2) * len(tree))
        # Below the resolution, errors differ by rounding alone and must not outweigh size.
        is_signed = callable(self.data.loss) and self.optimizer != "lm"
        floor = -MAX_ERROR if is_signed else self.data.resolution
        return max(error, floor) if error < MAX_ERROR else MAX_ERROR

    def charge(self, edge_steps: int) -> None:
        """Advance ``effort`` by one call of ``edge_steps`` edges times training steps."""
        self.effort += 1 + edge_steps * len(self.data) / _EDGE_ROWS_PER_EVALUATION

    def loss(self, tree: Any) -> float:
        """Return the loss on the training rows, with no training, penalty or cross-validation."""
        if not isinstance(tree, KSTTree):
            return self._get_trainer().train(tree, 0, 0.0)[0]
        return compilation.train_tree(tree, self.data.blocks)[0]

    def _train_compiled(self, tree: KSTTree, steps: int, tolerance: float) -> tuple[float, int]:
        data, domain = self.data, self.domain
        error, steps = compilation.train_tree(
            tree, data.blocks, steps, tolerance, data.null_loss, domain is not None
        )
        if not domain or not error < MAX_ERROR:
            return error, steps
        if len(tree.program.free) >= max(len(data), 2):
            # It would interpolate any rows, and their leverages are then meaningless.
            return max(error, 2 * data.null_loss), steps
        # Longer trees cannot grow from an unbounded one, so it must not displace bounded rivals.
        penalty = domain.compute_penalty(tree, error / data.null_loss)
        factor = (
            1 + min(penalty / _DOUBLING_PENALTY, 1) if penalty < math.inf else _DIVERGENCE_FACTOR
        )
        return error * factor, steps
