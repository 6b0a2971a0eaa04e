"""Time and peak memory of one MvDGAT training epoch, beside the same network written with PyG's GATConv.

python benchmarks/attention.py [--device cuda] [--contended] [course fox cnn noisy_mnist]
"""

import argparse
import ctypes
import multiprocessing
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import mvrl  # before NumPy and torch, as in a command, so that idle threads sleep

# isort: split
import torch
import torch.nn.functional as F
from torch_geometric.nn import GATConv

from mvrl.core.matrices import dense
from mvrl.data.splits import split_rows
from mvrl.graph.combined import CombinedGraph
from mvrl.nn.batch import Batch
from mvrl.nn.graph import Graph
from mvrl.nn.losses import discriminant_ratio, total_correlation
from mvrl.preprocessing.preprocessor import Preprocessor
from mvrl.tasks import Classification

HIDDEN, HEADS, COMPONENTS, DROPOUT, RIDGE, RATE = 128, 4, 10, 0.3, 1e-3, 5e-3


class PeerEncoder(torch.nn.Module):
    """Dense input, F.dropout and GATConv, as in PyG's examples."""

    def __init__(self, width):
        super().__init__()
        shapes = [(width, HIDDEN // HEADS, True), (HIDDEN, HIDDEN // HEADS, True), (HIDDEN, COMPONENTS, False)]
        self.layers = torch.nn.ModuleList(GATConv(a, b, HEADS, concat, dropout=DROPOUT) for a, b, concat in shapes)

    def forward(self, x, edge_index):
        for position, layer in enumerate(self.layers):
            x = layer(F.dropout(x.relu() if position else x, DROPOUT, self.training), edge_index)
        return x.softmax(dim=1)


class PeerModule(torch.nn.Module):
    """With our loss, so that the two differ only in their networks."""

    def __init__(self, views, device):
        super().__init__()
        self.encoders = torch.nn.ModuleList(PeerEncoder(width) for width in views.widths).to(device)
        self.inputs = [torch.as_tensor(dense(matrix), device=device) for matrix in views.matrices]

    def training_step(self, batch):
        edge_index = batch.graphs[0].edge_index
        outputs = [encoder(x, edge_index) for encoder, x in zip(self.encoders, self.inputs)]
        lda = discriminant_ratio(torch.stack(outputs).index_select(1, batch.labelled), batch.classes, RIDGE)
        return {"loss": -lda - total_correlation(outputs, RIDGE)}

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), RATE)


def load(name, device):
    return prepare(mvrl.load_dataset(name, **({"n_rows": 7000} if name == "noisy_mnist" else {})), device)


def prepare(data, device):
    views = Preprocessor.fit_transform(data)[1]
    labels = Classification().labels(*split_rows(data.y, 0.1, seed=0).visible(data.y), views.n_rows)
    adjacency = CombinedGraph.build(views, mvrl.KNNGraph(7, "cosine"), device=device).adjacencies[0]
    return views, Batch.of(views, labels, device, [Graph.from_adjacency(adjacency, weighted=False, device=device)])


def our_module(views, device):
    return mvrl.MvDGATModule(views.widths, COMPONENTS, HIDDEN, DROPOUT, HEADS, learning_rate=RATE).to(device)


def stepper(module, batch):
    optimiser = module.configure_optimizers()

    def epoch():
        optimiser.zero_grad()
        module.training_step(batch)["loss"].backward()
        optimiser.step()

    return epoch


def ours(views, batch, device):
    return stepper(our_module(views, device), batch)


def peer(views, batch, device):
    return stepper(PeerModule(views, device), batch)


def products(views, batch, device):
    """The layers' matrix products alone, forward and backward: what no implementation avoids."""
    hidden = torch.randn(views.n_rows, HIDDEN, device=device, requires_grad=True)
    work = []
    for features, width in zip(batch.features, views.widths):
        for x, a, b in [(features, width, HIDDEN), (hidden, HIDDEN, HIDDEN), (hidden, HIDDEN, HEADS * COMPONENTS)]:
            weight = torch.randn(a, b, device=device, requires_grad=True)
            work.append((x, weight, torch.randn(views.n_rows, b, device=device)))
    return lambda: [torch.autograd.grad(x @ w, [w, x] if x is hidden else w, grad) for x, w, grad in work]


def spin():
    while True:
        pass


def median_seconds(views, batch, device, rounds, clock=time.perf_counter):
    epochs = {build.__name__: build(views, batch, device) for build in (ours, peer, products)}
    times = {key: [] for key in epochs}
    for _ in range(2 + rounds):  # interleaved, so that a busy machine slows all alike
        for key, epoch in epochs.items():
            start = clock()
            epoch()
            torch.get_device_module(device).synchronize()
            times[key].append(clock() - start)
    return {key: statistics.median(values[2:]) for key, values in times.items()}


def resident_bytes(field):
    return next(int(line.split()[1]) * 1024 for line in Path("/proc/self/status").open() if line.startswith(field))


def peak_bytes(build, name, device):
    """Run in a fresh process. A first epoch on digits loads the libraries' code, which is no part of training."""
    build(*load("digits", device), device)()
    epoch = build(*load(name, device), device)
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
    else:
        ctypes.CDLL(None).malloc_trim(0)  # or training would reuse freed memory unseen
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before = resident_bytes("VmRSS")
    for _ in range(3):
        epoch()
    return (torch.cuda.max_memory_allocated() if device == "cuda" else resident_bytes("VmHWM")) - before


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", default=["course", "fox", "cnn", "noisy_mnist"])
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--no-memory", action="store_true")
    parser.add_argument("--cpu-seconds", action="store_true", help="for a busy machine, with OMP_NUM_THREADS=1")
    parser.add_argument("--contended", action="store_true", help="another process holds one core meanwhile")
    parser.add_argument("--quick", action="store_true", help="one round on digits")
    args = parser.parse_args()
    if args.quick:
        args.datasets, args.rounds = ["digits"], 1
    if args.contended:
        multiprocessing.Process(target=spin, daemon=True).start()
    clock = time.process_time if args.cpu_seconds else time.perf_counter
    print(torch.cuda.get_device_name() if args.device == "cuda" else f"CPU, {torch.get_num_threads()} threads")
    print("| data | mvrl, ms | GATConv, ms | speed-up | beyond matrix products |\n| --- | --- | --- | --- | --- |")
    ratios = []
    for name in args.datasets:
        s = median_seconds(*load(name, args.device), args.device, args.rounds, clock)
        ratios.append(s["peer"] / s["ours"])
        beyond = 1 - s["products"] / s["ours"]
        print(
            f"| {name} | {s['ours'] * 1e3:.1f} | {s['peer'] * 1e3:.1f} | {ratios[-1]:.1f} | {beyond:.0%} |", flush=True
        )
    print(f"Geometric mean speed-up: {statistics.geometric_mean(ratios):.1f}")
    if not args.no_memory:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
            mine, theirs = (pool.submit(peak_bytes, build, name, args.device).result() for build in (ours, peer))
        print(f"Peak memory above the data on {name}: {mine / 1e6:.0f} MB against {theirs / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
