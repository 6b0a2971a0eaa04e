import dataclasses
import doctest
import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest

import mvrl

PACKAGE = Path(mvrl.__file__).parent
WITH_EXAMPLES = sorted(
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in PACKAGE.rglob("*.py")
    if ">>> " in path.read_text(encoding="utf-8")
)


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_the_examples_in_docstrings_run(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = doctest.testmod(import_module(module), optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    assert outcome.attempted
    assert not outcome.failed


def names_under(heading, export):
    """The entries of a section in NumPy's style: `a, b : type`, with their descriptions indented."""
    section = re.search(rf"^{heading}\n-+\n(.*?)(\n\n\S|\Z)", inspect.cleandoc(export.__doc__), re.M | re.S)
    entries = re.findall(r"^\S[^:\n]*", section[1] if section else "", re.M)
    return {name.strip(" *") for entry in entries for name in entry.split(",")}


@pytest.mark.parametrize("name", mvrl.__all__)
def test_every_export_names_its_parameters_and_has_an_example(name):
    export = getattr(mvrl, name)
    parameters, attributes = (names_under(heading, export) for heading in ("Parameters", "Attributes"))
    taken = inspect.signature(export).parameters.values()
    named = {each.name for each in taken if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)}

    assert named - parameters <= (attributes if dataclasses.is_dataclass(export) else set())
    assert parameters <= named or len(named) < len(taken)
    assert ">>> " in export.__doc__
