"""Graphs on the examples: an edge list by id, an edge_index, or a square matrix."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from mvrl.core.names import counted, folded, listed
from mvrl.data.graph import GraphView
from mvrl.data.joining import join_ids
from mvrl.data.raw import are_names
from mvrl.data.views import blank_rows
from mvrl.io.formats.table import FileTable
from mvrl.io.schema import values
from mvrl.io.schema.keys import ID_LIKE
from mvrl.io.schema.parts import Part, cut_ids, named_parts
from mvrl.io.schema.roles import LABEL_NAMES
from mvrl.io.schema.spec import Column, Schema, settle
from mvrl.io.schema.subjects import SUBJECT

_ENDS = (("source", "target"), ("from", "to"), ("src", "dst"))
_BOTH_WAYS = "No edge of {} is listed both ways, so each goes both ways. If not, set `directed` in schema.yaml."
EDGE_ARRAYS = ("edge_index", "edge_weight")


def edge_index_table(name: str, source: str, arrays: dict[str, Any]) -> FileTable:
    """A row for each edge, whose ends are positions among the other files' rows."""
    edges, weights = (arrays.get(each) for each in EDGE_ARRAYS)
    if edges is None or edges.ndim != 2 or 2 not in edges.shape or edges.dtype.kind not in "iuf":
        raise ValueError(f"The edge_index in {source} must be two rows of node numbers, sources above targets.")
    edges = edges.T if len(edges) == 2 else edges
    if weights is not None and weights.size != len(edges):
        raise ValueError(f"In {source}, edge_weight has {weights.size:,} numbers for {len(edges):,} edges.")
    columns = np.column_stack([edges, *([] if weights is None else [weights.ravel()])]).astype(float)
    return FileTable(name, source, ["source", "target", "weight"][: columns.shape[1]], columns)


def infer_graphs(parts: list[Part], schema: Schema, notes: list[str]) -> None:
    """A narrow table with a source and a target is an edge list. Any other graph must be named, or come from obsp."""
    named = named_parts(parts, schema, "graphs")
    for part in parts:
        table, entry = part.table, part.entry
        if not entry.having("source") and (ends := _end_columns(part, part in named, len(parts) == 1)):
            numbers = [name for name in table.columns if name not in (*ends, "", *table.worded)]
            weights = part.find(["weight"]) or (numbers if len(numbers) == 1 else [])
            entry.columns = dict(zip([*ends, *weights], map(Column, ("source", "target", "weight"))))
        if ends := part.find(entry.having("source", "target")):
            if len(ends) != 2:
                raise ValueError(f"The schema must give one column of {table.source} the role source, and one target.")
            entry.id, entry.long, part.is_upright, part.optional = False, False, True, False
            if entry.directed is None and table.typed:
                pairs = set(zip(*map(table.text, ends)))
                entry.directed = any(one != other and (other, one) in pairs for one, other in pairs)
                notes += [] if entry.directed else [_BOTH_WAYS.format(table.source)]
        elif part in named or (table.use == "graph" and not entry.columns) or entry.having("graph"):
            entry.columns, entry.transposed = {"*": Column("graph")}, bool(entry.transposed)


def _end_columns(part: Part, is_named: bool, is_alone: bool) -> list[str]:
    """A column called target is also the usual name of labels, so a table with ids, or the only one, must be named."""
    table = part.table
    ends = next((found for names in _ENDS if len(found := part.find(names)) == 2), [])
    if is_named:
        return ends or (table.columns[:2] if table.typed and len(table.columns) <= 3 < len(table) else [])
    is_open = not part.entry.columns and part.entry.id is None and not is_alone and len(table.columns) <= 4
    has_ids = any(ID_LIKE.fullmatch(name) or SUBJECT.fullmatch(name) for name in table.columns)
    return ends if is_open and not has_ids and folded(part.name) not in LABEL_NAMES else []


