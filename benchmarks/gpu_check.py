"""Whole fits and exact neighbour search, on the CPU and on the GPU. `make gpu-check` runs it.

python benchmarks/devices.py [--methods dcca mvdgat] [--rows 70000]
"""

import argparse
import time

import numpy as np
import torch
from hydra.utils import get_class
from scale import METHODS, N_CLASSES, rows

import mvrl
from mvrl.graph.exact import exact_search

DEEP = [name for name, target in METHODS.items() if issubclass(get_class(target), mvrl.DeepMethod)]


def timed(work, *arguments):
    start = time.perf_counter()
    result = work(*arguments)
    return result, time.perf_counter() - start


def fit_cells(name, accelerator, views, truth):
    y = np.where(np.arange(len(truth)) < len(truth) // 10, truth, -1)
    model = get_class(METHODS[name])(accelerator=accelerator, max_epochs=5, patience=None)
    model.fit([view[:200] for view in views], truth[:200])  # compiles and checks the kernels
    _, seconds = timed(model.fit, views, y)
    return f"{seconds:.1f} | {(model.transduction_ == truth)[y < 0].mean():.3f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", default=DEEP, choices=DEEP)
    parser.add_argument("--rows", type=int, default=70_000)
    args = parser.parse_args()
    rng = np.random.default_rng(0)
    truth = rng.integers(N_CLASSES, size=args.rows)
    views = [rows(truth, rng) for _ in range(2)]
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, {args.rows:,} rows, five epochs")
    print("| method | CPU, s | accuracy | GPU, s | accuracy |\n" + "| --- " * 5 + "|")
    for name in args.methods:
        print(
            f"| `{name}` | {' | '.join(fit_cells(name, each, views, truth) for each in ('cpu', 'gpu'))} |", flush=True
        )
    (on_cpu, cpu), (on_gpu, gpu) = (timed(exact_search, views[0], None, 7, False, each) for each in ("cpu", "cuda"))
    same = (on_cpu[0] == on_gpu[0]).mean()
    print(f"Exact neighbours: {cpu:.1f} s on the CPU and {gpu:.1f} s on the GPU, and {same:.2%} are the same.")


if __name__ == "__main__":
    main()
