"""Train a neural network on the diabetes table, then fit a symbolic metamodel to it.

Give a file name, such as report.html, to get the explanation as a page too.
"""

import sys

from sklearn.datasets import load_diabetes
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import deap_kst as kst

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
network = MLPRegressor(
    hidden_layer_sizes=(64, 64), learning_rate_init=0.01, early_stopping=True, random_state=0
)
black_box = make_pipeline(StandardScaler(), network).fit(X, y)

print("Searching for 10 s. The first run compiles the search beforehand.", flush=True)
# About a dozen terms, of lines and thresholds in at most two features each.
model = kst.metamodel(
    black_box, X, primitives=["hinge"], max_interaction_order=2, max_complexity=110,
    max_time=10, random_state=0,
)  # fmt: skip

print(f"\n{model}")
print("\nFidelity to the network: R² = {r2:.3f} on {rows} held-out rows".format(**model.fidelity_))
print("\nImportances, as fractions of the formula's variance:")
print(kst.importances(model, X).round(3).to_string())

if len(sys.argv) > 1:
    kst.report(model, X, y.rename("progression"), path=sys.argv[1], title="Diabetes progression")
    print(f"\nWrote {sys.argv[1]}.")
