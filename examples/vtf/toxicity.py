"""A CNN-GRU for toxicity to Tetrahymena (Schultz et al.), with a multiplier for each SMILES symbol.

The molecules are drawn with RDKit.
"""

import io
import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from common import create_command, data_option, print_report, save_figure
from rdkit import Chem
from rdkit.Chem.Draw import rdMolDraw2D
from sklearn.model_selection import train_test_split
from torch import nn
from torch_tools import PADDING, build_vocabulary, device_option, encode_texts, predict, train_model

from vtf import VarianceTolerance, plots

# An atom is one symbol even where it takes several characters, as Cl and [N+] do.
ATOM = re.compile(r"\[[^\]]+\]|Cl|Br|[A-Za-z]")
SYMBOL = re.compile(f"{ATOM.pattern}|.")
DRAWN = ["Oc1c(Br)cc(Cl)cc1I", "Nc1ccc(F)cc1C(=O)O", "CCOC(=O)c1ccc(N=C=S)cc1"]


class SmilesNetwork(nn.Module):
    def __init__(self, n_symbols: int, width: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(n_symbols, width, padding_idx=PADDING)
        self.convolution = nn.Conv1d(width, width, 3, padding=1)
        self.gru = nn.GRU(width, width, batch_first=True)
        self.head = nn.Linear(width, 1)

    def forward(self, symbols: torch.Tensor) -> torch.Tensor:
        fragments = self.convolution(self.embedding(symbols).mT).relu().mT
        states, _ = self.gru(fragments)
        return self.head(states[:, -1])


def draw_molecule(smiles: str, colour_of: dict[str, np.ndarray]) -> np.ndarray:
    # RDKit numbers the atoms in the order in which the SMILES string names them.
    colours = {i: tuple(colour_of[atom][:3]) for i, atom in enumerate(ATOM.findall(smiles))}
    canvas = rdMolDraw2D.MolDraw2DCairo(400, 300)
    canvas.drawOptions().useBWAtomPalette()
    canvas.DrawMolecule(
        Chem.MolFromSmiles(smiles),
        highlightAtoms=list(colours),
        highlightAtomColors=colours,
        highlightBonds=[],
    )
    canvas.FinishDrawing()
    return plt.imread(io.BytesIO(canvas.GetDrawingText()))


def prepare_explainer(
    data: Path, device: torch.device, full: bool
) -> tuple[VarianceTolerance, np.ndarray, np.ndarray]:
    """Train the network, and return its unfitted explainer with the test rows."""
    width, epochs, n_masks = (128, 200, 250) if full else (32, 60, 32)
    compounds = pd.read_csv(data / "vtf/tetrahymena_igc50.csv")
    texts = [SYMBOL.findall(smiles) for smiles in compounds["smiles"]]
    vocabulary = build_vocabulary(texts)
    X, y = encode_texts(texts, vocabulary, max(map(len, texts))), compounds["pIGC50"].to_numpy()
    X_train, X_test, y_train, y_test = train_test_split(
        X, y - y.mean(), test_size=0.2, random_state=0
    )
    torch.manual_seed(0)
    model = SmilesNetwork(len(vocabulary), width).to(device)
    train_model(model, X_train, y_train, nn.MSELoss(), epochs, learning_rate=5e-3)
    print(f"Test MSE {np.mean((predict(model, X_test) - y_test) ** 2):.3f}")

    explainer = VarianceTolerance(
        model, n_masks=n_masks, embedding="embedding", feature_names=vocabulary, random_state=0
    )
    return explainer, X_test, y_test


@create_command
@data_option
@device_option
def main(data: Path, device: torch.device, full: bool, output: Path) -> None:
    """32 units, 60 epochs and 32 masks; with --full, 128 units, 200 epochs and 250 masks."""
    result, X, y = prepare_explainer(data, device, full)
    print_report(result.fit(X, y))

    figure, axes = plt.subplots(2, 1 + len(DRAWN), figsize=(11, 5.5), layout="constrained")
    for score, (bars, *panels) in zip(["rvtw", "contribution"], axes, strict=True):
        plots.ranking(result, score, top=12, ax=bars)
        colour_of = dict(zip(result.names_, plots.token_colours(result, score), strict=True))
        for ax, smiles in zip(panels, DRAWN, strict=True):
            ax.imshow(draw_molecule(smiles, colour_of))
            ax.set_title(smiles, parse_math=False, fontsize=10)
            ax.set_axis_off()
    save_figure(figure, output, "toxicity")


if __name__ == "__main__":
    main()
