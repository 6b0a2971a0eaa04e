"""A deep method of your own: Barlow Twins (Zbontar et al. 2021) between views. See docs/own-method.md.

In this folder, `python barlow.py` checks, fits and saves it, and this compares it with two others:

    python -m mvrl.run --config-dir . -m method=barlow,dcca,contrastive logger=none
"""

from itertools import combinations

import torch

import mvrl


class BarlowModule(mvrl.MultiViewModule):
    def __init__(self, widths, n_components, hidden, redundancy):
        super().__init__(mvrl.Encoder(width, hidden, n_components, dropout=0.1) for width in widths)
        self.redundancy = redundancy

    def loss_terms(self, batch):
        """Each unit should agree with its twin in another view, and with no other unit."""
        units = [(z - z.mean(dim=0)) / (z.var(dim=0, correction=0) + 1e-6).sqrt() for z in self(batch)]
        correlations = torch.stack([a.T @ b / len(a) for a, b in combinations(units, 2)])
        twins = correlations.diagonal(dim1=1, dim2=2)
        return {
            "invariance": (1 - twins).square().sum(),
            "redundancy": self.redundancy * (correlations.square().sum() - twins.square().sum()),
        }


class Barlow(mvrl.DeepMethod):
    module = BarlowModule
    needs_labels = False

    n_components: int = 10
    hidden: int = 64
    redundancy: float = 0.5


if __name__ == "__main__":
    from barlow import Barlow  # a saved model then names barlow.Barlow, which other programs can import

    mvrl.check_method(Barlow(max_epochs=20, learning_rate=0.01))
    digits = mvrl.load_dataset("digits")
    y = digits.y.copy()
    y[300:] = -1
    model = Barlow().fit(digits.views, y)
    print(f"Accuracy on the unlabelled rows: {(model.transduction_ == digits.y)[300:].mean():.3f}")
    model.save("barlow_model")
