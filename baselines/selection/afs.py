"""Attention-based feature selection (Gui, Ge and Hu, 2019), for which there is no package."""

import numpy as np

from deap_kst.extras import require

_SUMMARY_UNITS, _LEARNER_UNITS = 32, 64
_STEPS, _BATCH_SIZE = 1000, 100
# Tuned on other seeds than the comparison's. Below 0.03 the gates hardly rank the features.
_WEIGHT_DECAY = 0.05


def compute_attention_weights(
    X: np.ndarray, y: np.ndarray, classify: bool, seed: int
) -> np.ndarray:
    """Train a gate for each feature jointly with an MLP, and return the mean value of each.

    The gates read a tanh summary of the whole row. Each is a softmax over "selected" and "not
    selected", which is a sigmoid of the two scores' difference.
    """
    torch = require("torch", "torch")
    nn = torch.nn
    n_features, n_outputs = X.shape[1], int(y.max()) + 1 if classify else 1
    inputs = torch.tensor(X, dtype=torch.float32)
    targets = torch.tensor(y, dtype=torch.long if classify else torch.float32)
    loss = nn.CrossEntropyLoss() if classify else nn.MSELoss()
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        gates = nn.Sequential(
            nn.Linear(n_features, _SUMMARY_UNITS),
            nn.Tanh(),
            nn.Linear(_SUMMARY_UNITS, n_features),
            nn.Sigmoid(),
        )
        learner = nn.Sequential(
            nn.Linear(n_features, _LEARNER_UNITS), nn.ReLU(), nn.Linear(_LEARNER_UNITS, n_outputs)
        )
        parameters = [*gates.parameters(), *learner.parameters()]
        optimiser = torch.optim.Adam(parameters, lr=3e-3, weight_decay=_WEIGHT_DECAY)
        for rows in torch.randint(len(X), (_STEPS, _BATCH_SIZE)):
            optimiser.zero_grad()
            batch = inputs[rows]
            loss(learner(batch * gates(batch)).squeeze(1), targets[rows]).backward()
            optimiser.step()
    return gates(inputs).mean(dim=0).detach().numpy()
