import getpass
import gzip
import json
import os
import socket
import struct
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from wandb.proto.wandb_internal_pb2 import Record

import mvrl
from mvrl.experiment import tracking
from mvrl.experiment.trial import Trial

BLOCK, HEADER = 32768, 7
LOGGER = {"enabled": True, "project": "test", "entity": None, "tags": []}


def read_run(path):
    """The config, history and details of an offline run, whose file is a LevelDB log of protobuf records."""
    data, position, payload, records = path.read_bytes(), HEADER, b"", []
    while position + HEADER <= len(data):
        if BLOCK - position % BLOCK < HEADER:
            position += BLOCK - position % BLOCK
            continue
        _, length, kind = struct.unpack_from("<IHB", data, position)
        payload += data[position + HEADER : position + HEADER + length]
        position += HEADER + length
        if kind in (1, 4):  # a whole record, or its last part
            records.append(Record.FromString(payload))
            payload = b""
    runs = [record.run for record in records if record.HasField("run")]

    def values(items):
        return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}

    return runs[-1], values(runs[-1].config.update), [values(r.history.item) for r in records if r.HasField("history")]


class SlowServer(BaseHTTPRequestHandler):
    """A stand-in for W&B that opens runs and notes their rows. Once `stalled`, it takes no more of `stalled_run`."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = json.loads(gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body)
        if "file_stream" in self.path:
            if self.server.stalled.is_set() and self.server.stalled_run in self.path:
                self.server.closing.wait()
                return
            self.server.rows += request.get("files", {}).get("wandb-history.jsonl", {}).get("content", [])
        project = {"id": "2", "name": "test", "entity": {"id": "3", "name": "lab"}}
        bucket = {"id": "4", "name": (request.get("variables") or {}).get("name"), "project": project}
        data = {"viewer": {"id": "1", "entity": "lab", "username": "ada"}, "upsertBucket": {"bucket": bucket}}
        data["createRunFiles"] = {"runID": "4", "uploadHeaders": [], "files": []}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"data": data}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    import wandb

    with ThreadingHTTPServer(("127.0.0.1", 0), SlowServer) as ours:
        ours.rows, ours.stalled, ours.closing = [], threading.Event(), threading.Event()
        threading.Thread(target=ours.serve_forever, daemon=True).start()
        for name in ("WANDB_BASE_URL", "WANDB_X_STATS_COREWEAVE_METADATA_BASE_URL"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{ours.server_port}")
        monkeypatch.setenv("WANDB_MODE", "online")
        monkeypatch.setenv("WANDB_API_KEY", "k" * 40)
        monkeypatch.setenv("WANDB_X_FILE_STREAM_TRANSMIT_INTERVAL", "0.2")
        monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
        wandb.teardown()
        yield ours
        ours.closing.set()
        wandb.teardown()
        ours.shutdown()


def test_epochs_arrive_live_a_stalled_upload_is_kept_whole_and_the_next_run_is_online(
    server, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(tracking, "FINISH_TIMEOUT", 3)
    tracker, deadline = tracking.Tracker(LOGGER, tmp_path), time.monotonic() + 60
    record = Trial({"name": "digits"}, {"name": "cca", "_target_": "mvrl.CCA"}, {}, 0.1, 0).record("ok")
    tracker.begin(record, os.getpid())
    tracker.epoch({"loss/total": 3.0})
    while not server.rows:
        assert time.monotonic() < deadline
        time.sleep(0.1)
    assert json.loads(server.rows[0])["loss/total"] == 3
    server.stalled_run = tracker.run.id
    server.stalled.set()
    tracker.end(record | {"scores": {"accuracy": 0.5}}, [{"loss/total": 3.0}, {"loss/total": 2.0}])
    tracker.begin(record, os.getpid())
    tracker.end(record | {"scores": {"accuracy": 0.75}}, [])
    tracker.close()

    assert capsys.readouterr().err.count("cannot be reached") == 1
    assert json.loads(server.rows[-1])["accuracy"] == 0.75
    (path,) = tmp_path.glob(f"wandb/offline-run-*-{server.stalled_run}/*.wandb")
    assert [row.get("loss/total", row.get("accuracy")) for row in read_run(path)[2]] == [3, 2, 0.5]


def test_no_command_tells_wandb_of_the_data_or_the_machine(sweeps):
    rng, ids = np.random.default_rng(0), pd.Index([f"secret_id{row}" for row in range(40)], name="id")
    (study := sweeps.folder / "secret_study").mkdir()
    for view in ("secret_genes", "secret_assay"):
        table = pd.DataFrame(rng.normal(np.arange(40)[:, None] % 2, size=(40, 3)), ids).add_prefix("secret_column")
        table["secret_copy"] = np.arange(40) % 2 * 987654321  # of the label, so a warning names it
        table.to_csv(study / f"{view}.csv")
    pd.DataFrame({"secret_label": ["secret_ill", "secret_well"] * 20}, ids).to_csv(study / "labels.csv")
    pd.DataFrame({"part": ["train"] * 30 + ["test"] * 10}, ids).to_csv(sweeps.folder / "secret_split.csv")
    files = (f"dataset.path={study}", "dataset.views=[secret_genes,secret_assay]", "logger=wandb")
    exported = {"WANDB_RUN_ID": "same", "WANDB_RESUME": "allow", "WANDB_CONSOLE": "wrap", "WANDB_SAVE_CODE": "true"}
    grid = ("method=moody", "method.mood=calm,raises", "method.ridge=1,2", "protocol.split=secret_split.csv")
    assert "secret_copy" in sweeps.run(*files, *grid, status=1, **exported)
    for command in (
        ["fit", "method=cca", "folds=2", "output=results/fit"],
        ["predict", "results/fit", "output=results/new.csv"],
    ):
        subprocess.run(
            [sys.executable, "-m", "mvrl", *command, *files], cwd=sweeps.folder, check=True, capture_output=True
        )

    runs = [read_run(path) for path in sweeps.results.rglob("*.wandb")]
    assert len({run.run_id for run, _, _ in runs}) == len(runs) == 7
    ends = [history[-1] for run, _, history in runs if run.job_type == "trial"]
    assert {end["error"] for end in ends} == {"", "RuntimeError"}
    assert any(end["warnings"].endswith("Warning") for end in ends)
    assert socket.gethostname() not in {run.host for run, _, _ in runs}
    sent = b"".join(path.read_bytes() for path in sweeps.results.rglob("wandb/**/*") if path.is_file())
    private = ["secret", "987654321", "9.877e", "out of sorts", "Traceback", "mvrl.run", sweeps.folder.name, sys.prefix]
    private += [
        f"{Path.home()}{os.sep}",
        *(name for name in (getpass.getuser(), socket.gethostname()) if len(name) > 5),
    ]
    assert [text for text in private if text.encode() in sent] == []


def test_the_samples_of_a_long_run_do_not_name_the_host(tmp_path, monkeypatch):
    settings = tracking._settings

    def sampled_often(pid):
        return settings(pid).model_copy(update={"x_stats_sampling_interval": 0.1})

    trial = Trial({"name": "digits"}, {"name": "cca", "_target_": "mvrl.CCA"}, {}, 0.1, 0)
    monkeypatch.setattr(tracking, "_settings", sampled_often)
    tracker, record = tracking.Tracker(LOGGER, tmp_path), trial.record("ok")
    tracker.begin(record, os.getpid())
    tracker.sender.submit(time.sleep, 2)
    tracker.end(record, [])
    tracker.close()
    (path,) = tmp_path.rglob("*.wandb")
    host = socket.gethostname().encode()
    assert b"proc.memory.rssMB" in path.read_bytes()
    assert bytes([len(host)]) + host not in path.read_bytes()  # as protobuf writes it, so that a short one shows too


def test_only_an_agents_single_run_keeps_the_exported_id(monkeypatch):
    monkeypatch.setenv("WANDB_RUN_ID", "run")
    monkeypatch.setenv("WANDB_SWEEP_ID", "sweep")
    tracking.take_own_ids(1)
    assert os.environ["WANDB_RUN_ID"] == "run"
    tracking.take_own_ids(2)
    assert not {"WANDB_RUN_ID", "WANDB_SWEEP_ID"} & set(os.environ)


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_killed_trial_ends_as_a_failed_run_with_its_epochs(sweeps):
    sweeps.run("method=moody", "method.mood=killed", "logger=wandb", status=1)
    (path,) = sweeps.results.glob("wandb/offline-run-*/*.wandb")
    run, _, (epoch, end) = read_run(path)
    assert ("failed" in run.tags, epoch["loss/total"], end["status"]) == (True, 1, "failed")
    assert "SIGKILL" in end["error"]


def test_all_six_methods_log_a_run_a_trial_without_an_account(sweeps):
    methods = ["cca", "kcca", "dcca", "dccae", "mdnn", "mvdgat"]
    no_account = {"WANDB_MODE": "online", "WANDB_API_KEY": "", "NETRC": str(sweeps.folder / "none")}
    grid = (f"method={','.join(methods)}", "method.kernel=linear", "method.max_epochs=3", "seed=0,1", "logger=wandb")
    output = sweeps.run(*grid, **no_account)
    assert len(output.splitlines()) < 30
    assert "±" in output
    runs = [read_run(path) for path in sweeps.results.glob("wandb/offline-run-*/*.wandb")]
    trials = mvrl.load_results(sweeps.results).set_index("key")
    logged = [run for run in runs if run[0].job_type == "trial"]
    assert (len(runs), len(logged), len({run.run_group for run, _, _ in logged})) == (13, 12, 6)
    for run, config, history in logged:
        assert config["method"] in run.tags
        assert history[-1]["accuracy"] == trials.loc[config["key"], "accuracy"]
        assert config.get("graph_k") == (7 if config["method"] == "mvdgat" else None)
        assert [row["epoch"] for row in history if "loss/correlation" in row] == [1, 2, 3] * (
            config["method"] in methods[2:]
        )
    summary = next(history[-1] for run, _, history in runs if run.job_type == "summary")
    assert {value for key, value in summary.items() if key.endswith("_type")} >= {"table-file", "image-file"}


def test_an_outage_falls_back_to_an_offline_run(tmp_path, monkeypatch, capsys):
    import wandb

    monkeypatch.setenv("WANDB_MODE", "online")
    monkeypatch.setenv("WANDB_API_KEY", "k" * 40)
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setattr(tracking, "INIT_TIMEOUT", 2)
    wandb.teardown()
    tracker = tracking.Tracker(LOGGER, tmp_path)
    tracker.log("trial", "one", {}, {"accuracy": 0.5})
    wandb.teardown()
    assert "cannot be reached" in capsys.readouterr().err
    (path,) = tmp_path.glob("wandb/offline-run-*/*.wandb")
    assert read_run(path)[2][-1]["accuracy"] == 0.5
