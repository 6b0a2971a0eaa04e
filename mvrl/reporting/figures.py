"""The look that all plots share, and their embedding in a page. Nothing here touches pyplot or needs a display."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

INK = "#1c2430"
MUTED = "#667085"
PALETTE = (
    *("#2563c9", "#d9480f", "#0b9268", "#9c36b5", "#d99a00", "#0aa2c0"),
    *("#d6336c", "#74a816", "#8a5a2b", "#5f3dc4", "#f08c8c", "#134e4a"),
)


@dataclass(frozen=True)
class Plot:
    """A figure with its caption. ``key`` is a name for it that is safe in a file name or a W&B panel."""

    key: str
    title: str
    note: str
    figure: Figure


@contextmanager
def plot_style() -> Iterator[None]:
    """Draw in the pages' style, as a ``with`` block or a decorator. A ``$`` in a name is not read as mathematics."""
    with mpl.rc_context(), warnings.catch_warnings():
        # Text stays text in the SVG, so the browser finds a font for the scripts that Matplotlib's own lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        mpl.rc("svg", fonttype="none", hashsalt="mvrl")
        mpl.rc("text", parse_math=False, color=INK)
        mpl.rc("font", size=9)
        mpl.rc("figure.constrained_layout", use=True)
        mpl.rc("axes", edgecolor="#c4cad4", labelcolor=MUTED, titlesize=10, titleweight="bold", titlelocation="left")
        mpl.rc("axes", grid=True, axisbelow=True, prop_cycle=cycler(color=PALETTE))
        mpl.rc("axes.spines", top=False, right=False)
        mpl.rc("grid", color="#eceff3")
        mpl.rc("xtick", color="#c4cad4", labelcolor=MUTED)
        mpl.rc("ytick", color="#c4cad4", labelcolor=MUTED)
        mpl.rc("legend", frameon=False)
        yield


def shortened(name: str, width: int = 34) -> str:
    """A name that fits a panel. The middle is dropped, since names tend to differ at their ends."""
    return name if len(name) <= width else f"{name[: width // 2 - 1]}…{name[-width // 2 :]}"


@plot_style()
def save_figure(figure: Figure, path: Path) -> None:
    """Write an SVG or PDF file, as the suffix says, whose text a journal can edit."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with mpl.rc_context({"pdf.fonttype": 42}):
        figure.savefig(path, dpi=300)


@plot_style()
def figure_uri(figure: Figure) -> str:
    """The figure as an SVG ``data:`` address, for the ``src`` of an image."""
    picture = io.BytesIO()
    figure.savefig(picture, format="svg", dpi=160, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()
