"""Bad input gets one message, with no traceback and before any search."""

import shutil
from pathlib import Path

import pytest

FILES = {
    "one.csv": "a,y\n1,2\n",
    "missing.csv": "a,y\n1,NaN\n2,inf\n3,4\n",
    "ragged.csv": "a,y\n1,2\n3,4\n5,6\n7,8,9\n",
    "zero.csv": "a,y\n1,0\n2,1\n3,4\n",
    "huge.csv": "a,y\n1,1e200\n2,3e200\n",
    "empty.csv": "",
    "newer.json": '{"format": "deap-kst model", "version": 99}',
}


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("fit absent.csv", 2, "does not exist"),
        ("fit one.csv", 1, "1 usable row; a fit needs at least 2"),
        ("fit missing.csv", 1, "missing, infinite or unreadable in 'y'"),
        ("fit ragged.csv", 1, "ine 5"),
        ("fit empty.csv", 1, "no "),
        ("fit zero.csv --loss relative", 1, "divides by y, which holds a zero"),
        ("fit huge.csv", 1, "rescale"),
        ("fit data.csv --target z", 1, "no column 'z'"),
        ("fit data.csv --max-time 0", 2, "--max-time"),
        ("fit data.csv --max-time nan", 2, "--max-time"),
        ("fit data.csv --max-time 1 --rounds 1", 2, "either"),
        ("fit data.csv --test-size nan", 2, "--test-size"),
        ("fit data.csv --max-complexity 1", 2, "--max-complexity"),
        ("fit data.csv --parsimony -1", 2, "--parsimony"),
        ("fit data.csv --jobs 0", 2, "--jobs"),
        ("fit data.csv --primitives sine", 1, "no primitive is named 'sine'"),
        ("fit data.csv -o absent/model.json", 1, "absent/model.json: No such file"),
        ("fit data.csv -o data.csv", 2, "would be overwritten"),
        ("fit data.csv --checkpoint absent/search.json", 1, "absent/search.json: No such file"),
        ("fit data.csv --checkpoint data.csv", 1, "not a deap-kst checkpoint"),
        ("predict data.csv model.json", 1, "not a deap-kst model"),
        ("predict newer.json data.csv", 1, "Upgrade deap-kst"),
        ("predict model.json data.csv", 1, "no column 'site', 'length'"),
        ("predict model.json data.csv -o model.json", 2, "would be overwritten"),
        ("export model.json --to c --row 9", 2, "no row 9"),
        ("export model.json --to c --digits 3", 2, "never rounded"),
    ],
)
def test_bad_input_prints_one_error_and_writes_nothing(run, table, command, status, message):
    table.to_csv("data.csv", index=False)
    shutil.copy(Path(__file__).parents[1] / "files" / "version_1" / "early.json", "model.json")
    for name, text in FILES.items():
        Path(name).write_text(text)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run(command, status)
    assert result.stderr.count("Error:") == 1
    assert message in result.stderr.partition("Error:")[2]
    assert "Searching" not in result.stderr and not result.stdout
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
