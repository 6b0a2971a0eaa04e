"""CCA, KCCA and a DCCA epoch beside cca-zoo and scikit-learn, at equal settings.

python benchmarks/peers.py
"""

import argparse
import time
import warnings

import cca_zoo.deep
import cca_zoo.linear
import cca_zoo.nonparametric
import numpy as np
import sklearn.cross_decomposition
import torch

import mvrl
from mvrl.core.matrices import dense
from mvrl.data.labels import Labels
from mvrl.nn.batch import Batch
from mvrl.preprocessing.preprocessor import Preprocessor

COMPONENTS, HIDDEN, RIDGE, ENOUGH_SECONDS = 10, 128, 1.0, 3


def solver_only(estimator):
    """cca-zoo's `fit` ends with feature importances, which ours lacks and which take minutes for a kernel model."""
    estimator._fit_maps_and_importances = lambda views: None
    return estimator


def load(name, dtype=np.float64, **options):
    """Scaled once for all. The peers take no sparse input, so they get dense copies, made before the clock starts."""
    views = Preprocessor.fit_transform(mvrl.load_dataset(name, **options), dtype=dtype)[1]
    return views, [dense(matrix) for matrix in views.matrices]


def shrinkage(variance, width):
    """cca-zoo's `(1 - c) C + c I` that is proportional to our `C + penalty I`."""
    penalty = RIDGE * variance / width
    return penalty / (1 + penalty)


def compare(work, data, peer_name, ours, peer):
    """The best of up to 20 interleaved runs. Where both return embeddings, also how well the first component agrees."""
    best, outputs, began = [np.inf, np.inf], [None, None], time.perf_counter()
    for _ in range(20):
        for side, run in enumerate((ours, peer)):
            start = time.perf_counter()
            outputs[side] = run()
            best[side] = min(best[side], time.perf_counter() - start)
        if time.perf_counter() - began > ENOUGH_SECONDS:
            break
    agreement = f"{abs(np.corrcoef(outputs[0][0][:, 0], outputs[1][0][:, 0])[0, 1]):.6f}" if outputs[0] else ""
    cells = [
        work,
        data,
        peer_name,
        f"{best[0] * 1e3:.0f}",
        f"{best[1] * 1e3:.0f}",
        f"{best[1] / best[0]:.1f}",
        agreement,
    ]
    print(f"| {' | '.join(cells)} |", flush=True)


def ridge_cca(name, **options):
    views, arrays = load(name, **options)
    ours = mvrl.CCA(COMPONENTS, RIDGE, scale="none")
    strengths = [shrinkage(x.var(axis=0, ddof=1).sum(), x.shape[1]) for x in arrays]
    peer = solver_only(cca_zoo.linear.RidgeCCA(COMPONENTS, shrinkage=strengths))
    compare(
        "CCA", name, "cca-zoo", lambda: ours.fit_transform(views.matrices), lambda: peer.fit(arrays).transform(arrays)
    )


def plain_cca(name):
    views, arrays = load(name)
    ours, peer = mvrl.CCA(COMPONENTS, 0, scale="none"), sklearn.cross_decomposition.CCA(COMPONENTS, scale=False)
    compare(
        "CCA", name, "scikit-learn", lambda: ours.fit_transform(views.matrices), lambda: peer.fit_transform(*arrays)
    )


def kernel_cca(name):
    views, arrays = load(name)
    ours = mvrl.KCCA(COMPONENTS, RIDGE, "rbf", scale="none").fit(views.matrices)
    grams = [kernel(x, x) for kernel, x in zip(ours.kernels_, arrays)]
    strengths = [shrinkage((k.trace() - k.mean() * len(k)) / (len(k) - 1), x.shape[1]) for k, x in zip(grams, arrays)]
    gammas = [1 / (2 * kernel.scale) for kernel in ours.kernels_]
    peer = solver_only(cca_zoo.nonparametric.KCCA(COMPONENTS, shrinkage=strengths, kernel="rbf", gamma=gammas))
    compare(
        "KCCA", name, "cca-zoo", lambda: ours.fit_transform(views.matrices), lambda: peer.fit(arrays).transform(arrays)
    )


def deep_cca(name, **options):
    views, arrays = load(name, np.float32, **options)
    batch, tensors = Batch.of(views, Labels.none(views.n_rows)), {"views": list(map(torch.tensor, arrays))}
    ours = mvrl.DCCAModule(views.widths, COMPONENTS, HIDDEN, dropout=0)
    layers = [(torch.nn.Linear(w, HIDDEN), torch.nn.ReLU(), torch.nn.Linear(HIDDEN, COMPONENTS)) for w in views.widths]
    peer = cca_zoo.deep.DCCA(COMPONENTS, [torch.nn.Sequential(*parts) for parts in layers], reg_covar=ours.ridge)

    def epoch(module, loss):
        optimiser = module.configure_optimizers()

        def step():
            optimiser.zero_grad()
            loss().backward()
            optimiser.step()

        return step

    steps = epoch(ours, lambda: ours.training_step(batch)["loss"]), epoch(peer, lambda: peer.loss(tensors)["objective"])
    steps[0]()  # loads the compiled kernels
    compare("DCCA epoch", name, "cca-zoo", *steps)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="on digits alone")
    chosen = slice(1 if parser.parse_args().quick else None)
    warnings.simplefilter("ignore")
    print("| work | data | peer | mvrl, ms | peer, ms | speed-up | agreement |\n" + "| --- " * 7 + "|")
    for name, options in [
        ("digits", {}),
        ("noisy_mnist", {"n_rows": 7000}),
        ("course", {}),
        ("fox", {}),
        ("bbcsport", {}),
    ][chosen]:
        ridge_cca(name, **options)
        deep_cca(name, **options)
    plain_cca("digits")
    for name in ("digits", "course", "bbcsport")[chosen]:
        kernel_cca(name)


if __name__ == "__main__":
    main()
