"""Graph attention in Numba's kernels. Each output row has one writer, so the number of threads changes nothing."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from mvrl.core.compiled import uint64
from mvrl.core.matrices import blocks
from mvrl.core.simd import FEW, LANES, add_scaled, choose, dot, few, load, load_few, store, zeros
from mvrl.nn.attention_portable import vectors_gradient
from mvrl.nn.dropout import dropout
from mvrl.nn.graph import Graph
from mvrl.nn.kernels import NEGATIVE_SLOPE, Array, kernel, prefetch_next, weighted_sums

BLOCK_CELLS = 2**19  # small enough that a block is still in the cache for the next layer's product
LEAST_WEIGHT = 1e-13  # smaller ones become zero: they lead to subnormal numbers, on which arithmetic is very slow
LEAST_LOGIT = np.log(LEAST_WEIGHT) - 1


def attend_fused(features: Tensor, vectors: Tensor, graph: Graph, rate: float) -> Tensor:
    """What `attend_portable` computes, on the CPU."""
    return _FusedAttention.apply(features.contiguous(), vectors.contiguous(), graph, float(rate))


def attend_in_blocks(features: Tensor, vectors: Tensor, graph: Graph) -> Iterator[tuple[slice, Tensor]]:
    """Inference for a block of rows at a time, so that nothing as large as the graph is stored."""
    scores = _scores(features, vectors)
    for rows in blocks(graph.n_rows, features[0].numel(), BLOCK_CELLS):
        pointers = graph.pointers[rows.start : rows.stop + 1]
        edges = slice(pointers[0], pointers[-1])
        block = Graph(pointers - pointers[0], graph.sources[edges], graph.log_weights[edges])
        yield rows, _aggregate(block, _softmax(block, scores[0], scores[1, rows]), features)


class _FusedAttention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, vectors: Tensor, graph: Graph, rate: float) -> Tensor:
        scores = _scores(features, vectors)
        attention = _softmax(graph, *scores)
        kept = dropout(attention, rate)
        ctx.graph = graph
        ctx.save_for_backward(features, vectors, scores, attention, kept)
        return _aggregate(graph, kept, features)

    @staticmethod
    def backward(ctx: Any, out_grad: Tensor) -> tuple[Tensor, Tensor, None, None]:
        features, vectors, scores, attention, kept = ctx.saved_tensors
        graph, (pointers, _, edges) = ctx.graph, ctx.graph.by_source
        edge_grad, scores_grad = torch.zeros_like(kept), torch.empty_like(scores)
        out_grad, features_grad = out_grad.contiguous(), torch.empty_like(features)
        weighted_sums_backward(*graph.by_source, kept, features, out_grad, edge_grad, features_grad)
        softmax_backward(graph.pointers, graph.sources, scores, attention, kept, edge_grad, scores_grad)
        scores_backward(pointers, edges, edge_grad, vectors, scores_grad, features_grad)
        return features_grad, vectors_gradient(torch.hstack([*scores_grad]), features), None, None


def _scores(features: Tensor, vectors: Tensor) -> Tensor:
    scores = features.new_empty(2, *features.shape[:2])
    score_rows(features, vectors, scores)
    return scores


def _softmax(graph: Graph, as_source: Tensor, as_target: Tensor) -> Tensor:
    attention = as_source.new_empty(len(graph.sources), as_source.shape[1])
    edge_logits(graph.pointers, graph.sources, graph.log_weights, as_source, as_target, attention)
    normalise(graph.pointers, attention.exp_())  # torch's exponential is vectorised, and Numba's is not
    return attention


def _aggregate(graph: Graph, weights: Tensor, features: Tensor) -> Tensor:
    out = features.new_empty(graph.n_rows, *features.shape[1:])
    weighted_sums(graph.pointers, graph.sources, weights, features, out)
    return out


@kernel
def score_rows(features: Array, vectors: Array, out: Array) -> None:
    """`out[0]` and `out[1]` get each row's scores as a source and as a target."""
    heads, width = features.shape[1:]
    for i in prange(len(features)):
        for h in range(heads):
            as_source = as_target = out.dtype.type(0)
            for f in range(0, width, LANES):
                as_source += dot(load(features, (i, h, f)), load(vectors, (0, h, f)))
                as_target += dot(load(features, (i, h, f)), load(vectors, (1, h, f)))
            out[0, i, h], out[1, i, h] = as_source, as_target


