"""The real command and the real W&B client, against a stand-in for W&B's server on loopback."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

pytest.importorskip("wandb_workspaces")


class FakeWandb(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = {"data": {"viewer": {"id": "1", "entity": "lab", "username": "ada"}}}
        if "upsertView" in request["query"]:
            view = request["variables"]
            self.server.views.append(view)
            reply = {"data": {"upsertView": {"view": {"id": "2", "name": view["name"]}, "inserted": True}}}
            if view["projectName"] == "absent":
                reply = {"errors": [{"message": "project not found"}]}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())


@pytest.fixture
def dashboard(tmp_path):
    """Runs the command, and gives its result with the views that the server was asked to save."""
    with ThreadingHTTPServer(("127.0.0.1", 0), FakeWandb) as server:
        server.views = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        environment = {name: value for name, value in os.environ.items() if not name.startswith("WANDB_")} | {
            "HOME": str(tmp_path),
            "WANDB_BASE_URL": f"http://127.0.0.1:{server.server_port}",
            "WANDB_API_KEY": "0" * 40,
            "WANDB_ERROR_REPORTING": "false",
            "WANDB_DIR": str(tmp_path),
        }

        def run(*arguments):
            command = [sys.executable, "-m", "mvrl.dashboard", *arguments]
            return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120), server.views

        yield run
        server.shutdown()


def test_the_saved_view_aggregates_the_seeds_of_trials(dashboard):
    result, views = dashboard("project=study", "only_dataset=fox")

    assert result.returncode == 0, result.stderr
    (view,) = views
    assert (view["entityName"], view["projectName"]) == ("lab", "study")
    assert "/lab/study?nw=" in result.stdout
    section = json.loads(view["spec"])["section"]
    (runs,) = section["runSets"]
    assert runs["grouping"] == [{"section": "run", "name": "group"}]
    assert [(rule["key"]["name"], rule["value"]) for rule in runs["filters"]["filters"]] == [
        ("jobType", "trial"),
        ("dataset", "fox"),
    ]
    bars = [panel["config"] for panel in section["panelBankConfig"]["sections"][0]["panels"]]
    assert [bar["metrics"] for bar in bars] == [["fused_accuracy"], ["accuracy"], ["purity"], ["nmi"]]
    assert {(bar["groupBy"], bar["groupAgg"], bar["groupArea"]) for bar in bars} == {("group", "mean", "stddev")}


def test_a_refusal_is_one_plain_message(dashboard):
    result, _ = dashboard("project=absent")

    assert result.returncode == 1
    assert "project not found" in result.stderr
    assert "Traceback" not in result.stderr
