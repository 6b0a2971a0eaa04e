"""The GPU's kernels: on a card where there is one, and otherwise in Triton's interpreter."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from torch_geometric.nn import GATConv

from mvrl.nn import attention, attention_gpu
from mvrl.nn.attention import SparseAttention
from mvrl.nn.attention_cpu import attend_fused
from mvrl.nn.attention_gpu import attend_triton, triton_works
from mvrl.nn.graph import Graph

pytest.importorskip("triton")

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def hub_graph(n_rows):
    """Row 0 attends to all, all but the last attend to row 1, and the last attends only to itself."""
    rng = np.random.default_rng(0)
    linked = rng.random((n_rows, n_rows)) < 0.1
    linked[0], linked[:, 1], linked[-1] = True, True, False
    np.fill_diagonal(linked, True)
    return sp.csr_array(linked * (-1 - 3 * rng.random(linked.shape, np.float32)))


def with_gradients(attend, device, adjacency, heads, width, rate, spread=1.0):
    torch.manual_seed(0)
    features, vectors, direction = (torch.randn(n, heads, width).to(device) for n in (adjacency.shape[0], 2, 1))
    inputs = (features.requires_grad_(), (vectors * spread / width**0.5).requires_grad_())
    out = attend(*inputs, Graph.from_adjacency(adjacency, device=device), rate)
    return [part.cpu() for part in (out, *torch.autograd.grad(out, inputs, direction * out.detach().cos()))]


@pytest.mark.parametrize(
    ("n_rows", "heads", "width", "rate"), [(36, 1, 1, 0), (20, 3, 33, 0.3), (12, 2, 10, 0.7), (5, 2, 600, 0.3)]
)
def test_outputs_gradients_and_dropout_equal_the_cpu_kernel(n_rows, heads, width, rate):
    case = (hub_graph(n_rows), heads, width, rate)
    found, expected = with_gradients(attend_triton, DEVICE, *case), with_gradients(attend_fused, "cpu", *case)
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)


def test_huge_scores_and_whole_tiles_without_weight_stay_finite():
    adjacency = hub_graph(12)
    adjacency.data[1:12] = -np.inf
    adjacency.indices[[0, 11]] = adjacency.indices[[11, 0]]
    adjacency.data[[0, 11]] = adjacency.data[[11, 0]]
    case = (adjacency, 1, 128, 0, 300)
    found, expected = with_gradients(attend_triton, DEVICE, *case), with_gradients(attend_fused, "cpu", *case)
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-3)


def test_the_layer_equals_gatconv(monkeypatch):
    monkeypatch.setattr(attention, "choose_attention", lambda features: attend_triton)
    torch.manual_seed(0)
    graph = Graph.from_adjacency(hub_graph(12), weighted=False, device=DEVICE)
    ours, peer = SparseAttention(4, 5, 2, concat=False).to(DEVICE), GATConv(4, 5, 2, concat=False).to(DEVICE)
    peer.lin.weight.data, peer.att_src.data, peer.att_dst.data = ours.weight.data.T, *ours.vectors.data[:, None]
    x, direction = torch.randn(12, 4, device=DEVICE), torch.randn(12, 5, device=DEVICE)
    found, expected = ours(x, graph), peer(x, graph.edge_index)
    torch.autograd.backward([found, expected], [direction, direction])
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(ours.weight.grad, peer.lin.weight.grad.T)
    torch.testing.assert_close(ours.vectors.grad, torch.cat([peer.att_src.grad, peer.att_dst.grad]))


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_the_first_use_passes_during_inference_and_draws_no_random_number():
    before = torch.get_rng_state()
    with torch.inference_mode():
        assert triton_works.__wrapped__(DEVICE, 1, 3)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("fault", ["output", "gradient", "compiler"])
def test_the_first_use_rejects_faulty_kernels_with_a_warning(fault, monkeypatch):
    def faulty(features, vectors, graph, rate):
        if fault == "compiler":
            raise RuntimeError("Failed to find C compiler")
        out = attention.attend_portable(features, vectors, graph, rate)
        return 1.05 * out - (0.05 * out.detach() if fault == "gradient" else 0)

    monkeypatch.setattr(attention_gpu, "attend_triton", faulty)
    with pytest.warns(RuntimeWarning, match="portable path.*(C compiler|not close)"):
        assert not triton_works.__wrapped__(DEVICE, 2, 3)


@pytest.mark.skipif(DEVICE.type != "cuda", reason="needs a GPU")
def test_a_card_takes_the_kernels_and_repeats_its_result():
    assert attention.choose_attention(torch.ones(1, 4, 32, device=DEVICE)) is attend_triton
    first, second = (with_gradients(attend_triton, DEVICE, hub_graph(2000), 4, 32, 0.3) for _ in range(2))
    torch.testing.assert_close(first, second, rtol=0, atol=0)


def test_a_step_takes_at_most_half_of_gatconvs_operations(monkeypatch):
    monkeypatch.syspath_prepend(benchmarks := Path(__file__).parents[2] / "benchmarks")
    counts = runpy.run_path(benchmarks / "operations.py")["operations"]("digits")
    assert 100 < counts["Triton"] <= counts["GATConv"] / 2


COMPILE = """
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from mvrl.nn import triton_kernels as k

indexes = {"pointers": "*i64", "sources": "*i32", "targets": "*i64", "positions": "*i64"}
for kernel in (k.attend, k.backward_targets, k.backward_sources):
    types = {p.name: "constexpr" if p.is_constexpr else p.annotation_type or "*fp32" for p in kernel.params}
    types |= {name: kind for name, kind in indexes.items() if name in types}
    for capability, width in ((80, 10), (90, 32)):
        source = ASTSource(kernel, types, k.shape_constants(4, width))
        built = triton.compile(source, GPUTarget("cuda", capability, 32), {"num_warps": k.n_warps(width)})
        assert built.asm["cubin"] and f".target sm_{capability}" in built.asm["ptx"]
        assert "atom." not in built.asm["ptx"]
"""


def test_the_kernels_compile_for_a100_and_h100_without_atomics(tmp_path):
    variables = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", COMPILE], env=variables, check=True)
    assert len(list(tmp_path.rglob("*.cubin"))) == 6
