"""wait_for_api against what cannot be installed: OpenShift 3's endpoints, and servers that misbehave."""

import itertools
import socket
import time

import pytest

from fake_api import API_SERVICES, HEALTHY, STORAGE_PATH, fake_api
from lab import Authority, pki

OPENSHIFT_GROUPS = ["apps", "authorization", "image", "network", "oauth", "project", "quota", "route", "security"]
OPENSHIFT_GROUPS += ["template", "user"]
# OpenShift 3.11 has no /readyz, and its /healthz/ready fails with an empty body.
OPENSHIFT = {"/healthz": (200, "ok"), "/healthz/ready": (200, "ok"), STORAGE_PATH: HEALTHY[STORAGE_PATH]}


@pytest.fixture
def wait(holdfast, tmp_path):
    """Runs the module against a server with these routes."""
    ca = Authority.create(tmp_path)

    def run(routes, timeout=2, **options):
        with fake_api(routes, ca.issue("api", sans=["127.0.0.1"])) as server:
            (tmp_path / "kubeconfig").write_text(pki.kubeconfig(server.url, ca, ca.issue("admin")))
            options = {"kubeconfig": tmp_path / "kubeconfig", "stable_for": 0, "timeout": timeout, **options}
            return holdfast.start_module("wait_for_api", **options).result(timeout=timeout + 60)

    return run


def in_turn(*answers):
    """Gives each answer once, and the last from then on."""
    turns = itertools.chain(answers, itertools.repeat(answers[-1]))
    return lambda _: next(turns)


def discovery(groups):
    names = [f"{group}.openshift.io" for group in groups]
    versions = [{"name": name, "versions": [{"groupVersion": f"{name}/v1", "version": "v1"}]} for name in names]
    services = {"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIServiceList", "items": []}
    return {
        "/apis": (200, {"groups": versions}),
        API_SERVICES: (200, services),
        **{f"/apis/{name}/v1": (200, {"kind": "APIResourceList"}) for name in names},
    }


def test_openshift_3_must_pass_both_of_its_endpoints(wait):
    result = wait({**OPENSHIFT, "/healthz/ready": in_turn((503, ""), (200, "ok"))}, timeout=60)
    assert result["checks"] == ["connection", "/healthz", "/healthz/ready", "storage"]
    assert "/healthz/ready answered 503" in result["timeline"][0]["event"]
    assert wait({**OPENSHIFT, "/healthz/ready": (404, "")}, timeout=60)["checks"] == [
        "connection",
        "/healthz",
        "storage",
    ]


def test_the_withheld_reason_is_fetched(wait):
    hook = "poststarthook/authorization.openshift.io-bootstrapclusterroles"
    listing = f"[+]ping ok\n[+]etcd ok\n[-]{hook} failed: reason withheld\nhealthz check failed\n"
    result = wait(
        {**OPENSHIFT, "/healthz": (500, listing), f"/healthz/{hook}": (500, "internal server error: not finished\n")}
    )
    assert (result["cause"], f"{hook} (not finished)" in result["msg"]) == ("unhealthy", True)


def test_openshifts_groups_are_awaited_and_build_is_optional(wait):
    assert wait({**OPENSHIFT, **discovery(OPENSHIFT_GROUPS)}, apis="openshift", timeout=60)["checks"][-1] == "11 APIs"
    unlisted = {**OPENSHIFT, **discovery(OPENSHIFT_GROUPS), API_SERVICES: (403, "no")}
    assert not wait(unlisted, apis="openshift", timeout=60)["failed"]
    assert wait(unlisted, optional_apis="all")["cause"] == "forbidden"
    late = wait({**OPENSHIFT, **discovery(OPENSHIFT_GROUPS[1:])}, apis="openshift")
    assert (late["cause"], "does not serve apps.openshift.io/v1." in late["msg"]) == ("api_missing", True)
    routes = {**OPENSHIFT, **discovery(OPENSHIFT_GROUPS), "/apis/user.openshift.io/v1": (503, "service unavailable")}
    assert wait(routes, apis="openshift")["cause"] == "api_unavailable"


def test_a_starting_server_that_forbids_readyz_is_not_taken_for_an_old_one(wait):
    readyz = in_turn((403, "forbidden"), (500, "[-]informer-sync failed: reason withheld"))
    assert wait({**OPENSHIFT, "/readyz": readyz})["cause"] == "unhealthy"


