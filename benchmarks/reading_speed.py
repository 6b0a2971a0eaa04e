"""CPU time of `mvrl.read_data` on large CSV files, against `pandas.read_csv` in the same run, and of a refusal."""

import argparse
import contextlib
import io
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd

from mvrl import read_data

SHAPES, QUICK_SHAPES = ((300, 60_000), (200_000, 100)), ((30, 600), (2_000, 10))


def write_table(path, n_rows, width):
    values = [",".join(map("{:.5f}".format, row)) for row in np.random.default_rng(0).normal(size=(20, width))]
    with path.open("w") as file:
        print("id", *(f"feature{column}" for column in range(width)), sep=",", file=file)
        file.writelines(f"row{row},{values[row % len(values)]}\n" for row in range(n_rows))


def cpu_seconds(read, path):
    start = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()):
        read(path)
    return time.process_time() - start


def refuse(path):
    try:
        read_data(path)
    except ValueError:
        return
    raise AssertionError(f"{path} was read.")


def main(quick, path):
    for n_rows, width in QUICK_SHAPES if quick else SHAPES:
        write_table(path, n_rows, width)
        ours, theirs = cpu_seconds(read_data, path), cpu_seconds(pd.read_csv, path)
        print(f"{n_rows:,} x {width:,}: mvrl {ours:.1f} s, pandas {theirs:.1f} s, ratio {ours / max(theirs, 1e-3):.1f}")
    if not quick:
        with path.open("w") as file:
            file.writelines(["1," * 999 + "1\n"] * 200_001)
        tracemalloc.start()
        seconds, peak = cpu_seconds(refuse, path), tracemalloc.get_traced_memory()[1]
        print(f"Refusing 200,001,000 cells: {seconds:.1f} s, {peak / 1e6:.0f} MB allocated")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="toy sizes")
    with tempfile.TemporaryDirectory() as folder:
        main(parser.parse_args().quick, Path(folder) / "view.csv")
