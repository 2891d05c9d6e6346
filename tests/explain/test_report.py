import base64
import html
import json
import os
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import sympy
from click.testing import CliRunner

import deap_kst as kst
from deap_kst.cli import main
from deap_kst.explain.metrics import measure_fidelity
from deap_kst.exports.html import format_html
from deap_kst.primitives.library import LOG, SIN, TANH
from deap_kst.trees.edges import apply, constant, plain, product_of, sum_of

pytest.importorskip("matplotlib")

NAMES = ["<script>", '"><img src=x onerror=alert(1)>', "a*b-$c$ 温度"]
# The page allows no scripts, so another page frames it and inspects its DOM.
INSPECTOR = """<iframe src="report.html" width="1100" onload="
  const page = this.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  document.body.textContent = JSON.stringify({
    scripts: page.scripts.length,
    names: all('.chosen var').map(each => each.textContent),
    images: Object.fromEntries(all('img').map(each => [each.alt, each.naturalWidth])),
    requests: this.contentWindow.performance.getEntriesByType('resource').length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  })"></iframe>"""


def extract_text(page):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())


def extract_figures(page):
    matches = re.findall(r'base64,([^"]*)" alt="([^"]*)"', page)
    return {name: ElementTree.fromstring(base64.b64decode(image)) for image, name in matches}


@pytest.fixture
def run_explain(tmp_path):
    def run_explain(model, frame, *options, header=True):
        model.save(tmp_path / "model.json")
        frame.to_csv(tmp_path / "rows.csv", index=False, header=header)
        page = tmp_path / "report.html"
        files = [str(tmp_path / "model.json"), str(tmp_path / "rows.csv"), "--output", str(page)]
        result = CliRunner().invoke(main, ["explain", *files, *options], catch_exceptions=False)
        return result, page.read_text(encoding="utf-8") if page.exists() else None

    return run_explain


def test_the_page_in_chromium(run_explain, make_model, X, tmp_path):
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("needs chromium")
    X.columns = NAMES
    model = make_model([product_of(plain(0), plain(1)), plain(2)], names=NAMES)
    _, page = run_explain(model, X.assign(y=model.predict(X)))
    (tmp_path / "inspector.html").write_text(INSPECTOR)
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        *("--allow-file-access-from-files", f"--user-data-dir={tmp_path / 'profile'}"),
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
    ]
    command = [chromium, *flags, "--dump-dom", (tmp_path / "inspector.html").as_uri()]
    dump = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=300)
    observed = json.loads(extract_text(dump.stdout))
    assert (observed["scripts"], observed["requests"], observed["overflow"]) == (0, 0, 0)
    assert sorted(observed["names"]) == sorted(NAMES)
    plots = ["Term 1", "Term 2", "Fit", "Front", "Importance", "One row", "Interactions", "Usage"]
    plots += ["Effects", "Tree"]
    assert list(observed["images"]) == plots
    assert min(observed["images"].values()) > 200
    assert {"<script>", NAMES[2]} <= set(extract_figures(page)["Tree"].itertext())


def test_typeset_formulas_read_back(random_trees):
    point = {"x0": 0.4, "x1": 0.7, "x2": 0.9}
    for tree in random_trees:
        markup = re.sub("</?var>", "", format_html(tree.sympy(), 17))
        markup = re.sub("×10<sup>(.*?)</sup>", r"e\1", markup)
        for old, new in {"<sup>": "**(", "</sup>": ")", "·": "*", "−": "-", "π": "pi"}.items():
            markup = markup.replace(old, new)
        value = sympy.sympify(markup, {name: sympy.Float(x) for name, x in point.items()})
        assert float(value) == pytest.approx(tree.predict([list(point.values())])[0])


