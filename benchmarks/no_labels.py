"""SpectralFusion beside two peers, and a study's claims where the truth is known: the tables of docs/no-labels.md.

python benchmarks/no_labels.py [clusters] [claims] [--seeds N] [--runs N] [--quick]
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.cluster import KMeans, SpectralClustering
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.neighbors import kneighbors_graph

import mvrl
from mvrl.core.matrices import dense
from mvrl.data.views import blank_rows
from mvrl.preprocessing.preprocessor import Preprocessor

SETS = ("handwritten", "bbcsport", "3sources", "100leaves", "msrc_v1", "citeseer")
MISSING_SHARE = 0.3


def peers(views, n_clusters):
    """Each takes a seed. They get the same scaling, and views of equal total variance."""
    scaled = map(dense, Preprocessor.fit_transform(mvrl.MultiViewData(views))[1].matrices)
    scaled = [matrix / np.sqrt(matrix.var(axis=0).sum()) for matrix in scaled]
    kernel = np.mean([np.exp(-euclidean_distances(matrix, squared=True) / 2) for matrix in scaled], axis=0)
    graph = kneighbors_graph(kernel.max() - kernel, 20, metric="precomputed")
    joined = np.hstack(scaled)
    joined = joined if joined.shape[1] < 1000 else sp.csr_matrix(joined)
    spectral = partial(SpectralClustering, n_clusters, affinity="precomputed")
    return {
        "k-means": lambda seed: KMeans(n_clusters, n_init=10, random_state=seed).fit_predict(joined),
        "mean kernel": lambda seed: spectral(random_state=seed).fit_predict((graph + graph.T) / 2),
    }


def with_holes(views, rng):
    """Some rows lose one view each."""
    n_rows = views[0].shape[0]
    lost = np.where(rng.random(n_rows) < MISSING_SHARE, rng.integers(len(views), size=n_rows), -1)
    return [blank_rows(view, lost == v) for v, view in enumerate(views)]


def scores_on(name, seed_count):
    data = mvrl.load_dataset(name)
    nmi, n_classes = partial(normalized_mutual_info_score, data.y), len(data.classes)
    rivals, records = peers(data.views, n_classes), []
    for seed in range(seed_count):
        model = mvrl.SpectralFusion(n_classes, random_state=seed)
        found = model.fit(data.views).labels_
        holed = model.fit(with_holes(data.views, np.random.default_rng(seed))).labels_
        record = {"NMI": nmi(found), "ARI": adjusted_rand_score(data.y, found), "missing": nmi(holed)}
        records.append(record | {rival: nmi(cluster(seed)) for rival, cluster in rivals.items()})
    free = mvrl.SpectralFusion().fit(data.views)
    return dict(pd.DataFrame(records).mean(), classes=n_classes, suggested=free.n_clusters_, then=nmi(free.labels_))


def clusters(arguments):
    table = pd.DataFrame({name: scores_on(name, arguments.seeds) for name in SETS})
    print(table.assign(mean=table.mean(axis=1)).T.round(3).to_string())


def cloud(rng, shared=0.0, gap=0.0, skewed=False):
    """150 rows in two views of 20 columns, with three kinds of row `gap` apart and two `shared` factors."""
    kinds, factors = np.eye(3, 20)[np.arange(150) % 3], rng.normal(size=(150, 2))
    centres = gap * kinds @ np.linalg.qr(rng.normal(size=(20, 20)))[0] / np.sqrt(2)
    views = [centres + shared * factors @ rng.normal(size=(2, 20)) + rng.normal(size=(150, 20)) for _ in range(2)]
    return [np.exp(view / 2) if skewed else view for view in views], None


def patients(rng):
    groups = np.arange(150) // 3
    return [rng.normal(size=(50, 20))[groups] + 0.3 * rng.normal(size=(150, 20)) for _ in range(2)], groups


CASES = {
    "noise": cloud,
    "50 groups of near copies, groups given": patients,
    "one normal cloud with shared factors": partial(cloud, shared=1),
    "one skewed cloud with shared factors": partial(cloud, shared=1, skewed=True),
    "three clusters, 3 deviations apart in each view": partial(cloud, gap=3),
    "three clusters, 5 deviations apart in each view": partial(cloud, gap=5),
}


def claims(arguments):
    for name, draw in CASES.items():
        drawn = (draw(np.random.default_rng(seed)) for seed in range(arguments.runs))
        found = [mvrl.run_study(views, groups=groups).clustering for views, groups in drawn]
        distinct, shared = sum(each.distinct for each in found), sum(each.shared.reliable.any() for each in found)
        print(f"{name}: of {len(found)} runs, {distinct} claim clusters and {shared} a shared signal")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (clusters, claims)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--quick", action="store_true", help="at toy size, on generated data")
    arguments = parser.parse_args()
    if arguments.quick:
        arguments.parts, arguments.runs = ["claims"], 1
    for part in arguments.parts or parts:
        parts[part](arguments)
