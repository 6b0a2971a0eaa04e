import re
from pathlib import Path

import nbclient
import nbformat


def test_the_notebook_shows_its_page_and_keeps_its_promises(tmp_path):
    notebook = nbformat.read(Path(__file__).parents[2] / "examples/study.ipynb", as_version=4)
    outputs = [output for cell in nbclient.execute(notebook, str(tmp_path)).cells for output in cell.get("outputs", [])]
    assert any("Expect an R²" in output.get("data", {}).get("text/html", "") for output in outputs)
    assert any(output.get("text", "").startswith("The result rests on 'plate'") for output in outputs)
    printed = dict(re.findall(r"(.+): ([\d.]+)\n", "".join(output.get("text", "") for output in outputs)))
    assert float(printed["covered"]) > 0.85
    assert float(printed["later R²"]) > 0.35
