"""How much each view's graph counts, from its homophily: how often it joins labelled rows of one class."""

from collections.abc import Callable, Sequence

import numpy as np
import scipy.sparse as sp

from mvrl.data.labels import Labels, group_numbers

MAX_PROBES = 2_000  # labelled rows that walks start from
STANDARD_ERRORS = 2.0
POWER = 5
LEAST_RATIO = 0.25  # so that no graph vanishes: a row may have no other

Neighbours = Callable[[np.ndarray], sp.csr_array]  # from rows to a matrix with a stored cell for each one's neighbours


def homophily_weights(graphs: Sequence[Neighbours], present: np.ndarray, labels: Labels) -> list[float]:
    """A weight for each view's graph: 1, unless the training labels show that another graph is better.

    A graph's evidence is the log odds ratio, against chance, that two labelled rows within two steps share a class.
    Its weight is a power of its evidence over the best graph's, after it is given the benefit of two standard errors.
    """
    evidence, variances = np.array([_evidence(graph, has, labels) for graph, has in zip(graphs, present.T)]).T
    best = evidence.argmax()
    if evidence[best] <= 0:
        return [1.0] * len(graphs)
    hopeful = evidence + STANDARD_ERRORS * np.sqrt(variances + variances[best])
    return list(map(float, np.clip(hopeful / evidence[best], LEAST_RATIO, 1) ** POWER))


def _evidence(neighbours: Neighbours, present: np.ndarray, labels: Labels) -> tuple[float, float]:
    """The log odds ratio and its variance. Pairs within a group say nothing of other groups, so they do not count."""
    labelled = labels.train & present
    counts = np.bincount(labels.codes[labelled])
    if len(counts[counts > 0]) < 2 or counts.max() < 2:
        return 0.0, np.inf
    chance = counts @ (counts - 1) / (counts.sum() * (counts.sum() - 1))
    probes = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(labelled))[:MAX_PROBES])
    first = _step(neighbours, probes)
    reached = np.unique(first.indices)
    walks = (first + first[:, reached] @ _step(neighbours, reached)).tocoo()
    starts, ends, groups = probes[walks.row], walks.col, group_numbers(labels.groups, len(present))
    counted = labelled[ends] & (groups[starts] != groups[ends])
    if not counted.any():
        return 0.0, np.inf
    shares, agree = walks.data[counted] / walks.data[counted].sum(), (labels.codes[starts] == labels.codes[ends])
    n_pairs = 1 / (2 * shares @ shares)  # Kish's effective number, with each pair met from both ends
    alike = n_pairs * shares[agree[counted]].sum() + chance  # and one pair more, which agrees by chance
    unlike = n_pairs + 1 - alike
    return float(np.log(alike / unlike * (1 - chance) / chance)), float(1 / alike + 1 / unlike)


def _step(neighbours: Neighbours, rows: np.ndarray) -> sp.csr_array:
    """The chances of one step from `rows` to a random neighbour."""
    links = neighbours(rows)
    degrees = np.diff(links.indptr)
    return sp.csr_array((np.repeat(1 / np.maximum(degrees, 1), degrees), links.indices, links.indptr), links.shape)
