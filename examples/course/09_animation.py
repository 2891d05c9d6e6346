# %% [markdown]
# # 9. Watch a formula evolve
#
# The paper's operators vary trees of a fixed depth at random. `KSTRegressor` runs other toolboxes:
# their trees start as a constant, grow to any depth, may multiply, and are pruned as they go. The
# loop, `eaMemetic`, keeps the most accurate tree of each size.

# %%
import textwrap
from copy import deepcopy
from functools import partial
from random import Random

import matplotlib.pyplot as plt
import numpy as np
from common import SEEDS, get_figure_path
from deap import tools
from matplotlib.animation import FuncAnimation

import deap_kst as kst

X = np.linspace(0.2, 4, 80)[:, None]
x = X[:, 0]
y = 2 * np.exp(-0.5 * x) * np.sin(4 * x) + 0.1 * x**2

evaluator = kst.LamarckianEvaluator(X, y, multi_objective=True)
limits = kst.Limits(kst.default_primitives(1), max_complexity=32)

# %% [markdown]
# A statistic need not be a number. This one puts a copy of the best tree in the logbook.
#
# A run may converge to a formula that is close but wrong. A restart is then more effective than
# more generations, so we try seeds until a run fits exactly.

# %%
stats = tools.Statistics()
stats.register("best", lambda trees: deepcopy(tools.selBest(trees, 1)[0]))


def is_exact(trees):
    return any(tree.fitness.values[0] < 1e-15 for tree in trees)


logbooks = []
for attempt in SEEDS:
    rng = Random(3 + attempt)
    toolbox = kst.memetic_toolbox(evaluator, limits, penalty=0.05, rng=rng)
    population = [kst.Individual(kst.parse_tree("1.0"))]
    stop = partial(is_exact, population)
    _, logbook = kst.eaMemetic(population, toolbox, ngen=50, stats=stats, stop=stop, rng=rng)
    logbooks.append(logbook)
    print(f"attempt {attempt}:", logbook[-1]["best"].sympy().evalf(3))
    if is_exact(population):
        break

# %% [markdown]
# Each frame is a generation of the best run that cut the error by 30% or more.

# %%
logbook = max(logbooks, key=lambda logbook: logbook[-1]["best"].fitness)
frames = [logbook[0]]
for entry in logbook:
    if entry["best"].fitness.values[0] < 0.7 * frames[-1]["best"].fitness.values[0]:
        frames.append(entry)

figure, (left, right) = plt.subplots(1, 2, figsize=(10.5, 4), width_ratios=(2, 3), layout="none")
figure.subplots_adjust(left=0.05, right=1, top=0.8, bottom=0.08, wspace=0.05)


def draw_frame(entry):
    tree = entry["best"]
    formula = textwrap.fill(f"y = {tree.sympy().evalf(3)}", 110)
    heading = f"generation {entry['gen']}, error {tree.fitness.values[0]:.1e}\n\n{formula}"
    figure.suptitle(heading, x=0.05, ha="left", family="monospace", size=10)
    left.clear()
    left.plot(x, y, ".", color="grey")
    left.plot(x, tree.predict(X))
    left.set_ylim(y.min() - 0.4, y.max() + 0.4)
    right.clear()
    kst.plot_tree(tree, X, ax=right)


animation = FuncAnimation(figure, draw_frame, frames + frames[-1:] * 2)
animation.save(path := get_figure_path("evolution.gif"), writer="pillow", fps=0.8, dpi=85)
plt.close(figure)
print("Wrote", path)

# %% [markdown]
# ![The best formula of each generation](figures/course-evolution.gif)
#
# **Exercise.** Add noise to `y`, so that no fit is exact. Which tree of the final `population`
# would you choose?
