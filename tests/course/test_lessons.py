"""Every lesson runs with few seeds, and its results match its text."""

import runpy
import sys
from pathlib import Path

import joblib
import numpy as np
import pytest

COURSE = Path(__file__).parents[2] / "examples/course"
LESSONS = sorted(COURSE.glob("[0-9]*.py"))


@pytest.fixture
def run_lesson(example_directory, monkeypatch):
    """Return a function that runs a lesson, checks its figures and returns its variables."""
    monkeypatch.setenv("COURSE_SEEDS", "3")
    monkeypatch.setenv("COURSE_FIGURES", str(example_directory))
    monkeypatch.syspath_prepend(COURSE)
    # The other examples have a module of this name too.
    monkeypatch.delitem(sys.modules, "common", raising=False)

    def run(number, *figures):
        variables = runpy.run_path(str(LESSONS[number - 1]), run_name="__main__")
        assert {path.name for path in example_directory.iterdir()} == {
            f"course-{f}" for f in figures
        }
        return variables

    yield run
    sys.modules.pop("common", None)


def compute_medians(variables):
    return {setting: np.median(errors) for setting, errors in variables["errors"].items()}


def test_only_the_right_structure_fits(run_lesson):
    variables = run_lesson(1, "tree.png")
    assert variables["error"] < 1e-8 and variables["additive_error"] > 0.01


def test_the_pictured_operators_change_the_trees(run_lesson):
    variables = run_lesson(2, "crossover.png", "mutation.png")
    parent1, parent2, child1, child2 = variables["trees"].values()
    assert child1 not in (parent1, parent2)
    assert {*child1.edges, *child2.edges} == {*parent1.edges, *parent2.edges}
    assert variables["replaced"] != parent1 and len(variables["deleted"]) < len(
        variables["replaced"]
    )


def test_smpf_fits_new_rows(run_lesson):
    assert run_lesson(3)["r2"] > 0.99


def test_lamarck_beats_baldwin_and_no_learning(run_lesson):
    errors = compute_medians(run_lesson(4, "inheritance.png"))
    assert errors["lamarckian"] < min(errors["baldwinian"], errors["none"])


def test_too_little_and_too_much_local_search_are_both_worse(run_lesson):
    first, *between, last = compute_medians(run_lesson(5, "local-search.png")).values()
    assert min(between) < min(first, last)


def test_the_right_primitive_extrapolates_and_the_band_has_its_coverage(run_lesson):
    variables = run_lesson(6, "primitive-and-loss.png")
    errors = compute_medians(variables)
    assert errors["ringing and linear"] < errors["the paper's set"] / 10
    assert variables["coverage"] == pytest.approx(0.8, abs=0.05)


def test_the_front_trades_size_for_error_and_its_end_overfits(run_lesson):
    variables = run_lesson(7, "nsga2.png")
    assert (np.diff(variables["sizes"]) > 0).all() and (np.diff(variables["errors"]) < 0).all()
    assert variables["errors"][-1] < variables["NOISE"] ** 2 < variables["test_errors"][-1]


def test_islands_keep_more_structures(run_lesson):
    structures = run_lesson(8, "islands.png")["structures"]
    assert structures["4 isolated islands"] > structures["one population"]


def test_the_animation_has_a_frame_for_each_improvement(run_lesson, example_directory):
    frames = run_lesson(9, "evolution.gif")["frames"]
    assert frames[-1]["best"].fitness.values[0] < frames[0]["best"].fitness.values[0] / 100
    with pytest.importorskip("PIL.Image").open(example_directory / "course-evolution.gif") as gif:
        assert gif.n_frames == len(frames)


def test_the_custom_mutation_lowers_the_error(run_lesson, monkeypatch):
    monkeypatch.setenv("COURSE_SEEDS", "1")
    variables = run_lesson(10, "custom-operator.png")
    errors = compute_medians(variables)
    assert errors["with mutAddPeak"] < min(errors["built-in operators"], variables["NOISE"] ** 2)
    assert variables["statistics"].front_entries["mutAddPeak"] > 0


def test_training_constants_improves_a_standard_gp_run(run_lesson):
    variables = run_lesson(11, "primitive-trees.png")
    errors, best = compute_medians(variables), variables["best"]
    assert errors["LamarckianEvaluator"] < errors["gp.compile"]
    assert variables["evaluate_without_training"](best) == pytest.approx(best.fitness.values)


# A check of each answer, on the values that its solution returns.
SOLUTION_CHECKS = [
    lambda error: error < 1e-12,
    lambda before, after: after == before + 1,
    lambda lm, descent, simple: max(lm, simple) < descent,
    lambda gap_at_10, gap_at_100: gap_at_100 < gap_at_10,
    lambda at_1, at_10, at_100: at_1 > 2 * at_10 and at_10 < 1.5 * at_100,
    lambda with_init, without: with_init > without,
    lambda plain, cautious: abs(np.log(cautious)) < abs(np.log(plain)),
    lambda low, _, high: low > high,
    lambda size, error, bic_size, bic_error: bic_size < size and bic_error < error,
    lambda serial, parallel: serial == parallel,
    lambda fitness, error: fitness == pytest.approx(error) and error < 0.01,
]


@pytest.mark.usefixtures("run_lesson")
@pytest.mark.parametrize("index", range(len(LESSONS)), ids=lambda index: LESSONS[index].stem)
def test_each_exercise_has_a_solution_that_supports_its_answer(index):
    solve = runpy.run_path(str(COURSE / "solutions.py"))["SOLUTIONS"][index]
    with joblib.parallel_config(backend="threading"):  # starting processes takes seconds
        assert SOLUTION_CHECKS[index](*solve().values())


@pytest.mark.parametrize("path", sorted(COURSE.glob("*.py")), ids=lambda path: path.stem)
def test_the_course_imports_only_the_public_namespace(path):
    assert "deap_kst." not in path.read_text(encoding="utf-8")


@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_a_lesson_opens_as_a_notebook_and_is_in_the_manual(path):
    title, *cells = pytest.importorskip("jupytext").read(path).cells
    assert title.source.startswith(f"# {LESSONS.index(path) + 1}. ")
    assert {cell.cell_type for cell in cells} == {"code", "markdown"}
    assert path.name in (COURSE.parents[1] / "docs/teaching.md").read_text(encoding="utf-8")
