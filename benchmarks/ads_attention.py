"""Weighted against unweighted attention on the Ads rows that the catalog's sample leaves out, so no test row is used.

python benchmarks/ads_attention.py DATA_DIR | --quick
"""

import sys
from pathlib import Path

import numpy as np
from scipy import sparse

import mvrl
from mvrl.data.splits import split_rows
from mvrl.evaluation.embedding import probe_predictions
from mvrl.io.catalog.loaders import ADS_COLUMNS, N_ADS, N_OTHERS, read_ads

N_SAMPLES = 6


def accuracy(cells, view_names, weighted, seed, **limits):
    rng, is_ad = np.random.default_rng(seed), cells[:, -1] == b"ad."
    parts = [rng.choice(np.flatnonzero(rows), size, False) for rows, size in [(is_ad, N_ADS), (~is_ad, N_OTHERS)]]
    rows = np.sort(np.concatenate(parts))
    views, y = (
        [sparse.csr_array(cells[rows, ADS_COLUMNS[name]] == b"1", dtype="f") for name in view_names],
        1 - is_ad[rows],
    )
    split = split_rows(y, 0.1, seed)
    model = mvrl.MvDGAT(lambda_f=1.0, weighted=weighted, random_state=seed, **limits).fit(views, *split.visible(y))
    return (probe_predictions(model.embeddings_[0], split.visible(y)[0], split) == y)[split.test].mean()


def main():
    if sys.argv[1] == "--quick":  # on random cells in the file's form
        cells = np.where(np.random.default_rng(0).random((N_ADS + N_OTHERS, 1559)) < 0.02, b"1", b"0").astype("S6")
        cells[:N_ADS, -1] = b"ad."
        print(f"{accuracy(cells, ['url', 'ancurl'], False, 0, max_epochs=1):.3f}")
        return
    data_dir = Path(sys.argv[1])
    for name in ("ads12", "ads13", "ads23"):
        data = mvrl.load_dataset(name, data_dir)
        unused = np.delete(read_ads(data_dir / "ads/ad-dataset.zip"), list(map(int, data.ids)), axis=0)
        means = [np.mean([accuracy(unused, data.view_names, w, s) for s in range(N_SAMPLES)]) for w in (True, False)]
        print(f"{name}: weighted {means[0]:.3f}, unweighted {means[1]:.3f}", flush=True)


if __name__ == "__main__":
    main()
