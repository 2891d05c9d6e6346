"""The laws suite, with each law's numbers as named constants."""

import ast
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from baselines.benchmark.formula_files import read_formulas
from baselines.benchmark.problems import FormulaProblem
from baselines.benchmark.suites import resolve_data_path


class Law(NamedTuple):
    """A problem, its formula with named constants, and their true values."""

    problem: FormulaProblem
    formula: str
    constants: dict[str, float]


def load_laws(data: Path | None) -> list[Law]:
    path = resolve_data_path(data, "laws.csv")
    pairs = zip(read_formulas("laws", path), pd.read_csv(path)["formula"], strict=True)
    return [Law(problem, *name_constants(text)) for problem, text in pairs]


def name_constants(text: str) -> tuple[str, dict[str, float]]:
    """Replace each number but 1 and integer exponents by a name. Repetitions share a name."""
    syntax, names = ast.parse(text, mode="eval"), dict[str, str]()
    exponents = {
        node.right
        for node in ast.walk(syntax)
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow)
    }

    class Renamer(ast.NodeTransformer):
        def visit_Constant(self, node: ast.Constant) -> ast.expr:
            value = ast.literal_eval(node)
            if value == 1 or (node in exponents and isinstance(value, int)):
                return node
            return ast.Name(
                names.setdefault(text[node.col_offset : node.end_col_offset], f"theta{len(names)}")
            )

    formula = ast.unparse(Renamer().visit(syntax))
    return formula, {name: float(literal) for literal, name in names.items()}
