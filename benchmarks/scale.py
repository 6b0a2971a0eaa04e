"""Time, peak memory and accuracy as the data grows. Each method runs in a process of its own, smallest size first.

python benchmarks/scale.py rows [--methods cca mvdgat] [--sizes 70000 700000]   two dense views, 1% labelled
python benchmarks/scale.py words                                                20,000 rows by 100,000 words
python benchmarks/scale.py mapped --methods cca --epochs 1                      7 million rows in .npy files (3.6 GB)
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from hydra.utils import get_class
from omegaconf import OmegaConf

from mvrl.core.bundled import bundled
from mvrl.core.matrices import blocks
from mvrl.experiment.worker import warm_up

N_CLASSES, N_FEATURES, N_WORDS, WORDS_PER_ROW = 10, 64, 100_000, 60
SIZES = {"rows": [70_000, 700_000], "words": [20_000], "mapped": [7_000_000]}
METHODS = {path.stem: OmegaConf.load(path)._target_ for path in sorted(bundled("conf").glob("method/*.yaml"))}


def rows(truth, rng):
    centres = rng.standard_normal((N_CLASSES, N_FEATURES), np.float32)
    return centres[truth] + rng.standard_normal((len(truth), N_FEATURES), np.float32)


def words(truth, rng):
    """Zipf-distributed words. Half of a row's follow an order that its class alone has."""
    ranks = (N_WORDS ** rng.random((len(truth), WORDS_PER_ROW))).astype(int)
    ranks[:, ::2] = (ranks[:, ::2] + (truth[:, None] + 1) * (N_WORDS // (N_CLASSES + 1))) % N_WORDS
    cells = (np.repeat(np.arange(len(truth)), WORDS_PER_ROW), ranks.ravel())
    return sp.csr_array((np.ones(ranks.size, np.float32), cells), shape=(len(truth), N_WORDS))


def write_rows(path, truth, rng):
    """What `rows` gives, a block at a time."""
    centres = rng.standard_normal((N_CLASSES, N_FEATURES), np.float32)
    with path.open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (len(truth), N_FEATURES)}
        np.lib.format.write_array_header_1_0(file, header)
        for part in blocks(len(truth), N_FEATURES):
            (centres[truth[part]] + rng.standard_normal((len(truth[part]), N_FEATURES), np.float32)).tofile(file)
    return np.load(path, mmap_mode="r")


def clocks():
    """Wall time, CPU time, and the latter without the system's share, most of which is handing out fresh memory."""
    return np.array([time.perf_counter(), time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_utime])


def measure(name, data, n_rows, epochs, folder):
    rng = np.random.default_rng(0)
    truth = rng.integers(N_CLASSES, size=n_rows)
    if data == "mapped":
        views = [write_rows(Path(folder, f"{view}.npy"), truth, rng) for view in "ab"]
    else:
        views = [{"rows": rows, "words": words}[data](truth, rng) for _ in range(2)]
    y = np.where(np.arange(n_rows) < n_rows // 100, truth, -1)
    model = get_class(METHODS[name])()
    if "max_epochs" in model.get_params():
        model.set_params(max_epochs=epochs)
    start = clocks()
    model.fit(views, y)
    wall, cpu, user = clocks() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    accuracy = (model.transduction_ == truth)[y < 0].mean()
    return f"{name},{n_rows},{wall:.2f},{cpu:.2f},{user:.2f},{peak:.2f},{accuracy:.3f}"


def measure_all(name, data, sizes, epochs):
    warm_up(get_class(METHODS[name]))
    for n_rows in sorted(sizes):
        with tempfile.TemporaryDirectory() as folder:
            print(measure(name, data, n_rows, epochs, folder), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", default="rows", choices=SIZES)
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--methods", nargs="+", default=list(METHODS), choices=METHODS)
    parser.add_argument("--sizes", nargs="+", type=int)
    parser.add_argument("--quick", action="store_true", help="cca on 2,000 rows")
    args = parser.parse_args()
    if args.quick:
        args.methods, args.sizes = ["cca"], [2_000]
    print("method,rows,seconds,cpu_seconds,user_seconds,peak_gb,accuracy", flush=True)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in args.methods:
            pool.submit(measure_all, name, args.data, args.sizes or SIZES[args.data], args.epochs).result()


if __name__ == "__main__":
    main()
