"""The operations that a GPU is given in one step of MvDGAT, forward and backward. Counting them needs no GPU.

python benchmarks/operations.py [data set]

Each launch of Triton's counts, and each of torch's operations that is not a view, allocations included.
"""

import argparse
from dataclasses import replace
from unittest.mock import patch

import torch
from attention import PeerModule, load, our_module
from torch.utils._python_dispatch import TorchDispatchMode

from mvrl.nn import attention, attention_gpu
from mvrl.nn.features import as_features
from mvrl.nn.graph import Graph


class Counter(TorchDispatchMode):
    operations = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.operations += not operation.is_view
        return operation(*args, **kwargs or {})


def count(module, batch):
    """On `meta` tensors, which have shapes and no values. Dropout is one operation, as it is on a GPU."""
    with (
        patch("torch.nn.functional.dropout", lambda x, p, training=True: torch.native_dropout(x, p, training)[0]),
        patch("torch.fx.experimental._config.meta_nonzero_assume_all_nonzero", True),
        patch.object(attention_gpu, "_launch") as launch,
    ):
        for _ in range(2):  # the first step also builds the graph's indexes
            module.zero_grad()
            launch.reset_mock()
            with Counter() as counter:
                module.training_step(batch)["loss"].backward()
    return counter.operations + launch.call_count


def operations(name):
    views, batch = load(name, "cpu")
    (graph,) = batch.graphs
    batch = replace(
        batch,
        features=[as_features(matrix, "meta") for matrix in views.matrices],
        graphs=[Graph(graph.pointers, graph.sources.to("meta"), graph.log_weights.to("meta"))],
        labelled=batch.labelled.to("meta"),
        classes=batch.classes.to("meta"),
    )
    ours = our_module(views, "meta")
    with patch.object(attention, "choose_attention", lambda _: attention_gpu.attend_triton):
        triton = count(ours, batch)
    return {"Triton": triton, "portable": count(ours, batch), "GATConv": count(PeerModule(views, "meta"), batch)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", nargs="?", default="course")
    parser.add_argument("--quick", action="store_true", help="on digits")
    args = parser.parse_args()
    print("| attention | operations a step |\n| --- | --- |")
    for path, number in operations("digits" if args.quick else args.dataset).items():
        print(f"| {path} | {number} |")