@kernel
def edge_logits(
    pointers: Array, sources: Array, log_weights: Array, as_source: Array, as_target: Array, out: Array
) -> None:
    """Each edge's logit less the largest of its row. `as_source` and `as_target` are the rows' scores by heads."""
    for i in prange(len(as_target)):
        first, last = uint64(pointers[i]), uint64(pointers[i + 1])
        prefetch_next(sources, first, last, as_source)
        for h in range(0, out.shape[1], FEW):
            top, least, own = few(out, -np.inf), few(out, LEAST_LOGIT), load_few(as_target, (i, h))
            for e in range(first, last):
                score = load_few(as_source, (sources[e], h)) + own
                logit = choose(few(out, 0), score, score, few(out, NEGATIVE_SLOPE) * score) + few(out, log_weights[e])
                store(out, (e, h), logit)
                top = choose(top, logit, logit, top)
            for e in range(first, last):
                logit = load_few(out, (e, h)) - top
                store(out, (e, h), choose(logit, least, least, logit))


@kernel
def normalise(pointers: Array, weights: Array) -> None:
    """Make the weights of each row and head add up to one."""
    for i in prange(len(pointers) - 1):
        first, last = uint64(pointers[i]), uint64(pointers[i + 1])
        for h in range(0, weights.shape[1], FEW):
            total = few(weights, 0)
            for e in range(first, last):
                total = total + load_few(weights, (e, h))
            least, zero, share = few(weights, LEAST_WEIGHT), few(weights, 0), few(weights, 1) / total
            for e in range(first, last):
                weight = load_few(weights, (e, h))
                store(weights, (e, h), choose(weight, least, zero, weight * share))


@kernel
def weighted_sums_backward(
    pointers: Array,
    targets: Array,
    edges: Array,
    weights: Array,
    table: Array,
    out_grad: Array,
    weights_grad: Array,
    table_grad: Array,
) -> None:
    """Both gradients, from one visit to each edge in the order of its source. `weights_grad` starts at zero."""
    heads, width = uint64(table.shape[1]), table.shape[2]
    for j in prange(len(table)):
        first, last = uint64(pointers[j]), uint64(pointers[j + 1])
        prefetch_next(targets, first, last, out_grad)
        prefetch_next(edges, first, last, weights)
        prefetch_next(edges, first, last, weights_grad)
        for h in range(heads):
            for f in range(0, width, LANES):
                own, total = load(table, (j, h, f)), zeros(table)
                for position in range(first, last):
                    e, grad = uint64(edges[position]), load(out_grad, (targets[position], h, f))
                    total = add_scaled(total, weights[e, h], grad)
                    weights_grad[e, h] += dot(own, grad)
                store(table_grad, (j, h, f), total)


@kernel
def softmax_backward(
    pointers: Array, sources: Array, scores: Array, attention: Array, kept: Array, grad: Array, scores_grad: Array
) -> None:
    """Turn the gradient of the `kept` attention into that of each edge's score, and sum it into `scores_grad[1]`."""
    as_source, as_target = scores[0], scores[1]
    for i in prange(len(as_target)):
        first, last = uint64(pointers[i]), uint64(pointers[i + 1])
        prefetch_next(sources, first, last, as_source)
        for h in range(0, grad.shape[1], FEW):
            mean, total, own = few(grad, 0), few(grad, 0), load_few(as_target, (i, h))
            for e in range(first, last):
                mean = mean + load_few(kept, (e, h)) * load_few(grad, (e, h))
            for e in range(first, last):
                score = load_few(as_source, (sources[e], h)) + own
                logit_grad = load_few(kept, (e, h)) * load_few(grad, (e, h)) - load_few(attention, (e, h)) * mean
                score_grad = choose(few(grad, 0), score, logit_grad, few(grad, NEGATIVE_SLOPE) * logit_grad)
                store(grad, (e, h), score_grad)
                total = total + score_grad
            store(scores_grad, (1, i, h), total)


@kernel
def scores_backward(
    pointers: Array, edges: Array, edge_grad: Array, vectors: Array, scores_grad: Array, features_grad: Array
) -> None:
    """Sum each source's `edges` into `scores_grad[0]`, and add what both scores pass on to the features' gradient."""
    heads, width = features_grad.shape[1:]
    for j in prange(len(features_grad)):
        first, last = uint64(pointers[j]), uint64(pointers[j + 1])
        prefetch_next(edges, first, last, edge_grad)
        for h in range(0, heads, FEW):
            total = few(edge_grad, 0)
            for position in range(first, last):
                total = total + load_few(edge_grad, (edges[position], h))
            store(scores_grad, (0, j, h), total)
        for h in range(heads):
            for f in range(0, width, LANES):
                grad = add_scaled(load(features_grad, (j, h, f)), scores_grad[0, j, h], load(vectors, (0, h, f)))
                store(features_grad, (j, h, f), add_scaled(grad, scores_grad[1, j, h], load(vectors, (1, h, f))))
