"""Downloads from a local server that has the publishers' layouts."""

import gzip
import hashlib
import json
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
import sympy

from baselines.benchmark.measures import judge_recovery
from baselines.benchmark.problems import Variable
from baselines.benchmark.publishers import dso, pmlb, srsd
from baselines.benchmark.publishers.download import fetch_file
from baselines.benchmark.suites import load_suite

pytest.importorskip("pooch")

x, y = sympy.symbols("x y")


@pytest.fixture
def server(tmp_path, monkeypatch):
    root, requests = tmp_path / "server", []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requests.append(self.path)

    def publish(path, content):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content if isinstance(content, bytes) else content.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=root)) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{http.server_port}"
        monkeypatch.setenv("DEAP_KST_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(pmlb, "REPOSITORY_URL", f"{url}/pmlb")
        monkeypatch.setattr(pmlb, "LFS_URL", f"{url}/lfs")
        monkeypatch.setattr(srsd, "DATASETS_URL", url)
        monkeypatch.setattr(dso, "REPOSITORY_URL", url)
        yield SimpleNamespace(url=url, root=root, publish=publish, requests=requests)
        http.shutdown()


@pytest.fixture
def pmlb_server(server):
    tasks = dict.fromkeys(
        ["1_line", "strogatz_flow1", "feynman_I_6_2a", "_deprecated_a"], "regression"
    )
    index = [f"{name}\t12\t{task}" for name, task in (tasks | {"iris": "classification"}).items()]
    server.publish(
        "pmlb/pmlb/all_summary_stats.tsv", "\n".join(["dataset\tn_instances\ttask", *index])
    )
    rows = [f"{i / np.tan(i / 9):.6g}\t{i}\t{i / 9}" for i in range(1, 13)]
    table = gzip.compress("\n".join(["target\tx\ty", *rows]).encode())
    for name in ("1_line", "strogatz_flow1"):
        path, sha256 = f"datasets/{name}/{name}.tsv.gz", hashlib.sha256(table).hexdigest()
        server.publish(f"pmlb/{path}", f"version 1\noid sha256:{sha256}\nsize {len(table)}\n")
        server.publish(f"lfs/{path}", table)
    descriptions = {
        "strogatz_flow1": "    A model.\n\n    x' = cot(y) * x\n\n    Text.\n",
        "feynman_I_6_2a": "    f = ln(x)/y^2\n    \n    x in [1.0,3.0]\n    y in [4.0,6.0]\n",
    }
    for name, text in descriptions.items():
        server.publish(f"pmlb/datasets/{name}/metadata.yaml", f"description: |\n{text}source: a: b")
    return server


def test_pmlb_tables_are_downloaded_once_and_target_is_the_target(pmlb_server):
    (problem,) = load_suite("pmlb")
    assert (problem.name, list(problem.table)) == ("1_line", ["x", "y", "target"])
    pmlb_server.requests.clear()
    assert load_suite("pmlb")[0].table.equals(problem.table)
    assert pmlb_server.requests == []


def test_table_that_differs_from_its_lfs_pointer_is_rejected(pmlb_server):
    pmlb_server.publish("lfs/datasets/1_line/1_line.tsv.gz", gzip.compress(b"target\tx\n"))
    with pytest.raises(ValueError, match="1_line.tsv.gz does not have the SHA-256"):
        load_suite("pmlb")


def test_strogatz_and_feynman_take_their_formulas_from_the_metadata(pmlb_server):
    (strogatz,), (feynman,) = load_suite("strogatz"), load_suite("feynman")
    assert judge_recovery(x * sympy.cos(y) / sympy.sin(y), strogatz.split(0, noise=0.1))
    assert (feynman.name, feynman.truth) == ("I.6.2a", sympy.log(x) / y**2)
    assert feynman.variables == {"x": Variable(1, 3), "y": Variable(4, 6)}


def test_data_directory_replaces_the_download(pmlb_server, tmp_path):
    for part in ("pmlb", "lfs"):
        shutil.copytree(pmlb_server.root / part, tmp_path / "data/pmlb", dirs_exist_ok=True)
    (tmp_path / "data/feynman.csv").write_text("name,formula,variables\nlocal,a,a:1:2\n")
    assert load_suite("strogatz", tmp_path / "data")[0].name == "flow1"
    assert load_suite("feynman", tmp_path / "data")[0].name == "local"
    assert pmlb_server.requests == []


def test_srsd_keeps_the_published_test_rows_and_fetches_only_selected_problems(server):
    for difficulty in ("easy", "medium", "hard"):
        index = {f"feynman-{difficulty}.1": {"sympy_eq_str": "1.0e-34*x0/pi"}}
        server.publish(f"srsd-feynman_{difficulty}/resolve/main/supp_info.json", json.dumps(index))
    for part, values in {"train": range(1, 1201), "test": range(2000, 2010)}.items():
        rows = "".join(f"{i} {1e-34 * i / np.pi}\n" for i in values)
        server.publish(f"srsd-feynman_hard/resolve/main/{part}/feynman-hard.1.txt", rows)
    (problem,) = load_suite("srsd", is_selected=lambda name: name == "hard.1")
    split = problem.split(0)
    assert (len(split.y_train), list(split.X_test["x0"])) == (1000, list(range(2000, 2010)))
    assert judge_recovery(1e-34 / np.pi * sympy.Symbol("x0"), split)


def test_classic_reads_samples_and_grids(server):
    server.publish(
        "dso/dso/task/regression/benchmarks.csv",
        "name,variables,expression,train_spec\n"
        'Nguyen-9,2,"div(pow(x1,2),2)+x2","{""all"":{""U"":[0,1,20]}}"\n'
        'Pagie-1,2,x1,"{""x1"":{""E"":[-1,1,0.5]},""x2"":{""E"":[0,1,7]}}"\n'
        'Neat-6,1,harmonic(x1),"{""all"":{""E"":[1,50,1]}}"\n',
    )
    nguyen, pagie = load_suite("classic")
    assert (nguyen.truth, nguyen.row_count) == (sympy.sympify("x1**2/2 + x2"), 20)
    assert (pagie.variables["x1"], pagie.row_count) == (Variable(-1, 1), 35)


def test_recorded_hash_repairs_a_damaged_cache_and_rejects_a_changed_source(server):
    server.publish("a.txt", "first")
    file = fetch_file(server.url, "a.txt", "source")
    file.write_text("damaged")
    assert fetch_file(server.url, "a.txt", "source").read_text() == "first"
    file.unlink()
    server.publish("a.txt", "second")
    with pytest.raises(ValueError, match=r"delete .*a\.txt\.sha256"):
        fetch_file(server.url, "a.txt", "source")


def test_missing_file_and_invalid_path_name_the_cause(server):
    with pytest.raises(OSError, match="Cannot download .*absent.txt.*404.*--data"):
        fetch_file(server.url, "absent.txt", "source")
    with pytest.raises(ValueError, match="invalid path"):
        fetch_file(server.url, "../outside.txt", "source")
