import http.server
import threading
from pathlib import Path

import pytest
from huggingface_hub import constants

from ensmix import InputError
from ensmix.io.model_files import hub_file

WEIGHTS = b"the weights"
REFUSALS = {
    "absent": (404, "RepoNotFound"),
    "gated": (401, "GatedRepo"),
    "empty": (404, "EntryNotFound"),
    "forbidden": (403, ""),
    "down": (503, ""),
}


class Hub(http.server.BaseHTTPRequestHandler):
    """Answers for `owner/NAME` as the hub would for such a model."""

    def do_HEAD(self):
        if (name := self.path.split("/")[2]) == "unreachable":
            return
        status, code = REFUSALS.get(name, (200, ""))
        self.send_response(status)
        headers = {"X-Error-Code": code, "X-Repo-Commit": "a" * 40, "ETag": '"1"'}
        for key, value in (headers | {"Content-Length": len(WEIGHTS)}).items():
            self.send_header(key, value)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(WEIGHTS)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        for name, value in {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_OFFLINE": False,
        }.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setattr("time.sleep", lambda _: None)
        yield server
        server.shutdown()


def test_a_cached_file_needs_no_network(hub, monkeypatch):
    assert hub_file("owner/model", "weights").read_bytes() == WEIGHTS
    monkeypatch.setattr(hub, "RequestHandlerClass", lambda *_: asked.append(1))
    asked = []
    assert (hub_file("owner/model", "weights").read_bytes(), asked) == (WEIGHTS, [])


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("absent", "there is no such model"),
        ("not a name", "there is no such model"),
        ("gated", "it is gated"),
        ("empty", "the model has no file weights"),
        ("forbidden", "the hub answered 403. Check your token"),
        ("down", "the hub answered 503. Try again"),
        ("unreachable", "there is no network"),
    ],
)
def test_a_failure_says_which_it_is(name, reason):
    with pytest.raises(InputError, match=f"owner/{name} from the Hugging Face hub: {reason}"):
        hub_file(f"owner/{name}", "weights")


def test_an_unusable_cache_is_not_blamed_on_the_network():
    Path("hub").touch()
    with pytest.raises(InputError, match=r"Not a directory.* HF_HOME"):
        hub_file("owner/model", "weights")
