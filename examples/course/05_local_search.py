# %% [markdown]
# # 5. How much local search to use
#
# A fixed budget allows many trees with few training steps each, or few trees with many. We sweep
# the number of steps, and read each run at two budgets. `tolerance=0` disables the optimiser's
# early stopping.

# %%
import matplotlib.pyplot as plt
import numpy as np
from common import (
    SEEDS,
    compute_learning_curve,
    create_sinc_problem,
    plot_quartiles,
    print_quartiles,
    save_figure,
)

import deap_kst as kst

STEPS = [1, 3, 10, 30, 100, 300, 1000]
BUDGETS = [1500, 6000]
X, y = create_sinc_problem()


def run_search(steps, seed):
    evaluator = kst.LamarckianEvaluator(X, y, steps=steps, tolerance=0)
    return compute_learning_curve(evaluator, max(BUDGETS), seed)


curves = np.array([[run_search(steps, seed) for steps in STEPS] for seed in SEEDS])
errors = dict(zip(STEPS, curves[:, :, -1].T, strict=True))
print_quartiles(errors)

# %%
figure, ax = plt.subplots(figsize=(6.5, 3.6))
for budget in BUDGETS:
    plot_quartiles(ax, STEPS, curves[:, :, budget], f"{budget:,} passes")
ax.set(xlabel="steps per evaluation", ylabel="minimum training error", xscale="log", yscale="log")
ax.legend()
save_figure(figure, "local-search")

# %% [markdown]
# Both extremes are worse. With few steps a new tree is selected on an untrained error, and the
# optimiser, which restarts at each evaluation, cannot adapt its damping. With very many, the budget
# ends before selection has an effect: at 1,000 steps not even the first generation is finished. A
# few tens of steps are best here, and the evaluator's default is 20.
#
# **Exercise.** Use `create_sinc_problem(noise=0.05)`. How many steps are useful now?
