"""Check mvrl on a GPU and time it, within eight minutes. It runs from a clone, and installs and downloads nothing.

python benchmarks/gpu_check.py
python benchmarks/gpu_check.py --device cpu --quick    the same steps at toy size, to check this script

The steps run in a worker that is replaced after a failure, so that a CUDA fault or a hang costs one step.
The exit status is 1 if any failed.
"""

import argparse
import importlib.util
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))

import mvrl  # noqa: E402  # before NumPy and torch, as in a command

# isort: split
import numpy as np  # noqa: E402
import psutil  # noqa: E402

TOTAL_SECONDS = 470
ACCELERATORS = {"cpu": "cpu", "cuda": "gpu"}


def generated(kind, n_rows):
    """Two views of ten classes: dense "rows" or sparse "words"."""
    import scale

    rng = np.random.default_rng(0)
    truth = rng.integers(scale.N_CLASSES, size=n_rows)
    return [getattr(scale, kind)(truth, rng) for _ in range(2)], truth


def timed(work, *arguments, **options):
    start = time.perf_counter()
    result = work(*arguments, **options)
    return result, time.perf_counter() - start


def table(*headings):
    row(*headings)
    row(*["---"] * len(headings))


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def card(device, quick):
    """The device"""
    import torch

    torch.ones(2, device=device).sum().item()  # a card that this build has no kernels for fails here
    name = torch.cuda.get_device_name() if device == "cuda" else f"CPU, {torch.get_num_threads()} threads"
    print(f"{name}; torch {torch.__version__}, CUDA {torch.version.cuda}, Python {sys.version.split()[0]}")


def kernels(device, quick):
    """Attention's kernels against its definition, in outputs and gradients"""
    import scipy.sparse as sp
    import torch

    from mvrl.nn.attention import choose_attention
    from mvrl.nn.attention_portable import attend_portable
    from mvrl.nn.graph import Graph

    n_rows = 500
    adjacency = -sp.csr_array(sp.random_array((n_rows, n_rows), density=0.03, rng=0) + sp.eye_array(n_rows), dtype="f")
    for heads, width in [(4, 32), (4, 10), (3, 45)]:
        features, vectors, direction = (torch.randn(length, heads, width) / 3 for length in (n_rows, 2, n_rows))
        kernel = choose_attention(features.to(device))
        assert kernel is not attend_portable, "The kernels do not run here, and the slower portable path would."
        results = []
        for attend, place in [(kernel, device), (attend_portable, "cpu")]:
            inputs = [each.to(place).requires_grad_() for each in (features, vectors)]
            out = attend(*inputs, Graph.from_adjacency(adjacency, device=place), 0.0)
            results.append([each.cpu() for each in (out, *torch.autograd.grad(out, inputs, direction.to(place)))])
        torch.testing.assert_close(*results, rtol=1e-3, atol=1e-3)
        print(f"{kernel.__name__} agrees for {heads} heads of width {width}.")


def epochs(device, quick):
    """An epoch of MvDGAT against the same network with GATConv. The goal is 5 times"""
    import attention

    table("data", "mvrl, ms", "GATConv, ms", "speed-up")
    for kind, n_rows in [("rows", 200)] if quick else [("rows", 2_000), ("words", 2_000), ("rows", 20_000)]:
        views, truth = generated(kind, n_rows)
        data = mvrl.MultiViewData([view[:, :8_000] for view in views], ["a", "b"], truth)
        seconds = attention.median_seconds(*attention.prepare(data, device), device, rounds=1 if quick else 15)
        ours, peer = seconds["ours"], seconds["peer"]
        row(f"{n_rows:,} {kind}", f"{ours * 1e3:.1f}", f"{peer * 1e3:.1f}", f"{peer / ours:.1f}")


