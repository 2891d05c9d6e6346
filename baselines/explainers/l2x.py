"""L2X (Chen, Song, Wainwright and Jordan, 2018): a network that selects k features for each row."""

import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, gumbel_softmax

_STEP_COUNT, _BATCH_SIZE = 1500, 100
# On 1,000 rows, a temperature of 0.1 without weight decay does no better than chance on XOR.
_TEMPERATURE, _WEIGHT_DECAY = 0.5, 1e-3


def compute_l2x_scores(
    X: np.ndarray, probabilities: np.ndarray, X_test: np.ndarray, k: int, seed: int
) -> np.ndarray:
    """Train a selector jointly with a predictor of the selected features; return its logits."""
    rows, targets = torch.tensor(X).float(), torch.tensor(probabilities).float()
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        selector, predictor = (
            _build_network(X.shape[1], 100, X.shape[1]),
            _build_network(X.shape[1], 200, 1),
        )
        weights = [*selector.parameters(), *predictor.parameters()]
        optimizer = torch.optim.Adam(weights, weight_decay=_WEIGHT_DECAY)
        for batch in torch.randint(len(rows), (_STEP_COUNT, _BATCH_SIZE)):
            # The largest of k relaxed one-hot draws is a differentiable subset.
            draws = gumbel_softmax(selector(rows[batch]).expand(k, -1, -1), _TEMPERATURE)
            log_odds = predictor(rows[batch] * draws.amax(dim=0))[:, 0]
            optimizer.zero_grad()
            binary_cross_entropy_with_logits(log_odds, targets[batch]).backward()
            optimizer.step()
    return selector(torch.tensor(X_test).float()).detach().numpy()


def _build_network(inputs: int, width: int, outputs: int) -> nn.Module:
    hidden = nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
    return nn.Sequential(*hidden, nn.Linear(width, outputs))
