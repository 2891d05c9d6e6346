# %% [markdown]
# # 7. Accuracy against size, with NSGA-II
#
# `edge_penalty` fixes the trade-off between error and size before you have seen a formula. With two
# objectives you choose afterwards. Nothing here is specific to these trees: the fitness has two
# weights, and the selection, the loop and the archive are DEAP's.

# %%
import random

import matplotlib.pyplot as plt
import numpy as np
from common import create_paper_toolbox, create_sinc_problem, save_figure
from deap import algorithms, base, creator, tools

import deap_kst as kst

NOISE = 0.05
random.seed(0)
X, y = create_sinc_problem(row_count=60, noise=NOISE)
X_test, y_test = create_sinc_problem(row_count=300, noise=NOISE, seed=1)

creator.create("ErrorAndSize", base.Fitness, weights=(-1.0, -1.0))
creator.create("SizedTree", kst.KSTTree, fitness=creator.ErrorAndSize)

evaluator = kst.LamarckianEvaluator(X, y, multi_objective=True)
toolbox = create_paper_toolbox(evaluator, max_nodes=4, individual_class=creator.SizedTree)
toolbox.register("select", tools.selNSGA2)

archive = tools.ParetoFront(similar=lambda a, b: a.fitness == b.fitness)
settings = {"mu": 40, "lambda_": 40, "cxpb": 0.4, "mutpb": 0.6, "ngen": 30, "verbose": False}
algorithms.eaMuPlusLambda(toolbox.population(40), toolbox, halloffame=archive, **settings)

# %% [markdown]
# The archive holds the non-dominated trees. We also score them on test rows.

# %%
front = list(reversed(archive))
errors, sizes = np.array([tree.fitness.values for tree in front]).T
test_errors = np.array([np.mean((tree.predict(X_test) - y_test) ** 2) for tree in front])
print("complexity  training      test")
for row in zip(sizes, errors, test_errors, strict=True):
    print("{:10.0f}  {:8.4f}  {:8.4f}".format(*row))
chosen = np.nanargmin(test_errors)
print(front[chosen])

# %%
figure, ax = plt.subplots(figsize=(6.5, 3.6))
ax.plot(sizes, errors, "o-", drawstyle="steps-post", label="training rows")
ax.plot(sizes, test_errors, "s", label="test rows")
ax.axhline(NOISE**2, color="grey", linestyle=":", label="the noise")
ax.set(xlabel="complexity", ylabel="mean squared error", yscale="log", ylim=(5e-4, 0.5))
ax.legend()
save_figure(figure, "nsga2")

# %% [markdown]
# The training error falls with every increase in size, as it must on a front. Once it is below the
# noise, the trees are fitting noise, and they do no better on test rows. Choose near the knee.
#
# **Exercise.** Pass `cautious=True` to the evaluator, which then returns a leave-one-out error.