def test_failed_replies_while_a_server_starts_are_ridden_out(wait):
    storage = in_turn((401, ""), (403, ""), (403, ""), (429, ""), (500, "x"), (200, "{"), HEALTHY[STORAGE_PATH])
    assert not wait({**HEALTHY, STORAGE_PATH: storage}, timeout=60)["failed"]


def test_a_timed_out_read_is_a_storage_failure(wait):
    status = {"kind": "Status", "message": "etcdserver: request timed out", "code": 500}
    result = wait({**HEALTHY, STORAGE_PATH: (500, status)})
    assert (result["cause"], "etcdserver: request timed out" in result["msg"]) == ("storage", True)


def test_a_web_page_is_not_a_healthy_api(wait):
    page = (200, "<html>\x1b[2J\nWelcome</html>")
    for routes in ({**HEALTHY, "/readyz": page}, {**HEALTHY, STORAGE_PATH: page}):
        assert r"not as an API server does: <html>\u{1b}[2J Welcome" in wait(routes)["msg"]
    assert wait({"/readyz": (200, "ok")})["failed"], "a 404 that is not etcd's proves nothing"


def streaming(start, chunk, pause):
    def route(handler):
        handler.wfile.write(start)
        for _ in range(100_000):
            handler.wfile.write(chunk)
            time.sleep(pause)

    return route


@pytest.mark.parametrize(
    ("route", "words"),
    [
        pytest.param(streaming(b"", b"", 0.01), "got no complete reply", id="silent"),
        pytest.param(streaming(b"HTTP/1.1 200 OK\r\nX: ", b"x", 0.05), "got no complete reply", id="dripping head"),
        pytest.param(streaming(b"HTTP/1.1 200 OK\r\n\r\n", b"o", 0.05), "got no complete reply", id="dripping body"),
        pytest.param(streaming(b"HTTP/1.1 200 OK\r\nX: ", b"x" * 65536, 0), "too large", id="endless head"),
        pytest.param(streaming(b"HTTP/1.1 200 OK\r\n\r\n", b"o" * 65536, 0), "limit of 256 KiB", id="endless body"),
    ],
)
def test_a_server_cannot_hold_the_run_or_fill_its_memory(wait, route, words):
    result = wait({"/readyz": route}, timeout=3)
    assert result["cause"] in ("unhealthy", "unreachable")
    assert words in result["msg"]


def test_endless_metrics_are_cut_off(wait):
    metrics = streaming(b"HTTP/1.1 200 OK\r\n\r\n", b"o" * 65536, 0)
    assert "limit of 6 MiB" in wait({**HEALTHY, "/metrics": metrics}, since=1, timeout=6)["msg"]


def test_a_frozen_server_whose_queue_has_filled_is_not_stopped(holdfast):
    with socket.create_server(("127.0.0.1", 0), backlog=1) as frozen:
        options = {"host": f"127.0.0.1:{frozen.getsockname()[1]}", "state": "stopped", "connect_timeout": 0.3}
        assert "it is frozen" in holdfast.module("wait_for_api", timeout=5, stable_for=0, **options)["msg"]
        blind = holdfast.module("wait_for_api", timeout=60, stable_for=0, **options)
    assert (blind["checks"], "a frozen server looks the same" in blind["warnings"][0]) == (["silent"], True)


def test_a_port_that_accepts_and_says_nothing(holdfast):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        result = holdfast.module("wait_for_api", host="127.0.0.1", port=silent.getsockname()[1], timeout=1)
    assert (result["cause"], "TLS handshake got no answer" in result["msg"]) == ("unreachable", True)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"state": "stopped", "nodes": "a"}, "mutually exclusive: state=stopped|nodes"),
        ({"state": "up"}, "value of state must be one of: started, stopped, got: up"),
        ({"nodes": ["a", None]}, "item 2 is null"),
        ({"nodes": "../../secrets"}, "each item of nodes must be a node's name"),
        ({"pods": "a/b/c"}, "each item of pods must be"),
        ({"apis": "apps/v1?x"}, "each item of apis must be"),
        ({"since": "1700000000000"}, "value of since must be epoch seconds"),
        ({"host": "localhost:1", "port": 2}, "give only one of them"),
        ({"host": "ftp://localhost"}, "has the scheme ftp"),
        ({"delay": 9, "timeout": 5}, "delay must be less than timeout"),
        ({"host": "localhost", "ca_cert": "/dev/null"}, "ca_cert /dev/null holds no certificate"),
    ],
)
def test_bad_options_fail_at_once(holdfast, options, words):
    result = holdfast.module("wait_for_api", **options)
    assert (result["cause"], words in result["msg"], result["timeline"]) == ("invalid_options", True, []), result
