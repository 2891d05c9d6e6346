# %% [markdown]
# # 11. Local search for `deap.gp` trees
#
# Most DEAP programs evolve a `gp.PrimitiveTree`, whose constants are drawn once and never change.
# Replacing the evaluator makes such a program memetic. The target has three real constants, which
# random constants rarely match.

# %%
import operator
import random
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
from common import (
    SEEDS,
    create_primitive_tree_toolbox,
    plot_quartiles,
    print_quartiles,
    save_figure,
)
from deap import algorithms, gp, tools

import deap_kst as kst

GENERATION_COUNT = 15
X = np.random.default_rng(0).uniform(-2, 2, size=(100, 2))
y = 2.7 * np.sin(1.3 * X[:, 0]) + 0.4 * X[:, 1] ** 2

pset = gp.PrimitiveSet("main", 2)
for function, arity in (operator.add, 2), (operator.sub, 2), (operator.mul, 2), (np.sin, 1):
    pset.addPrimitive(function, arity)
pset.addEphemeralConstant("uniform", partial(random.uniform, -2, 2))

# %% [markdown]
# The usual evaluator compiles a tree and returns its error. `LamarckianEvaluator` with `pset`
# returns the same error, after it has fitted the tree's constants in place. Everything else is
# DEAP's standard toolbox for symbolic regression.


# %%
def evaluate_without_training(tree):
    return (np.mean((gp.compile(tree, pset)(*X.T) - y) ** 2),)


evaluators = {
    "gp.compile": evaluate_without_training,
    "LamarckianEvaluator": kst.LamarckianEvaluator(X, y, pset=pset),
}


def run_search(evaluate, seed):
    """Return the best tree, and the minimum error so far after each generation."""
    random.seed(seed)
    toolbox = create_primitive_tree_toolbox(pset, evaluate)
    hall_of_fame, stats = tools.HallOfFame(1), tools.Statistics(lambda tree: tree.fitness.values[0])
    stats.register("min", min)
    _, logbook = algorithms.eaSimple(
        toolbox.population(60), toolbox, 0.7, 0.3, GENERATION_COUNT, stats, hall_of_fame, False
    )
    return hall_of_fame[0], np.minimum.accumulate(logbook.select("min"))


runs = {name: [run_search(each, seed) for seed in SEEDS] for name, each in evaluators.items()}
curves = {name: np.array([curve for _, curve in results]) for name, results in runs.items()}
errors = {name: curve[:, -1] for name, curve in curves.items()}
print_quartiles(errors)

# %% [markdown]
# The result is still a `PrimitiveTree`, and `gp.compile` reproduces its fitness.
# `from_primitive_tree` converts it to a KST tree, which has a SymPy form.

# %%
(best,) = tools.selBest([tree for tree, _ in runs["LamarckianEvaluator"]], 1)
print(best, f"error by gp.compile: {evaluate_without_training(best)[0]:.1e}", sep="\n")
print(kst.from_primitive_tree(best, pset).sympy().evalf(3))

figure, ax = plt.subplots(figsize=(6.5, 3.6))
for name, curve in curves.items():
    plot_quartiles(ax, range(GENERATION_COUNT + 1), curve, name)
ax.set(xlabel="generation", ylabel="minimum training error", yscale="log")
ax.legend()
save_figure(figure, "primitive-trees")

# %% [markdown]
# The comparison is per generation, and a trained tree costs more than an untrained one. Training
# also fits only the constants that a tree has: evolution must still put them in the right nodes.
#
# **Exercise.** Add a protected division, and tell the evaluator its formula with `formulas`. Check
# that the fitness still equals the error of `gp.compile` where the denominator is 0.
