import signal
import socket
import subprocess
import sys

import httpx
import openai
import pytest
from libretranslatepy import LibreTranslateAPI

from heedful.errors import HeedfulError
from heedful.server.running import Server
from heedful.server.settings import LARGEST_BODY, Settings


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
        ({"Host": "localhost.example"}, 403),
        ({"Host": "192.0.2.1"}, 403),
        ({"Host": "[oops"}, 403),
        ({"Origin": "https://site.example"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_only_expected_hosts_and_origins_are_answered(server, headers, status):
    assert server.http.post("/models/names", json={"inputs": "a"}, headers=headers).status_code == status


def test_a_host_and_an_origin_can_be_allowed(serving):
    site = {"Host": "models.example", "Origin": "https://site.example"}
    with serving(allowed_hosts=["Models.example"], allowed_origins=[site["Origin"]], api_key="key") as server:
        asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
        for answer in (
            server.http.options("/translate", headers=site | asking),
            server.http.get("/languages", headers=site | {"Authorization": "Bearer key"}),
        ):
            assert (answer.status_code, answer.headers["access-control-allow-origin"]) == (200, site["Origin"])


@pytest.mark.parametrize(
    "given",
    [
        {"allowed_hosts": ["models.example:8000"]},
        {"allowed_hosts": ["http://models.example"]},
        {"allowed_origins": ["site.example"]},
        {"allowed_origins": ["https://site.example/page"]},
    ],
)
def test_an_allowance_that_could_never_match_is_refused(given):
    Settings(
        allowed_hosts=["*", "fd00::1", "my_models"], allowed_origins=["*", "http://[::1]:3000", "moz-extension://a"]
    )
    with pytest.raises(HeedfulError, match="such as"):
        Settings(**given)


def test_listening_beyond_loopback_needs_a_key():
    with pytest.raises(HeedfulError, match="needs an API key"):
        Settings(host="0.0.0.0", api_key="")


def test_each_client_gives_the_key_in_its_own_way(serving):
    with serving(api_key="s3cret") as server:
        assert openai.OpenAI(base_url=f"{server.url}/v1", api_key="s3cret").models.list().data
        with pytest.raises(openai.AuthenticationError):
            openai.OpenAI(base_url=f"{server.url}/v1", api_key="wrong").models.list()
        translator = LibreTranslateAPI(server.url, "s3cret")
        assert translator.translate("Go", "en", "hi") and translator.languages()
        assert server.http.get("/metrics", auth=("anyone", "s3cret")).status_code == 200
        assert server.http.get("/health").json() == {"status": "ok"}
        for path in ("/", "/explore", "/metrics", "/docs", "/openapi.json", "/languages"):
            assert server.http.get(path).status_code == 401
        assert server.http.post("/translate?q=Go&target=hi&api_key=s3cret").status_code == 200
        for key, status in (("s3cret", 200), ("é", 401), (7, 401), (None, 401)):
            assert server.http.post("/translate", json={"q": "", "target": "hi", "api_key": key}).status_code == status


def test_a_body_is_limited_however_it_is_sent(server):
    body = b'{"inputs": "a"}'.ljust(LARGEST_BODY)
    assert server.http.post("/models/names", content=body).status_code == 200
    assert server.http.post("/models/names", content=body + b" ").status_code == 413
    assert server.http.post("/models/names", content=iter([body] * 3)).status_code == 413


def test_headers_that_never_end_are_cut_off(server):
    with socket.create_connection((server.http.base_url.host, server.http.base_url.port)) as connection:
        connection.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\nCookie: ".ljust(LARGEST_BODY + 1, b"a"))
        assert connection.makefile("rb").read().endswith(b"The headers are too large.")


def test_a_body_that_stops_coming_is_a_408(server, monkeypatch):
    monkeypatch.setattr("heedful.server.guard.BODY_SECONDS", 0.05)
    with socket.create_connection((server.http.base_url.host, server.http.base_url.port)) as connection:
        connection.sendall(b"POST /translate HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{")
        assert connection.makefile("rb").read().startswith(b"HTTP/1.1 408")  # and the server has hung up


@pytest.mark.parametrize("path", ["/v1/completions", "/translate", "/models/names"])
@pytest.mark.parametrize("body", [b"", b"[" * 9999, b"\xff", b'{"inputs": "\\ud800"}', b'{"temperature": NaN}', b"7"])
def test_a_malformed_body_is_a_400_with_a_message(server, path, body):
    answer = server.http.post(path, content=body)
    assert answer.status_code == 400 and answer.json()["error"]


def test_a_browser_finds_the_explorer(server):
    page = server.http.get("/", follow_redirects=True)
    assert (page.status_code, page.url.path) == (200, "/explore") and "team/topics" in page.text


def test_a_port_in_use_is_a_plain_error(server, models):
    with pytest.raises(HeedfulError, match="already in use"):
        Server(models, Settings(port=server.http.base_url.port))


def test_the_command_serves_by_name_and_drains_on_sigterm(models, tmp_path):
    models["writer"].save(tmp_path / "poet")
    command = ["serve", str(tmp_path / "poet"), f"other={tmp_path / 'poet'}", "--port", "0", "--threads", "1"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-m", "heedful", *command], **pipes) as process:
        try:
            client = httpx.Client(base_url=process.stdout.readline().split()[2], trust_env=False, timeout=120)
            assert [model["id"] for model in client.get("/v1/models").json()["data"]] == ["poet", "other"]
            asked = {"model": "poet", "prompt": "private words", "max_tokens": 200, "n": 64, "stream": True}
            with client.stream("POST", "/v1/completions", json=asked) as answer:
                process.send_signal(signal.SIGTERM)
                assert answer.read().endswith(b"data: [DONE]\n\n")
            assert "private" not in "".join(process.communicate(timeout=120)) and process.returncode == 0
        finally:
            process.kill()
