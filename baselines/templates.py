"""Measure what a template adds to the search: ``python -m baselines.templates``."""

from pathlib import Path

import click
import numpy as np

from baselines import markdown
from baselines.benchmark.measures import judge_recovery
from baselines.benchmark.problems import Problem
from baselines.benchmark.suites import load_suite
from baselines.commands import COUNT, data_option, page_option, print_table, run_single_threaded
from deap_kst import KSTRegressor

# Livermore2 problems that the default search misses, each with a template that leaves part unknown.
TEMPLATES = {
    "Vars2-13": "f(x1, x2)*cos(sqrt(x1) + 2*x1 - x2)/x1**2",
    "Vars2-19": "(x1 - cos(x1)/sqrt(f(x1, x2)))*(x1 + c)",
    "Vars3-6": "f(x1, x2, x3)*sin(exp(x2))**2/x3",
    "Vars3-14": "x2*f(x1, x2)*(x2 - x3 + exp(g(x1, x2)))",
    "Vars4-4": "x1 - x4 - f(x1)**4/(x1**8*x2**2*x3**2)",
    "Vars4-10": "x1 + (x1*(x4 + f(x2, x3)))**(1/4)",
    "Vars4-16": "f(x3, x4) + sqrt(g(x1, x2)) + c*x4/x1",
    "Vars5-5": "x5 + c*sqrt(log(f(x1, x2, x3, x4)))",
    "Vars5-7": "x1*x5 + sqrt(f(x1, x2) - x1/g(x2, x3, x4))",
    "Vars5-13": "sqrt(x1*(f(x2, x5) - g(x3, x4)))",
}
# For the five problems that those solve least reliably, templates that give more of the form.
DETAILED_TEMPLATES = {
    "Vars4-4": "x1 - x4 - (x1 - f(x1))**4/(x1**8*x2**2*x3**2)",
    "Vars4-16": "f(x3, x4) + sqrt(x2*(x1**2*g(x2) - x2)) + c*x4/x1",
    "Vars5-5": "x5 + c*sqrt(log(f(x1, x2, x3) + g(x2 + x4)))",
    "Vars5-7": "x1*x5 + sqrt(x1*x2*f(x1) - x1/g(x2 + x3 + x4))",
    "Vars5-13": "sqrt(x1*(f(x2, x5) - cos(c*x3 + x4)))",
}


@click.command()
@data_option
@click.option("-t", "--max-time", type=click.FloatRange(0, min_open=True), default=5.0)
@click.option("--seeds", "seed_count", type=COUNT, default=1, help="Fits for each problem.")
@click.option("-p", "--problem", "names", type=click.Choice(list(TEMPLATES)), multiple=True)
@page_option
@run_single_threaded()
def main(
    data: Path | None, max_time: float, seed_count: int, names: tuple[str, ...], page: Path | None
) -> None:
    """Print how many fits recover each problem, without and with its template."""
    problems = {p.name.removeprefix("Livermore2-"): p for p in load_suite("livermore2", data)}
    rows, totals = [], np.zeros(3, int)
    for name in names or TEMPLATES:
        templates = None, TEMPLATES[name], DETAILED_TEMPLATES.get(name, TEMPLATES[name])
        count_by_template = {
            template: count_recoveries(problems[name], template, max_time, seed_count)
            for template in dict.fromkeys(templates)
        }
        counts = [count_by_template[template] for template in templates]
        totals += counts
        detailed = f"`{templates[2]}`" if name in DETAILED_TEMPLATES else "the same"
        cells = name, counts[0], f"`{templates[1]}`", counts[1], detailed, counts[2]
        rows.append(list(map(str, cells)))
    cells = f"all {len(rows) * seed_count} fits", totals[0], "", totals[1], "", totals[2]
    header = ["problem", "default", "outer template", "recovered", "detailed template", "recovered"]
    print_table("templates", markdown.format_table(header, [*rows, list(map(str, cells))]), page)


def count_recoveries(
    problem: Problem, template: str | None, max_time: float, seed_count: int
) -> int:
    """Return how many fits, one for each seed, recover the problem's formula."""
    count = 0
    for seed in range(seed_count):
        split = problem.split(seed)
        model = KSTRegressor(template=template, max_time=max_time, random_state=seed)
        count += judge_recovery(model.fit(split.X_train, split.y_train).sympy(), split)
    return count


if __name__ == "__main__":
    main()