def test_the_page_opens_with_the_finding_and_shows_a_term_a_line(make_model, X):
    step = apply(TANH, sum_of(plain(1).scaled(2), constant(-1.0))).scaled(-4)
    model = make_model([constant(7.0), plain(0), step, apply(SIN, plain(2).scaled(3))])
    measure_fidelity(model, X, model.predict(X)[:, None])
    page = kst.report(model, X, pd.Series(model.predict(X), name="risk"))
    text = extract_text(page.partition("<body>")[2])
    finding = "risk falls with b , rises with a and varies with c ."
    assert text.index(finding) < text.index("R² 1 on 80 held-out rows") < text.index("risk = 7")
    lines = re.findall("<tr>.*?</tr>", page.partition('<table class="chosen">')[2], re.DOTALL)
    assert [extract_text(line).rpartition(" ")[0] for line in lines[2:5]] == [
        "− 4 · tanh(( b − 0.5)/0.5)",
        "+ a",
        "+ sin(3 · c )",
    ]
    assert "held-out fidelity" in text
    highest = X.iloc[model.predict(X).argmax()]
    labels = {f"{name} = {value:.6g}" for name, value in highest.items()}
    assert labels <= set(extract_figures(page)["One row"].itertext())


def test_scores_exclude_and_count_undefined_rows(make_model, X, tmp_path):
    model, y = make_model([apply(LOG, plain(0))]), X["b"].rename("<b>yield")
    model.fidelity_ = {"rows": 16, "rmse": 0.125}
    page = kst.report(model, X, y, path=tmp_path / "page.html")
    defined = X["a"] > 0
    errors = np.log(X["a"][defined]) - y[defined]
    r2, rmse = 1 - np.mean(errors**2) / y[defined].var(ddof=0), np.mean(errors**2) ** 0.5
    text = extract_text(page)
    assert "<b>yield = log( a )" in text
    assert f"undefined in {np.sum(~defined)} of 80 rows" in text
    assert f"training rows {defined.sum()} {r2:.4g} {rmse:.4g}" in text
    assert "held-out rows 16 undefined 0.125" in text
    assert (tmp_path / "page.html").read_text(encoding="utf-8") == page


def test_fit_then_explain_a_file_with_no_header(run_explain, X, tmp_path):
    frame = X.assign(a=2 * X["c"])
    frame.to_csv(tmp_path / "train.csv", index=False, header=False)
    options = ["--target", "0", "--rounds", "1", "--output", str(tmp_path / "fit.json")]
    CliRunner().invoke(main, ["fit", str(tmp_path / "train.csv"), *options])
    _, page = run_explain(kst.load(tmp_path / "fit.json"), frame, header=False)
    assert "training rows 80 1 " in extract_text(page)


@pytest.mark.parametrize("classes", [["<i>", "b", "c"], [0.0, 1.0, 2.0], [False, True]])
def test_classes_are_matched_in_the_file(run_explain, make_model, X, classes):
    trees = (
        [[constant(2.0)], [constant(1.0)], [constant(0.0)]]
        if len(classes) == 3
        else [[constant(-1.0)]]
    )
    labels = [classes[0]] * 59 + [classes[1]] * 19 + ["unknown", None]
    result, page = run_explain(
        make_model(*trees, classes=classes), X.assign(kind=labels), "--target", "3"
    )
    assert "Left out 2 of 80 rows" in result.stderr
    assert f"training rows 78 {59 / 78:.4g}" in extract_text(page)
    assert f"log-odds of {classes[-len(trees)]} =" in extract_text(page)


def test_another_row_of_the_front_and_no_target(run_explain, make_model, ishigami, X):
    model = make_model(ishigami)
    model.fidelity_ = {"rows": 16, "r2": 0.99, "rmse": 0.1}
    result, page = run_explain(model, X, "--row", "0")
    assert "--target" in result.stderr
    assert "prediction = 0.5" in extract_text(page)
    assert "black box" not in page  # that score was the other formula's
    assert list(extract_figures(page)) == ["Front"]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda X: X.drop(columns="a"), [], "no column 'a'"),
        (lambda X: X, ["--target", "z"], "no column 'z'"),
        (lambda X: X.assign(y="word"), [], "holds no numbers"),
        (lambda X: X[:1], [], "at least 2 usable rows"),
        (lambda X: -X.abs(), [], "formula is defined"),
    ],
)
def test_invalid_files_give_one_error_message(run_explain, make_model, X, change, options, message):
    result, page = run_explain(make_model([apply(LOG, plain(0))]), change(X), *options)
    assert (result.exit_code, page) == (1, None)
    assert message in result.stderr


def test_a_missing_matplotlib_gives_the_install_command(
    run_explain, make_model, ishigami, X, monkeypatch
):
    monkeypatch.setitem(sys.modules, "matplotlib.style", None)
    result, _ = run_explain(make_model(ishigami), X)
    assert "pip install matplotlib" in result.stderr
