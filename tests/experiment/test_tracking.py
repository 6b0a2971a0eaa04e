import json
import socket
import struct

from wandb.proto.wandb_internal_pb2 import Record

import mvrl
from mvrl.experiment import tracking

BLOCK, HEADER = 32768, 7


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
    run = next(record.run for record in records if record.HasField("run"))

    def values(items):
        return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}

    return run, values(run.config.update), [values(r.history.item) for r in records if r.HasField("history")]


def test_all_six_methods_log_a_run_a_trial_without_an_account(sweeps):
    methods = ["cca", "kcca", "dcca", "dccae", "mdnn", "mvdgat"]
    no_account = {"WANDB_MODE": "online", "WANDB_API_KEY": "", "NETRC": str(sweeps.folder / "none")}
    local = {"WANDB_BASE_URL": "http://127.0.0.1:9"}
    grid = (f"method={','.join(methods)}", "method.kernel=linear", "method.max_epochs=3", "seed=0,1", "logger=wandb")
    output = sweeps.run(*grid, **no_account, **local)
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

    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))  # ours, and never listening
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{dead.getsockname()[1]}")
        monkeypatch.setenv("WANDB_MODE", "online")
        monkeypatch.setenv("WANDB_API_KEY", "k" * 40)
        monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
        monkeypatch.setattr(tracking, "INIT_TIMEOUT", 2)
        wandb.teardown()
        tracker = tracking.Tracker({"enabled": True, "project": "test", "entity": None, "tags": []}, tmp_path)
        tracker.log("trial", "one", {}, {"accuracy": 0.5})
        wandb.teardown()
    assert "cannot be reached" in capsys.readouterr().err
    (path,) = tmp_path.glob("wandb/offline-run-*/*.wandb")
    assert read_run(path)[2][-1]["accuracy"] == 0.5
