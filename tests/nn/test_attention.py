import numpy as np
import pytest
import scipy.sparse as sp
import torch
from torch_geometric.nn import GATConv

from mvrl.core import matrices
from mvrl.nn import attention, attention_cpu, graph_encoder
from mvrl.nn.attention import SparseAttention, attend_fused, attend_portable
from mvrl.nn.dropout import dropout, relu_dropout
from mvrl.nn.features import as_features
from mvrl.nn.graph import Graph
from mvrl.nn.graph_encoder import GraphEncoder

N = 40
ADJACENCY = -sp.csr_array(3 * sp.random_array((N, N), density=0.15, rng=0) + sp.eye_array(N), dtype=np.float32)
INPUTS = sp.random_array((N, 9), density=0.14, rng=1, format="csr", dtype=np.float32)
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("concat", [True, False])
@pytest.mark.parametrize("sparse", [True, False])
@pytest.mark.parametrize("path", ["fused", "portable", pytest.param("cuda", marks=needs_gpu)])
def test_outputs_and_gradients_equal_gatconv(concat, sparse, path, monkeypatch):
    device = "cuda" if path == "cuda" else "cpu"
    if path == "portable":
        monkeypatch.setattr(attention, "attend_fused", attend_portable)
        monkeypatch.setattr(matrices, "BLOCK_CELLS", 200)
    graph = Graph.from_adjacency(ADJACENCY, weighted=False, device=device)
    ours, peer = SparseAttention(9, 5, 3, concat).to(device), GATConv(9, 5, 3, concat).to(device)
    with torch.no_grad():
        peer.lin.weight.copy_(ours.weight.T)
        peer.att_src.copy_(ours.vectors[:1])
        peer.att_dst.copy_(ours.vectors[1:])
        peer.bias.copy_(ours.bias.normal_())
    x = torch.tensor(INPUTS.toarray(), device=device)
    found, expected = ours(as_features(INPUTS, device) if sparse else x, graph), peer(x, graph.edge_index)
    direction = torch.randn_like(found)
    found.backward(direction)
    expected.backward(direction)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(ours.weight.grad, peer.lin.weight.grad.T)
    torch.testing.assert_close(ours.vectors.grad, torch.cat([peer.att_src.grad, peer.att_dst.grad]))
    torch.testing.assert_close(ours.bias.grad, peer.bias.grad)


@pytest.mark.parametrize("attend", [attend_fused, attend_portable])
def test_with_equal_scores_attention_is_the_weighted_mean(attend):
    features, weights = torch.randn(N, 2, 3), np.where(ADJACENCY.toarray() < 0, np.exp(ADJACENCY.toarray()), 0)
    found = attend(features, torch.zeros(2, 2, 3), Graph.from_adjacency(ADJACENCY), 0.0)
    expected = torch.tensor(weights / weights.sum(axis=1, keepdims=True)) @ features.flatten(1)
    torch.testing.assert_close(found.flatten(1), expected)


def test_the_backward_pass_draws_the_same_dropout_mask():
    graph, direction = Graph.from_adjacency(ADJACENCY), torch.randn(N, 2, 3)
    features, vectors = torch.randn(N, 2, 3, requires_grad=True), torch.randn(2, 2, 3, requires_grad=True)
    # Attending to one-hot rows with equal scores shows which edges the mask keeps.
    torch.manual_seed(1)
    kept = attend_fused(torch.eye(N)[:, None].repeat(1, 2, 1), torch.zeros(2, 2, N), graph, 0.4) > 0
    torch.manual_seed(1)
    found = attend_fused(features, vectors, graph, 0.4)
    source, target = torch.einsum("nhf,shf->snh", features, vectors)
    logs = torch.tensor(np.where(ADJACENCY.toarray() < 0, ADJACENCY.toarray(), -np.inf))
    weights = (torch.nn.functional.leaky_relu(target[:, :, None] + source.T, 0.2) + logs[:, None]).softmax(dim=2)
    expected = torch.einsum("ihj,jhf->ihf", weights * kept / 0.6, features)
    assert kept.sum() / (2 * ADJACENCY.nnz) == pytest.approx(0.6, abs=0.06)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(out, [features, vectors], direction) for out in (found, expected)))


def test_dropout_keeps_the_mean_and_draws_independent_masks():
    first, second = (dropout(torch.ones(200_000), 0.3) for _ in range(2))
    assert first.mean() == pytest.approx(1, abs=0.01)
    assert abs(np.corrcoef([first[1:], first[:-1], second[1:]])[0, 1:]).max() < 0.01
    values = torch.randn(1000, requires_grad=True)
    out = relu_dropout(values, 0.5)
    out.sum().backward()
    torch.testing.assert_close(out, values * values.grad)
    assert set(values.grad[values > 0].tolist()) == {0, 2}


@pytest.mark.parametrize("device", ["meta", pytest.param("cuda", marks=needs_gpu)])
def test_a_step_off_the_cpu_reads_nothing_back(device):
    """A meta tensor has no values, so any copy to the host raises."""
    encoder, graph = GraphEncoder(9, 8, 3, 2, 0.3).to(device), Graph.from_adjacency(ADJACENCY, device=device)
    features = as_features(INPUTS, device)
    encoder(features, graph)  # builds the graph's indexes
    if device == "cuda":
        torch.cuda.set_sync_debug_mode("error")
    try:
        encoder(features, graph).square().sum().backward()
    finally:
        if device == "cuda":
            torch.cuda.set_sync_debug_mode("default")
    assert {parameter.grad.device.type for parameter in encoder.parameters()} == {device}


@pytest.mark.parametrize("sparse", [True, False])
def test_inference_in_blocks_equals_the_forward_pass(sparse, monkeypatch):
    encoder, graph = GraphEncoder(9, 12, 5, 3, 0.3).eval(), Graph.from_adjacency(ADJACENCY)
    features = as_features(INPUTS if sparse else INPUTS.toarray())
    for layer in encoder.layers:
        torch.nn.init.normal_(layer.bias, std=0.1)
    expected = encoder(features, graph)
    monkeypatch.setattr(graph_encoder, "WHOLE_ROWS", 10)
    monkeypatch.setattr(attention_cpu, "BLOCK_CELLS", 90)
    monkeypatch.delattr(SparseAttention, "forward")
    with torch.no_grad():
        torch.testing.assert_close(encoder(features, graph), expected)


@pytest.mark.parametrize(("heads", "width"), [(1, 1), (2, 32), (3, 45), (33, 2)])
def test_the_kernels_equal_the_portable_path_at_any_width(heads, width):
    graph, direction = Graph.from_adjacency(ADJACENCY), torch.randn(N, heads, width)
    inputs = (torch.randn(N, heads, width, requires_grad=True), torch.randn(2, heads, width, requires_grad=True))
    outputs = [attend(*inputs, graph, 0.0) for attend in (attend_fused, attend_portable)]
    found, expected = ([out, *torch.autograd.grad(out, inputs, direction)] for out in outputs)
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)
