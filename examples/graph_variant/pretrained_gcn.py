"""A variant of MvDGAT: PyG's GCN layers on a given graph, with pretraining and a scheduler.

In this folder, `python pretrained_gcn.py` fits it on a small graph, and this compares it with MvDGAT:

    python -m mvrl.run --config-dir . -m dataset=citeseer method=pretrained_gcn,mvdgat logger=none
"""

import numpy as np
import torch
from torch_geometric.nn import GCN
from torch_geometric.utils import stochastic_blockmodel_graph

import mvrl


class GCNModule(mvrl.MultiViewModule):
    def __init__(self, widths, n_components, hidden, dropout, lambda_lda, lambda_correlation, lda_ridge, ridge):
        super().__init__(mvrl.Encoder(width, hidden, hidden, dropout=dropout) for width in widths)
        self.layers = torch.nn.ModuleList(GCN(hidden, hidden, 2, n_components, dropout) for _ in widths)
        self.objective = mvrl.DiscriminantLoss(lambda_lda, lambda_correlation, lda_ridge, ridge)

    def encode(self, batch, view):
        return self.layers[view](super().encode(batch, view), batch.edge_index(view), batch.edge_weight(view))

    def pretrain_terms(self, batch):
        return {"agreement": -mvrl.total_correlation(self(batch), ridge=1e-3)}

    def loss_terms(self, batch):
        return self.objective(self(batch), batch)

    def configure_optimizers(self):
        optimiser = super().configure_optimizers()
        plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser, "max", factor=0.5, patience=5)
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": plateau, "monitor": "validation/score"}}


class PretrainedGCN(mvrl.MvDGAT):
    module = GCNModule

    hidden: int = 64
    lda_ridge: float = 0.1
    ridge: float = 1e-3
    pretrain_epochs: int = 10


if __name__ == "__main__":
    torch.manual_seed(0)
    truth = np.repeat([0, 1, 2], 100)
    links = stochastic_blockmodel_graph([100] * 3, 0.003 + 0.05 * torch.eye(3))
    features = np.eye(3, 20)[truth] + np.random.default_rng(0).normal(size=(300, 20))
    y = np.where(np.arange(300) % 5 == 0, truth, -1)
    model = PretrainedGCN().fit({"features": features, "links": mvrl.GraphView(links, n_rows=300)}, y)
    print(f"Accuracy on the unlabelled rows: {(model.transduction_ == truth)[y < 0].mean():.3f}")
