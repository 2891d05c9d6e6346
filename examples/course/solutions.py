"""Solutions to the exercises. Each function's docstring is the answer, and its code the evidence.

python examples/course/solutions.py 4      # one exercise; without a number, all of them
"""

import operator
import random
import sys

import numpy as np
from common import SEEDS, compute_learning_curve, create_paper_toolbox, create_sinc_problem
from deap import algorithms, gp, tools

import deap_kst as kst


def solve_exercise_1():
    """x0*x1 is exp(log(x0) + log(x1)). The exponential primitive is a*exp(-b*x), so b is -1."""
    logarithm, exponential = kst.PrimitiveSet(["logarithm", "exponential"], n_features=2)
    logarithms = tuple(kst.Edge(logarithm, j, params=(1.0, 1.0, 0.0)) for j in range(2))
    tree = kst.KSTTree([kst.Edge(exponential, kst.Node(kst.SUM, logarithms), params=(1.0, -1.0))])
    X, _ = create_sinc_problem()
    return {"maximum error": np.abs(tree.predict(X) - X[:, 0] * X[:, 1]).max()}


def solve_exercise_2():
    """Append the single edge that genKST returns to the root's edges."""
    pset = kst.paper_primitives(n_features=2)

    def mutAddNode(tree):
        tree.edges = [*tree.edges, *kst.genKST(pset, 1, 1)]
        return (tree,)

    tree = kst.KSTTree(kst.genKST(pset, 2, 2))
    return {"nodes before": len(tree.edges), "nodes after": len(mutAddNode(tree)[0].edges)}


def solve_exercise_3():
    """Gradient descent converges far more slowly than Levenberg-Marquardt at 20 steps a call.

    eaSimple needs a selection, and a hall of fame because it can lose its best tree.
    """
    X, y = create_sinc_problem()

    def run_search(optimizer, loop):
        random.seed(0)
        toolbox = create_paper_toolbox(kst.LamarckianEvaluator(X, y, optimizer=optimizer))
        toolbox.register("select", tools.selTournament, tournsize=3)
        hall_of_fame = tools.HallOfFame(1)
        settings = {"cxpb": 0.5, "mutpb": 0.5} if loop is algorithms.eaSimple else {}
        population = toolbox.population(8)
        loop(population, toolbox, ngen=3, halloffame=hall_of_fame, verbose=False, **settings)
        return hall_of_fame[0].fitness.values[0]

    return {
        "eaSMPF, lm": run_search("lm", kst.eaSMPF),
        "eaSMPF, descent": run_search("descent", kst.eaSMPF),
        "eaSimple, lm": run_search("lm", algorithms.eaSimple),
    }


def compute_median_error(budget, noise=0.0, **settings):
    X, y = create_sinc_problem(noise=noise)
    evaluators = (kst.LamarckianEvaluator(X, y, **settings) for _ in SEEDS)
    curves = map(compute_learning_curve, evaluators, [budget] * len(SEEDS), SEEDS)
    return np.median([curve[-1] for curve in curves])


def solve_exercise_4():
    """The gap narrows. In 100 steps a tree nearly converges from its initial coefficients, so
    inheriting trained ones adds little, and the budget allows few generations to inherit over.
    """
    return {
        f"Baldwinian/Lamarckian error at {steps} steps": (
            compute_median_error(5000, steps=steps, learning="baldwinian")
            / compute_median_error(5000, steps=steps, learning="lamarckian")
        )
        for steps in (10, 100)
    }


def solve_exercise_5():
    """About 10. The error cannot fall much below the noise variance of 0.0025, and 10 steps reach
    that. More steps only refine a fit to the noise.
    """
    return {
        f"error at {steps} steps": compute_median_error(6000, 0.05, steps=steps, tolerance=0)
        for steps in (1, 10, 100)
    }


def solve_exercise_6():
    """The error rises. The loss has many local minima in the frequency, so training reaches the
    true value of 5 only from a nearby start, which the default initialisation draws less often.
    """
    t = np.linspace(0, 3, 100)[:, None]
    y = 2 * np.exp(-0.4 * t[:, 0]) * np.sin(5 * t[:, 0] + 1)
    evaluator, rng = kst.LamarckianEvaluator(t, y), random.Random(0)

    def draw_parameters(rng):
        return rng.gauss(0, 1), rng.uniform(0, 1), rng.uniform(1, 8), rng.uniform(0, 6)

    def compute_success_rate(**settings):
        primitive = kst.Primitive("ringing", "a * exp(-b*x) * sin(c*x + d)", **settings)
        edges = (kst.Edge(primitive, 0, params=primitive.draw(rng)) for _ in range(200))
        return np.mean([evaluator(kst.KSTTree([edge]))[0] < 1e-6 for edge in edges])

    return {
        "success rate with init": compute_success_rate(init=draw_parameters),
        "success rate without": compute_success_rate(),
    }


