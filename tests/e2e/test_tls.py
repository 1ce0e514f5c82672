"""Certificates and keys that are wrong, old-fashioned or refused: each works, or says why not."""

import pytest

from fake_api import HEALTHY, fake_api
from lab import Authority, Credential, pki

ADDRESS = "subjectAltName=IP:127.0.0.1"


@pytest.fixture
def ca(tmp_path):
    return Authority.create(tmp_path)


@pytest.fixture
def openssl(holdfast, tmp_path):
    """Makes a certificate, self-signed unless an issuer is given."""

    def make(name, *flags, key="rsa:2048", issuer=None):
        made = Credential(tmp_path / f"{name}.crt", tmp_path / f"{name}.key")
        signing = ["-CA", issuer.cert, "-CAkey", issuer.key, "-addext", "basicConstraints=CA:FALSE"] if issuer else []
        files = ["-keyout", made.key, "-out", made.cert]
        holdfast.run(
            "openssl", "req", "-x509", "-nodes", "-newkey", key, "-subj", f"/CN={name}", *files, *signing, *flags
        )
        return made

    return make


@pytest.fixture
def wait(holdfast, tmp_path, ca):
    def run(serving, user=None, timeout=2, **options):
        with fake_api(HEALTHY, serving) as server:
            url = f"https://127.0.0.1:{server.server_port}"
            (tmp_path / "kubeconfig").write_text(pki.kubeconfig(url, ca, user or ca.issue("admin")))
            kubeconfig = tmp_path / "kubeconfig"
            return holdfast.module("wait_for_api", kubeconfig=kubeconfig, stable_for=0, timeout=timeout, **options)

    return run


def assert_refused(result, *words, cause="tls"):
    assert result.get("cause") == cause, result
    assert all(part in result["msg"] for part in words), result["msg"]


def test_a_wrong_name_lists_the_names_and_the_dates(wait, ca):
    result = wait(ca.issue("api", sans=["other.example", "::1"]))
    assert_refused(result, "not valid for 127.0.0.1", "'CN=api' for other.example, ::1", "valid from 2", "clock says 2")


def test_with_host_the_certificate_may_hold_either_name(wait, ca):
    for name in ("127.0.0.1", "localhost"):
        assert not wait(ca.issue("api", sans=[name]), host="localhost", timeout=60)["failed"]
    assert_refused(wait(ca.issue("api", sans=["other"]), host="localhost"), "not valid for 127.0.0.1, localhost")


def test_another_clusters_certificate_names_both_authorities(wait, tmp_path):
    other = Authority.create(tmp_path, "other-ca")
    serving = other.issue("api", sans=["127.0.0.1"])
    assert_refused(wait(serving), "not signed by an authority in certificate-authority-data of", "'CN=other-ca'")
    assert not wait(serving, ca_cert=other.cert, timeout=60)["failed"]
    assert not wait(serving, validate_certs=False, timeout=60)["failed"]
    namesake = Authority.create(tmp_path / "rebuilt").issue("api", sans=["127.0.0.1"])
    assert_refused(wait(namesake), "was signed with another key")


def test_an_expired_authority_is_named(wait, ca, openssl):
    expired = ca.issue("old-ca", expired=True)
    serving = openssl("api", "-addext", ADDRESS, issuer=expired)
    words = ("its authority's certificate expired at", "CN=old-ca")
    assert_refused(wait(serving, ca_cert=expired.cert), *words, cause="certificate_expired")


def test_a_self_signed_server_is_trusted_only_as_itself(wait, openssl):
    serving = openssl("self", "-addext", ADDRESS)
    assert not wait(serving, ca_cert=serving.cert, timeout=60)["failed"]
    assert_refused(wait(serving), "is an authority's own")
    elsewhere = openssl("elsewhere", "-addext", "subjectAltName=DNS:elsewhere")
    assert_refused(wait(elsewhere, ca_cert=elsewhere.cert), "not valid for 127.0.0.1")


def test_server_certificates_that_rustls_refuses_say_why(wait, ca, openssl):
    assert_refused(wait(openssl("bare", issuer=ca)), "no subject alternative names")
    weak = openssl("weak", "-addext", ADDRESS, key="rsa:1024", issuer=ca)
    assert_refused(wait(weak), "its key is RSA-1024", "rustls takes")
    assert not wait(weak, validate_certs=False, timeout=60)["failed"]
    rsa_ca = openssl("rsa-ca")
    assert_refused(wait(openssl("sha1", "-sha1", "-addext", ADDRESS, issuer=rsa_ca), ca_cert=rsa_ca.cert), "SHA-1")


def test_client_keys_that_cannot_be_used_fail_at_once(wait, ca, openssl, holdfast, tmp_path):
    good = ca.issue("admin")
    locked = Credential(good.cert, tmp_path / "locked.key")
    holdfast.run("openssl", "pkcs8", "-topk8", "-passout", "pass:secret", "-in", good.key, "-out", locked.key)
    for user, words in [
        (openssl("weak", key="rsa:1024"), "rustls refuses (its certificate's is RSA-1024)"),
        (openssl("big", "-pkeyopt", "ec_paramgen_curve:P-521", key="ec"), "its certificate's is ECDSA P-521"),
        (Credential(good.cert, ca.key), "does not belong to the certificate 'CN=admin'"),
        (Credential(good.cert, good.cert), "holds no private key"),
        (Credential(good.key, good.key), "the client certificate holds no certificate"),
        (locked, "passphrase"),
    ]:
        assert_refused(wait(None, user, timeout=600), "user 'user'", words, cause="kubeconfig")


def test_a_plain_http_port_is_told_from_a_bad_certificate(holdfast):
    """Like a Go server, it answers a TLS greeting with a 400."""
    with fake_api(HEALTHY, None) as server:
        server.finish_request = lambda request, _: (request.recv(4096), request.sendall(b"HTTP/1.1 400 Bad\r\n\r\n"))
        result = holdfast.module("wait_for_api", host="127.0.0.1", port=server.server_port, timeout=2)
    assert_refused(result, "does not speak TLS")
