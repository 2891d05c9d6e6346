"""Tables of plain text, rendered as Markdown or LaTeX."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from baselines import markdown

_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    # After a line break, LaTeX would read a bracket or a star as an argument.
    | {"[": "{[}", "*": "{*}", "–": "--", "²": "$^2$"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "−": "$-$"}
    | {"±": r"$\pm$", "×": r"$\times$", "∞": r"$\infty$"}
)


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""

    def format_markdown(self) -> str:
        header, *rows = ([*map(markdown.escape_text, row)] for row in [self.header, *self.rows])
        return f"{markdown.format_table(header, rows)}\n\n{markdown.escape_text(self.note)}".strip()

    def format_latex(self, title: str) -> str:
        header, *rows = (
            " & ".join(cell.translate(_LATEX_ESCAPES) for cell in row) + r" \\"
            for row in [self.header, *self.rows]
        )
        caption = f"{title}. {self.note}".strip().translate(_LATEX_ESCAPES)
        lines = [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{caption}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}",
            *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}}",
            r"\end{table}",
        ]
        return "\n".join(lines)


def format_markdown_tables(tables: Mapping[str, Table]) -> dict[str, str]:
    return {title: table.format_markdown() for title, table in tables.items()}


def format_latex_tables(tables: Mapping[str, Table]) -> str:
    preamble = r"% Needs \usepackage{booktabs,graphicx}"
    return "\n\n".join([preamble, *(table.format_latex(title) for title, table in tables.items())])