def solve_exercise_7():
    """The leave-one-out error stops falling once a tree fits noise, so the front has fewer trees
    that overfit: its lowest error is a better estimate of that tree's test error.
    """
    X, y = create_sinc_problem(row_count=60, noise=0.05)
    X_test, y_test = create_sinc_problem(row_count=300, noise=0.05, seed=1)

    def compute_optimism(cautious, seed):
        random.seed(seed)
        evaluator = kst.LamarckianEvaluator(X, y, multi_objective=True, cautious=cautious)
        toolbox = create_paper_toolbox(evaluator, max_nodes=4, individual_class=kst.Individual)
        toolbox.register("select", tools.selNSGA2)
        population = toolbox.population(24)
        algorithms.eaMuPlusLambda(population, toolbox, 24, 24, 0.4, 0.6, 10, verbose=False)
        (best,) = tools.selBest(population, 1)
        return np.nanmean((best.predict(X_test) - y_test) ** 2) / best.fitness.values[0]

    return {
        f"test error/fitness, cautious={cautious}": np.median(
            [compute_optimism(cautious, seed) for seed in SEEDS]
        )
        for cautious in (False, True)
    }


def solve_exercise_8():
    """Give each island its own toolbox. eaSMPF evaluates every tree again, so a migrant is scored
    under its new island's penalty. Islands with a higher penalty hold smaller trees.
    """
    random.seed(0)
    X, y = create_sinc_problem()
    penalties = 0, 1e-4, 1e-2
    evaluators = (kst.LamarckianEvaluator(X, y, edge_penalty=penalty) for penalty in penalties)
    toolboxes = list(map(create_paper_toolbox, evaluators))
    islands = [toolbox.population(12) for toolbox in toolboxes]
    for epoch in range(3):
        if epoch:
            tools.migRing(islands, 1, tools.selBest)
        for island, toolbox in zip(islands, toolboxes, strict=True):
            kst.eaSMPF(island, toolbox, survivors=3, ngen=4)
    sizes = [len(tools.selBest(island, 1)[0]) for island in islands]
    return {f"edges at penalty {p}": size for p, size in zip(penalties, sizes, strict=True)}


def solve_exercise_9():
    """Not the most accurate tree, which fits noise. Choose by a penalised error such as BIC,
    which description_length gives with a penalty of log(rows)/rows.
    """
    X = np.linspace(0.2, 4, 80)[:, None]
    signal = 2 * np.exp(-0.5 * X[:, 0]) * np.sin(4 * X[:, 0]) + 0.1 * X[:, 0] ** 2
    y = signal + np.random.default_rng(0).normal(0, 0.1, len(X))
    rng, evaluator = random.Random(0), kst.LamarckianEvaluator(X, y, multi_objective=True)
    toolbox = kst.memetic_toolbox(evaluator, kst.Limits(kst.default_primitives(1), 60), 0.01, rng)
    population, _ = kst.eaMemetic(
        [kst.Individual(kst.parse_tree("1.0"))], toolbox, ngen=50, rng=rng
    )
    results = {}
    for name, penalty in ("most accurate", 0), ("BIC", np.log(len(X)) / len(X)):
        tree = min(population, key=lambda tree: kst.description_length(tree, penalty))  # noqa: B023
        results[f"{name}: complexity"] = tree.complexity
        results[f"{name}: error to the signal"] = np.mean((tree.predict(X) - signal) ** 2)
    return results


def solve_exercise_10():
    """No. selTournament draws from the random module, which the estimator seeds for each island."""
    X, y = create_sinc_problem(noise=0.05)

    def use_tournament(toolbox):
        toolbox.register("select", tools.selTournament, tournsize=3)

    model = kst.KSTRegressor(n_rounds=1, customize_toolbox=use_tournament, random_state=0)
    return {f"R2 at n_jobs={n}": model.set_params(n_jobs=n).fit(X, y).score(X, y) for n in (1, 2)}


def solve_exercise_11():
    """The formula repeats the guard, so the compiled code computes the same function."""

    def divide(a, b):
        return a / b if b != 0 else 1

    pset = gp.PrimitiveSet("main", 2)
    pset.addPrimitive(operator.mul, 2)
    pset.addPrimitive(divide, 2)
    X = np.array([[1.0, 2.0], [3.0, 0.0], [5.0, 4.0], [2.0, 1.0]])
    y = np.array([1.4, 3.1, 3.8, 6.0])
    formulas = {"divide": "a/b if b != 0 else 1"}
    tree = gp.PrimitiveTree.from_string("mul(1.0, divide(ARG0, ARG1))", pset)
    (fitness,) = kst.LamarckianEvaluator(X, y, pset=pset, formulas=formulas)(tree)
    prediction = np.array([gp.compile(tree, pset)(*row) for row in X])
    return {"fitness": fitness, "error by gp.compile": np.mean((prediction - y) ** 2)}


SOLUTIONS = [
    solve_exercise_1,
    solve_exercise_2,
    solve_exercise_3,
    solve_exercise_4,
    solve_exercise_5,
    solve_exercise_6,
    solve_exercise_7,
    solve_exercise_8,
    solve_exercise_9,
    solve_exercise_10,
    solve_exercise_11,
]

if __name__ == "__main__":
    for number in map(int, sys.argv[1:]) if sys.argv[1:] else range(1, len(SOLUTIONS) + 1):
        solve = SOLUTIONS[number - 1]
        print(f"Exercise {number}.", " ".join(solve.__doc__.split()))
        for name, value in solve().items():
            print(f"    {name}: {value:.4g}")
