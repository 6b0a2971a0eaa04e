import gzip
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
from scipy.io import loadmat, savemat

from mvrl.io.catalog import load_dataset
from mvrl.io.catalog.download import SOURCES, Source, read_file

CONTENT = b"some bytes " * 1000
DIGEST = hashlib.sha256(CONTENT).hexdigest()
NAME = "set/file.bin"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(len(self.server.body) + self.server.withheld))
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *args):
        pass


@pytest.fixture
def server(monkeypatch):
    """A local server, which stands in for every address of the catalog."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        vars(server).update(body=CONTENT, status=200, withheld=0, requests=0)
        server.url = f"http://127.0.0.1:{server.server_port}/file"
        for name in [*SOURCES, NAME]:
            monkeypatch.setitem(SOURCES, name, Source(server.url, DIGEST))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def files_under(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_a_missing_file_is_downloaded_once_with_a_progress_bar(server, tmp_path, capsys):
    assert [read_file(tmp_path, NAME, Path.read_bytes) for _ in range(2)] == [CONTENT, CONTENT]
    assert server.requests == 1
    assert files_under(tmp_path) == [tmp_path / NAME]
    assert "100%" in capsys.readouterr().err


def test_a_file_that_was_changed_in_place_is_refused_and_kept(server, tmp_path):
    read_file(tmp_path, NAME, Path.read_bytes)
    (tmp_path / NAME).write_bytes(CONTENT.upper())
    with pytest.raises(ValueError, match=r"file\.bin .*checksum"):
        read_file(tmp_path, NAME, Path.read_bytes)
    assert (tmp_path / NAME).read_bytes() == CONTENT.upper()
    assert server.requests == 1


@pytest.mark.parametrize(("copies", "remark"), [({DIGEST: "a shorter copy"}, "a shorter copy"), ({}, "unverified")])
def test_a_file_that_cannot_be_shown_to_be_the_published_one_says_what_it_is(server, tmp_path, copies, remark):
    SOURCES[NAME] = Source(server.url, None, known_copies=copies)
    with pytest.warns(UserWarning, match=f"file.bin is {remark}"):
        assert read_file(tmp_path, NAME, Path.read_bytes) == CONTENT


@pytest.mark.parametrize(
    ("fault", "cause"),
    [({"body": b"other bytes"}, "checksum"), ({"status": 404}, "404"), ({"withheld": 10}, "IncompleteRead")],
)
def test_a_broken_download_leaves_nothing_and_says_where_to_put_the_file(server, tmp_path, fault, cause):
    vars(server).update(fault)
    with pytest.raises(ValueError, match=cause) as caught:
        read_file(tmp_path, NAME, Path.read_bytes)
    assert server.url in str(caught.value)
    assert f"{tmp_path / NAME} by hand" in str(caught.value)
    assert not list(tmp_path.iterdir())


def test_a_folder_that_cannot_be_written_gets_the_same_advice(server, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ValueError, match="another data_dir"):
        read_file(tmp_path / "file", NAME, Path.read_bytes)


def test_a_gzip_file_is_checked_by_what_it_holds(server, tmp_path):
    SOURCES[NAME] = Source(server.url, DIGEST, hash_unpacked=True)
    server.body = gzip.compress(CONTENT + b"!")
    with pytest.raises(ValueError, match="checksum"):
        read_file(tmp_path, NAME, Path.read_bytes)
    server.body = gzip.compress(CONTENT, compresslevel=1)
    assert read_file(tmp_path, NAME, Path.read_bytes) == server.body


def test_a_download_with_no_checksum_is_kept_only_if_it_opens(server, tmp_path):
    SOURCES[NAME] = Source(server.url, None)
    with pytest.raises(ValueError, match="Could not download"):
        read_file(tmp_path, NAME, loadmat)
    assert not files_under(tmp_path)


def test_a_data_set_loads_from_its_download_into_the_default_folder(server, tmp_path, monkeypatch):
    cell = np.empty((2, 1), object)
    cell[:, 0] = [np.eye(3), np.ones((3, 2))]
    savemat(tmp_path / "served.mat", {"X": cell, "Y": [[2], [1], [2]]})
    server.body = (tmp_path / "served.mat").read_bytes()
    SOURCES["course/WebKB.mat"] = Source(server.url, hashlib.sha256(server.body).hexdigest())
    monkeypatch.setenv("MVRL_DATA", str(tmp_path / "data"))
    assert load_dataset("course").y.tolist() == [1, 0, 1]
    assert (tmp_path / "data/course/WebKB.mat").exists()


def test_a_damaged_file_is_named_and_kept(server, tmp_path):
    (tmp_path / "course").mkdir()
    (tmp_path / "course/WebKB.mat").write_bytes(CONTENT)
    with pytest.raises(ValueError, match=r"Cannot read .*WebKB\.mat"):
        load_dataset("course", tmp_path)
    assert (tmp_path / "course/WebKB.mat").read_bytes() == CONTENT
