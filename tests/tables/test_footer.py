import numpy as np
import pandas as pd
import pytest

from deap_kst.tables.footer import find_data_rows

RNG = np.random.default_rng(0)
SALES = pd.DataFrame({"price": RNG.uniform(2, 20, 30), "qty": RNG.integers(1, 40, 30)})
SALES["revenue"] = SALES.price * SALES.qty
SALES.insert(0, "shop", ["north", "south", "west"] * 10)


def format_row(label, statistic, rows=SALES):
    return ",".join([label, *(f"{x:.2f}" for x in rows.iloc[:, 1:].agg(statistic))]) + "\n"


def format_rows(rows, header=True):
    return rows.to_csv(index=False, header=header, float_format="%.2f", lineterminator="\n")


@pytest.mark.parametrize(
    "footer",
    [
        format_row("Total (all shops)", "sum"),
        format_row("Total", "sum") + format_row("Mean", "mean") + format_row("SD", "std"),
        format_row("Min", "min") + format_row("Max", "max") + "\nSource: tills,,,\n",
        format_row("Summe", "sum") + format_row("Streuung", "std"),
        format_row("", "sum"),
        ",,,\n" + format_row("2024", "mean"),
        f"All,,,{SALES.revenue.sum():.2f}\n",
    ],
    ids=["total", "statistics", "range", "German", "no label", "means", "one sum"],
)
def test_summary_rows_are_skipped_with_a_note(read, footer):
    table = read(format_rows(SALES) + footer)
    assert table.frame.shop.tolist() == SALES.shop.tolist()
    assert "below the data" in table.notes[0]


def test_subtotals_and_a_leading_total_are_skipped(read):
    text = "shop,price,qty,revenue\n" + format_row("Total", "sum")
    for shop, rows in SALES.groupby("shop"):
        text += format_rows(rows, header=False) + format_row(f"{shop} total", "sum", rows)
    table = read(text + format_row("All", "sum"))
    assert sorted(table.frame.shop) == sorted(SALES.shop)
    assert table.notes[0].startswith("Skipped 5 rows of totals")


@pytest.mark.parametrize("label", ["Max", "SD", "Total Recall", "N"])
def test_a_data_row_named_like_a_statistic_is_kept(read, label):
    assert len(read(format_rows(SALES) + f"{label},7.31,3,21.93\n").frame) == 31


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.integers(1, 6, (20, 2)),
        lambda rng: rng.integers(1, 6, (4, 2)),
        lambda rng: rng.poisson(0.2, (30, 8)),
        lambda rng: rng.normal(size=(10, 3)).round(1),
    ],
)
def test_data_rows_near_the_means_are_kept(draw):
    rng = np.random.default_rng(1)
    assert all(find_data_rows(pd.DataFrame(draw(rng)), ".").all() for _ in range(25))