def node_part(part: Part) -> Part:
    """A table of an edge list's nodes."""
    nodes = list(dict.fromkeys(_ends(part)))
    return Part(part.key, replace(FileTable.of_text(part.name, part.source, {"node": nodes}), ids=nodes), part.entry)


def _ends(part: Part) -> list[str]:
    """The ids at the sources of an edge list, and then those at its targets."""
    sources, targets = (part.table.text(part.having(role)[0]) for role in ("source", "target"))
    return cut_ids(sources + targets, part.entry.id_pattern)


def graph_view(part: Part, ids: list[str], places: values.Places, schema: Schema, notes: list[str] | None) -> GraphView:
    """Edges to other ids are left out, with a note. New rows have no `notes`, and keep them for the fitted nodes."""
    names, ends, weights = _edges(part, ids, places, schema)
    nodes, (_, positions) = join_ids([ids, names])
    ends, kept = positions[ends], np.ones(ends.shape[1], bool)
    if notes is not None and not (kept := (ends < len(ids)).all(axis=0)).all():
        strangers = f"ids that no other file has: {listed(nodes[len(ids) :], 3)}."
        if 2 * kept.sum() < len(kept) and 2 * len(set(names).intersection(ids)) < len(ids):
            line = settle(id="COLUMN")
            raise ValueError(f"{part.source} links {strangers} They have {listed(ids, 3)}. Name their ids. {line}")
        notes.append(f"Left out {counted(int((~kept).sum()), 'edge')} of {part.source} to {strangers}")
    nodes = nodes if notes is None else ids
    try:
        graph = GraphView(ends[:, kept], None if weights is None else weights[kept], len(nodes), nodes)
    except ValueError as error:
        raise ValueError(f"{part.source}: {error}") from None
    edges = graph.adjacency.maximum(graph.adjacency.T) if part.entry.directed is False else graph.adjacency
    # An id that only the labels have is no isolated node, and one that the model was fitted on is no new row.
    in_views = [rows for other, rows in places.items() if other.views()] or [positions]
    known = np.concatenate([*in_views, positions if notes is not None else positions[:0]])
    return graph.with_values(blank_rows(edges, ~np.isin(np.arange(len(nodes)), known)))[: len(ids)]


def _edges(part: Part, ids: list[str], places: values.Places, schema: Schema) -> tuple[list[str], np.ndarray, Any]:
    """Names of nodes, an edge_index of positions among those names, and the weights if there are any."""
    table = part.table
    if columns := part.having("graph"):
        edges, rows = sp.coo_array(values.raw_values(part, columns, schema)), [ids[row] for row in places[part]]
        has_names = are_names(table.columns) and table.ids is not None
        if not has_names and len(columns) != len(rows):
            raise ValueError(f"{table.source} is {len(rows):,} x {len(columns):,}, and a graph's matrix is square.")
        names = rows + (cut_ids(columns, part.entry.id_pattern) if has_names else rows)
        return names, np.array([edges.row, edges.col + len(rows)]), np.nan_to_num(edges.data)
    weights = values.raw_values(part, part.having("weight"), schema).ravel() if part.having("weight") else None
    if table.typed:
        return _ends(part), np.arange(2 * len(table)).reshape(2, -1), weights
    # An edge_index counts the rows of the views' files.
    ends, whole = table.values[:, :2].T, {other: rows for other, rows in places.items() if len(rows) == len(ids)}
    if len(orders := {tuple(rows) for other, rows in whole.items() if other.views() or len(whole) == 1}) != 1:
        raise ValueError(f"{table.source} numbers its nodes, and the other files have no one order. List edges by id.")
    if len(strays := ends[(ends < 0) | (ends >= len(ids)) | (ends % 1 != 0)]):
        raise ValueError(f"{table.source} has the node {strays[0]:g}, and the rows go from 0 to {len(ids) - 1:,}.")
    return [ids[row] for row in orders.pop()], ends.astype(int), weights