def fits(device, quick):
    """Every deep method, for five epochs. Saved and loaded on the CPU, it must predict as it did"""
    from mvrl.methods.deep import DeepMethod

    views, truth = generated("rows", 200 if quick else 8_000)
    y, new = np.where(np.arange(len(truth)) < max(100, len(truth) // 10), truth, -1), [view[:50] for view in views]
    exports = [getattr(mvrl, name) for name in mvrl.__all__]
    table("method", "CPU, s", "accuracy", f"{device}, s", "accuracy")
    for method in (each for each in exports if isinstance(each, type) and issubclass(each, DeepMethod)):
        if not hasattr(method, "module"):
            continue
        cells = []
        for accelerator in ("cpu", ACCELERATORS[device]):
            model = method(accelerator=accelerator, max_epochs=5, patience=None)
            model.fit([view[:100] for view in views], truth[:100])  # compiles and checks the kernels
            seconds = timed(model.fit, views, y)[1]
            cells += [f"{seconds:.1f}", f"{(model.transduction_ == truth)[y < 0].mean():.3f}"]
        with tempfile.TemporaryDirectory() as folder:
            model.save(folder)
            on_cpu = mvrl.load(folder).set_params(accelerator="cpu")
        np.testing.assert_allclose(on_cpu.predict_proba(new), model.predict_proba(new), atol=0.02)
        row(method.__name__, *cells)


def neighbours(device, quick):
    """Exact neighbour search"""
    from mvrl.graph.exact import exact_search

    points = generated("rows", 300 if quick else 20_000)[0][0]
    (expected, on_cpu), (found, on_device) = (timed(exact_search, points, None, 7, False, d) for d in ("cpu", device))
    same = (found[0] == expected[0]).mean()
    print(f"{on_cpu:.1f} s on the CPU and {on_device:.1f} s on {device}, and {same:.2%} are the same.")
    assert same > 0.999


def sweep(device, quick):
    """A sweep of MvDGAT on digits. The goal is ten seeds in the time that three take one after the other"""
    command = [sys.executable, "-m", "mvrl.run", "-m", "dataset=digits", "method=mvdgat", "logger=none"]
    command += [f"trainer={ACCELERATORS[device]}", *["method.max_epochs=2"] * quick]
    table("seeds", "launcher", "seconds", "fused accuracy", "device")
    for n_seeds, launcher in [(1 if quick else 3, "basic"), (2 if quick else 10, "joblib")]:
        with tempfile.TemporaryDirectory() as folder:
            arguments = [f"seed=range({n_seeds})", f"hydra/launcher={launcher}", f"results={folder}"]
            done, seconds = timed(subprocess.run, [*command, *arguments], cwd=folder, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr
            trials = mvrl.load_results(folder)
        row(str(n_seeds), launcher, f"{seconds:.0f}", f"{trials['fused_accuracy'].mean():.3f}", trials["device"][0])
        assert ((trials["device"] == "cpu") == (device == "cpu")).all()


def tests(device, quick):
    """The tests that need a GPU"""
    if not importlib.util.find_spec("pytest") or not importlib.util.find_spec("hypothesis"):
        print("Not run: they need pytest and hypothesis.")
        return
    chosen = ["tests/nn", "tests/graph", "tests/methods", "-k", "cuda or gpu or triton"]
    options = ["--collect-only", "-qq"] if quick else ["-q"]
    subprocess.run([sys.executable, "-m", "pytest", *options, *chosen], cwd=ROOT, check=True)


SECONDS = {card: 40, kernels: 60, epochs: 70, fits: 110, neighbours: 30, sweep: 150, tests: 120}  # at most


def run(step, device, quick):
    sys.stdout.reconfigure(line_buffering=True)
    step(device, quick)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cuda", choices=ACCELERATORS)
    parser.add_argument("--quick", action="store_true", help="toy sizes")
    args = parser.parse_args()
    deadline, failed, worker = time.monotonic() + TOTAL_SECONDS, [], None
    for step, seconds in SECONDS.items():
        print(f"\n## {step.__doc__}\n", flush=True)
        worker = worker or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        left = max(0, deadline - time.monotonic())
        try:
            # At toy size the time is all imports and compiling, which a busy machine may stretch.
            worker.submit(run, step, args.device, args.quick).result(left if args.quick else min(seconds, left))
        except Exception as error:
            print("Out of time." if isinstance(error, TimeoutError) else traceback.format_exc(), flush=True)
            failed.append(step.__name__)
            for process in multiprocessing.active_children():
                for each in [*psutil.Process(process.pid).children(recursive=True), process]:
                    each.kill()
            worker = None
            if step is card:
                sys.exit(f"torch cannot use the device {args.device} here.")
    print(f"\nFailed: {', '.join(failed)}." if failed else "\nEvery step passed.")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
