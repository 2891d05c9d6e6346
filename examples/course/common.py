"""The lessons' shared test problem, toolboxes, and functions to compare runs."""

import os
import random
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from deap import base, creator, gp, tools

import deap_kst as kst

FIGURE_DIRECTORY = Path(os.environ.get("COURSE_FIGURES", Path(__file__).parent / "figures"))
SEEDS = range(int(os.environ.get("COURSE_SEEDS", 21)))

creator.create("Error", base.Fitness, weights=(-1.0,))
creator.create("Tree", kst.KSTTree, fitness=creator.Error)
creator.create("Expression", gp.PrimitiveTree, fitness=creator.Error)

plt.rcParams.update(
    {
        "figure.constrained_layout.use": True,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
    }
)


def create_sinc_problem(row_count=100, noise=0.0, seed=0):
    """Return rows of the paper's sinc(x0² + x1) on the unit square."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(row_count, 2))
    return X, np.sinc(X[:, 0] ** 2 + X[:, 1]) + rng.normal(0, noise, row_count)


def create_paper_toolbox(evaluator, pset=None, max_nodes=3, individual_class=creator.Tree):
    """Return lesson 3's toolbox with another evaluator."""
    pset = pset or kst.paper_primitives(evaluator.data.X.shape[1])
    toolbox = base.Toolbox()
    toolbox.register("individual", lambda: individual_class(kst.genKST(pset, 1, max_nodes)))
    toolbox.register("population", tools.initRepeat, list, toolbox.individual)
    toolbox.register("mate", kst.cxNode)
    toolbox.register("mutate", kst.mutEdge, pset=pset)
    toolbox.register("evaluate", evaluator)
    return toolbox


def create_primitive_tree_toolbox(pset, evaluate):
    """Return a standard toolbox for symbolic regression with ``deap.gp``."""
    toolbox = base.Toolbox()
    toolbox.register("individual", lambda: creator.Expression(gp.genHalfAndHalf(pset, 1, 4)))
    toolbox.register("population", tools.initRepeat, list, toolbox.individual)
    toolbox.register("mate", gp.cxOnePoint)
    toolbox.register("mutate", gp.mutUniform, expr=partial(gp.genFull, min_=0, max_=2), pset=pset)
    toolbox.register("select", tools.selTournament, tournsize=3)
    toolbox.register("evaluate", evaluate)
    for name in "mate", "mutate":
        toolbox.decorate(name, gp.staticLimit(len, 40))
    return toolbox


def count_passes(evaluator):
    """Count passes over the rows: one to score a tree, and one for each training step."""
    return evaluator.evaluations + evaluator.steps_taken


def compute_learning_curve(evaluator, budget, seed, mutate=None):
    """Run SMPF, and return the minimum error so far after each pass of the budget."""
    random.seed(seed)
    costs, errors = [0], [np.inf]

    def evaluate(tree):
        fitness = evaluator(tree)
        costs.append(count_passes(evaluator))
        errors.append(min(errors[-1], fitness[0]))
        return fitness

    toolbox = create_paper_toolbox(evaluator)
    toolbox.register("evaluate", evaluate)
    if mutate:
        toolbox.register("mutate", mutate)
    kst.eaSMPF(toolbox.population(20), toolbox, ngen=budget, stop=lambda: costs[-1] >= budget)
    # An evaluation counts only if its whole cost is within the budget.
    return np.array(errors)[np.searchsorted(costs, np.arange(budget + 1), side="right") - 1]


def plot_quartiles(ax, x, runs, label):
    """Draw the median of the runs, one per row, in a band from the lower to the upper quartile."""
    low, median, high = np.percentile(runs, [25, 50, 75], axis=0)
    ax.plot(x, median, label=label)
    ax.fill_between(x, low, high, alpha=0.2)


def print_quartiles(results):
    """Print a line for each setting in a mapping to its runs' results."""
    table = pd.DataFrame(results).quantile([0.25, 0.5, 0.75]).T
    table.columns = ["lower quartile", "median", "upper quartile"]
    print(table.to_string(float_format="{:.1e}".format))


def get_figure_path(name):
    """Return the output path of a figure."""
    FIGURE_DIRECTORY.mkdir(parents=True, exist_ok=True)
    return FIGURE_DIRECTORY / f"course-{name}"


def save_figure(figure, name):
    """Write a figure to a file. A notebook also shows it below the cell."""
    figure.savefig(path := get_figure_path(f"{name}.png"), dpi=100)
    print("Wrote", path)
