from baselines.benchmark.results import Results

VERSION_0_1_FILE = """\
method,max_time,suite,problem,noise,seed,cores,rows,status,seconds,r2,mse,nonfinite,accurate,\
symbolic,size,label_r2,label_mse,black_box_r2,black_box_mse,version,message,formula
kst,10,paper,exp,0.1,0,1,1000,ok,2.5,0.5,0.25,0,False,True,11,,,,,,,"'-Max(a, b)"
"""


def test_file_of_an_earlier_release_keeps_its_rows_and_accepts_new_ones(tmp_path):
    results = Results(tmp_path)
    results.path.write_text(VERSION_0_1_FILE)
    key = {"method": "new", "max_time": 1, "suite": "s", "problem": "p", "noise": 0.1, "seed": 0}
    results.append(key | {"noise_kind": "relative", "cores": 1, "rows": 9, "recovered": True})
    old, new = results.read().itertuples()
    assert (old.noise_kind, old.size, old.symbolic) == ("absolute", 11, True)
    assert old.formula == "-Max(a, b)"
    assert (new.noise_kind, new.recovered) == ("relative", True)
