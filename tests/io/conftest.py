import textwrap
from types import SimpleNamespace

import pytest
import yaml

from mvrl import read_data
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


@pytest.fixture
def read(tmp_path):
    """`read_data`, which also checks that the schema, written and obeyed, gives the same data and stays as it is."""

    def read_twice(path, **options):
        data = read_data(path, **options)
        (tmp_path / "written.yaml").write_text(text := str(data.full_schema), "utf-8")
        again = read_data(path, schema=tmp_path / "written.yaml")
        assert (again.content_id(), again.ids, again.feature_names) == (data.content_id(), data.ids, data.feature_names)
        assert yaml.safe_load(str(again.full_schema)) == yaml.safe_load(text)
        return data

    return read_twice


@pytest.fixture
def settled(read):
    """Expect a refusal, and read the files by the lines of the schema that it shows."""

    def read_as_advised(path, message, **options):
        with pytest.raises(ValueError, match=message) as refusal:
            read_data(path, **options)
        (path / "schema.yaml").write_text(textwrap.dedent(str(refusal.value).partition(":\n")[2]), "utf-8")
        return read(path, **options)

    return read_as_advised
