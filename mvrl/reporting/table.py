"""A table of plain text, which is escaped only as it is written: as Markdown or LaTeX here, as HTML by a macro."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

MISSING = "–"
# What fits a page of LaTeX's article class.
LATEX_ROWS = 40
LATEX_CHARACTERS = 88
LATEX_FLOATS = 12  # in a row: LaTeX can hold only so many at once

# Hyperparameters are often named by these, which pdflatex cannot print as text.
_GREEK = {
    letter: name.replace("lamda", "lambda")
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
    for name in [unicodedata.name(letter).split()[-1].lower()]
} | {"Δ": "Delta", "Λ": "Lambda", "Σ": "Sigma", "Ω": "Omega"}
LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    # At the start of a row, these would be read as arguments of the line break before it.
    | {character: "{" + character + "}" for character in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": r"\textasciigrave{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"±": r"$\pm$", "−": "$-$", "†": r"\dag{}", "²": "$^2$", MISSING: "--"}
    | {"×": r"$\times$", "…": r"\ldots{}", "≤": r"$\le$", "≥": r"$\ge$", "→": r"$\to$"}
    | {letter: rf"$\{name}$" for letter, name in _GREEK.items()}
)
MARKDOWN_STYLES = {"best": "**{}**", "beats": "**{}**", "tied": "*{}*"}
LATEX_STYLES = {"best": r"\textbf{{{}}}", "beats": r"\textbf{{{}}}", "tied": r"\textit{{{}}}"}


@dataclass(frozen=True)
class Cell:
    """Text with a fainter ``detail`` after it.

    ``style`` is ``best``, ``tied``, ``muted``, ``failed``, a verdict (``beats``, ``ties``, ``loses``) or empty.
    """

    text: str
    detail: str = ""
    style: str = ""

    def written(self, escape: Callable[[str], str], markup: dict[str, str]) -> str:
        """The cell in a format that has this `markup` for some of the styles."""
        return f"{markup.get(self.style, '{}').format(escape(self.text))} {escape(self.detail)}".strip()


BLANK = Cell(MISSING, style="muted")


@dataclass(frozen=True)
class Table:
    """The first ``labels`` columns name a row and are aligned left; the others hold figures."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    labels: int = 1


def decimal(value: float, sign: bool = False) -> str:
    """A score with three decimals, or a dash for NaN."""
    return MISSING if math.isnan(value) else format(value, "+z.3f" if sign else "z.3f").replace("-", "−")


def to_markdown(tables: Sequence[Table], remarks: Sequence[str] = ()) -> str:
    """The tables in GitHub's Markdown, each under a heading, after a paragraph for each remark."""
    parts = list(map(_markdown, remarks))
    for table in tables:
        lines = [
            [_markdown(name) for name in table.header],
            ["---"] * table.labels + ["---:"] * (len(table.header) - table.labels),
            *([cell.written(_markdown, MARKDOWN_STYLES) for cell in row] for row in table.rows),
        ]
        body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        parts += [f"## {_markdown(table.title)}", body, _markdown(table.note)]
    return "\n\n".join(filter(None, parts)) + "\n"


def to_latex(tables: Sequence[Table], remarks: Sequence[str] = ()) -> str:
    """The tables as floats for ``\\input``, labelled by their titles. One that would overflow the page is continued."""
    comments = "\n".join(f"% {_one_line(remark)}" for remark in [r"Needs \usepackage{booktabs}.", *remarks])
    floats, labels = [], Counter[str]()
    for table in tables:
        caption = f"{table.title}. {table.note}"
        name = "-".join(re.findall("[a-z0-9]+", re.sub(r" \(.* with validation\)", "", table.title).lower()))
        for columns in _column_groups(table):
            for start in range(0, len(table.rows), LATEX_ROWS):
                labels[name] += 1
                label = name if labels[name] == 1 else f"{name}:{labels[name]}"
                floats.append(_latex_float(table, caption, label, columns, table.rows[start : start + LATEX_ROWS]))
                caption = f"{table.title} (continued)."
    return latex_file(comments, floats)


def _column_groups(table: Table) -> Iterator[list[int]]:
    """The columns in groups that fit the page's width, with the row labels repeated in each."""
    widths = [
        2 + max([len(name), *(len(f"{row[column].text} {row[column].detail}") for row in table.rows)])
        for column, name in enumerate(table.header)
    ]
    group = list(range(table.labels))
    for column in range(table.labels, len(widths)):
        if len(group) > table.labels and sum(widths[kept] for kept in group) + widths[column] > LATEX_CHARACTERS:
            yield group
            group = group[: table.labels]
        group.append(column)
    yield group


def _latex_float(table: Table, caption: str, label: str, columns: list[int], rows: Sequence[Sequence[Cell]]) -> str:
    header = latex_row(latex_text(table.header[column]) for column in columns)
    lines = [latex_row(row[column].written(latex_text, LATEX_STYLES) for column in columns) for row in rows]
    return latex_environment(
        "table",
        "[htbp]",
        rf"\caption{{{latex_text(caption)}}}\label{{tab:{label}}}",
        r"\smallskip\centering\scriptsize\setlength{\tabcolsep}{4pt}",
        booktabs("l" * table.labels + "r" * (len(columns) - table.labels), [header], lines),
    )


def latex_file(comments: str, floats: Sequence[str]) -> str:
    parts = [comments]
    for number, text in enumerate(floats, start=1):
        parts += [text] if number % LATEX_FLOATS else [text, r"\clearpage % LaTeX holds only so many floats at once."]
    return "\n\n".join(parts) + "\n"


def latex_environment(name: str, options: str, *lines: str) -> str:
    return "\n".join([rf"\begin{{{name}}}{options}", *lines, rf"\end{{{name}}}"])


def booktabs(alignment: str, *bands: Sequence[str]) -> str:
    """A tabular with a rule between one band of lines and the next."""
    body = "\n\\midrule\n".join(map("\n".join, bands))
    return latex_environment("tabular", f"{{{alignment}}}", r"\toprule", body, r"\bottomrule")


def latex_row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _one_line(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f]+", " ", text).strip()


def _markdown(text: str) -> str:
    # An underscore inside a word means nothing in Markdown, and names such as best_view read better without escapes.
    escaped = re.sub(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", _one_line(text))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def latex_text(text: str) -> str:
    """Plain text as LaTeX that prints it."""
    return _one_line(text).translate(LATEX_ESCAPES)
