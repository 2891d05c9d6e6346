import numpy as np
import pandas as pd


def test_group_by_prints_a_table_and_notes_an_unseen_group(run):
    frame = pd.DataFrame({"batch": np.repeat([1, 2, 3], 5), "t": np.tile([1, 2, 3, 4, 6], 3)})
    frame.assign(y=(frame.batch + 0.25) * frame.t).to_csv("data.csv", index=False)
    fitted = run("fit data.csv --group-by 0 --initial-formula a*t -o model.json").stdout
    for text in fitted, run("show model.json").stdout:
        assert "= a*t batch a 1 1.25 2 2.25 3 3.25" in " ".join(text.split())
    pd.DataFrame({"batch": [2, 4], "t": [2, 2]}).to_csv("new.csv", index=False)
    result = run("predict model.json new.csv")
    np.testing.assert_allclose(np.array(result.stdout.split()[1:], float), [4.5, np.nan])
    assert "'batch'" in result.stderr


def test_template_prints_its_parts_and_reports_an_error(run, table):
    table.to_csv("data.csv", index=False)
    fitted = run("fit data.csv --template 'f(a) - b' --primitives exp -o model.json").stdout
    for text in fitted, run("show model.json").stdout:
        assert "= f(a) - b f(a) = a" in " ".join(text.split())
    assert "no function is named 'ln'" in run("fit data.csv --template 'ln(a)*f(b)'", 1).stderr
