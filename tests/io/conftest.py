from types import SimpleNamespace

import pytest

from mvrl.io.read import read_for_model
from mvrl.preprocessing.preprocessor import Preprocessor


@pytest.fixture
def folder(tmp_path):
    """Write files from keywords, where `genes_csv="..."` is genes.csv, and return their folder."""

    def write(name="study", **files):
        (tmp_path / name).mkdir(exist_ok=True)
        for file, text in files.items():
            (tmp_path / name / ".".join(file.rsplit("_", 1))).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def new_rows():
    """Read files for a model of `fitted`. Gives their data and the matrices that the model makes of them."""

    def read(path, fitted, **options):
        model = SimpleNamespace(preprocessor_=Preprocessor.fit_transform(fitted, dtype=float)[0], schema_=fitted.schema)
        data = read_for_model(path, model, **options)[0]
        return data, model.preprocessor_.encode(data)

    return read
