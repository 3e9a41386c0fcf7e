"""GraphSAGE trained to early stopping, then Correct and Smooth. It runs where PyTorch is installed.

Usage: sage_side.py FOLDER. It reads graph.npz there, and writes peer.npz with the probabilities and the seconds.
"""

import copy
import sys
import time
from pathlib import Path

import numpy as np
import torch

HIDDEN, PATIENCE, MAX_EPOCHS = 64, 30, 1000


class Mean(torch.autograd.Function):
    """A sparse product whose transpose is prepared once. PyTorch's own would sort the links at every step."""

    @staticmethod
    def forward(context, values, matrix, transposed):
        context.transposed = transposed
        return matrix @ values

    @staticmethod
    def backward(context, gradient):
        return context.transposed @ gradient, None, None


class Sage(torch.nn.Module):
    """Two residual layers of mean aggregation, between a linear input and a linear output."""

    def __init__(self, width, classes):
        super().__init__()
        self.first, self.last = torch.nn.Linear(width, HIDDEN), torch.nn.Linear(HIDDEN, classes)
        self.layers = torch.nn.ModuleList(torch.nn.Linear(2 * HIDDEN, HIDDEN) for _ in range(2))
        self.dropout = torch.nn.Dropout(0.2)

    def forward(self, features, matrices):
        hidden = self.first(features).relu()
        for layer in self.layers:
            hidden = hidden + self.dropout(layer(torch.cat([hidden, Mean.apply(hidden, *matrices)], 1)).relu())
        return self.last(hidden)


def train(features, labels, matrices, fitted, held_out):
    model = Sage(features.shape[1], int(labels.max()) + 1)
    optimiser, best, epoch = torch.optim.Adam(model.parameters(), 0.01, weight_decay=5e-4), (np.inf, 0, None), 0
    while epoch < min(MAX_EPOCHS, best[1] + PATIENCE):
        epoch += 1
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model.train()(features, matrices)[fitted], labels[fitted]).backward()
        optimiser.step()
        with torch.no_grad():
            logits = model.eval()(features, matrices)
        if (loss := torch.nn.functional.cross_entropy(logits[held_out], labels[held_out]).item()) < best[0]:
            best = loss, epoch, copy.copy(logits)
    return best[2].softmax(1), epoch


def correct_and_smooth(chances, labels, known, matrix, alpha=0.8, steps=50):
    def spread(start):
        values = start
        for _ in range(steps):
            values = alpha * (matrix @ values) + (1 - alpha) * start
        return values

    truth, errors = torch.nn.functional.one_hot(labels[known], chances.shape[1]).float(), torch.zeros_like(chances)
    errors[known] = truth - chances[known]
    spread_errors = spread(errors)
    scale = errors[known].abs().sum(1).mean() / spread_errors.abs().sum(1, keepdim=True)
    corrected = chances + torch.where(scale > 1000, 1, scale) * spread_errors
    corrected[known] = truth
    smoothed = spread(corrected).clamp(1e-6, 1)
    return smoothed / smoothed.sum(1, keepdim=True)


def main(folder):
    torch.manual_seed(0)
    given = {name: torch.from_numpy(each) for name, each in np.load(folder / "graph.npz").items()}
    started, starts, ends, labels = time.perf_counter(), given["starts"], given["neighbours"], given["labels"]
    degrees = starts.diff()
    of_row, of_column = degrees.repeat_interleave(degrees).float(), degrees[ends].float()
    mean, transposed, normalised = (
        torch.sparse_csr_tensor(starts, ends, 1 / each, (len(labels),) * 2)
        for each in (of_row, of_column, (of_row * of_column).sqrt())
    )
    known = torch.nonzero(labels >= 0)[:, 0]
    is_held_out = torch.rand(len(known)) < 0.2
    chances, epochs = train(given["features"], labels, (mean, transposed), known[~is_held_out], known[is_held_out])
    smoothed = correct_and_smooth(chances, labels, known, normalised)
    seconds = time.perf_counter() - started
    np.savez(folder / "peer.npz", alone=chances.numpy(), smoothed=smoothed.numpy(), seconds=seconds, epochs=epochs)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
