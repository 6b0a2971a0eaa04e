"""The look that all plots share, and their embedding in a page. Nothing here touches pyplot or needs a display."""

import base64
import io
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.rcsetup import cycler

FIGURE_FORMATS = ("svg", "pdf")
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

    @cached_property
    def svg(self) -> bytes:
        """The picture, which is drawn once for the page and for its file."""
        return self.drawn("svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))

    @property
    def uri(self) -> str:
        """A ``data:`` address, for the ``src`` of an image."""
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg).decode()

    def drawn(self, kind: str, **options: Any) -> bytes:
        """The content of an SVG or PDF file, whose text a journal can edit."""
        picture = io.BytesIO()
        with plot_style():
            if layout := self.figure.get_layout_engine():  # savefig would run it every time, and draw twice for it
                layout.execute(self.figure)
                self.figure.set_layout_engine(None)
            self.figure.savefig(picture, format=kind, dpi=300, **options)
        return picture.getvalue()


@contextmanager
def plot_style() -> Iterator[None]:
    """Draw in the pages' style, as a ``with`` block or a decorator. A ``$`` in a name is not read as mathematics."""
    with mpl.rc_context(), warnings.catch_warnings():
        # Text stays text in the SVG, so the browser finds a font for the scripts that Matplotlib's own lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        mpl.rc("svg", fonttype="none", hashsalt="mvrl")
        mpl.rc("pdf", fonttype=42)
        mpl.rc("text", parse_math=False, color=INK)
        mpl.rc("font", size=9)
        # A figure has a layout engine only if it asks for one, whatever the user's matplotlibrc says.
        mpl.rcParams.update({"figure.autolayout": False, "figure.constrained_layout.use": False})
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


def subplots(size: tuple[float, float], rows: int = 1, columns: int = 1, **options: Any) -> tuple[Figure, Any]:
    """A figure of `size` inches that lays itself out, and its axes."""
    figure = Figure(figsize=size, layout="constrained")
    return figure, figure.subplots(rows, columns, **options)


def dot(colour: str, edge: str = "none") -> Line2D:
    """A legend's handle for the points of a scatter plot."""
    return Line2D([], [], marker="o", linestyle="", mfc=colour, mec=edge)


def save_plots(plots: Iterable[Plot], folder: Path, formats: Collection[str] = FIGURE_FORMATS) -> None:
    """Write each plot as ``KEY.svg`` and ``KEY.pdf``. Without any file, there is no folder."""
    for plot, kind in product(plots, formats):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{plot.key}.{kind}").write_bytes(plot.svg if kind == "svg" else plot.drawn(kind))
