"""cluster_certificates and `holdfast certs` on one host."""

import json
import os
import shutil
import subprocess
import time
from datetime import UTC, datetime, timedelta

import pytest
import yaml
from cryptography import x509

from doctoring import first, follow, wait_well
from lab import CHECKOUT, Authority, Lab, aging
from lab.pods import failed, succeeded, warned
from plays import container_ids

pytestmark = [pytest.mark.kinds("kubeadm"), pytest.mark.minutes(2.5)]

BACKUPS = "/var/lib/holdfast/certificates"
WEEK = timedelta(days=7)


def renew(lab: Lab, **options):
    return lab.module("cluster_certificates", **{"state": "renewed", **options})


def contents(lab: Lab):
    return {path: path.read_bytes() for path in aging.files(lab)}


def leaf(lab: Lab, name: str) -> x509.Certificate:
    return aging.certificates(lab.path(name).read_text())[0]


def openssl(lab: Lab, command: str) -> str:
    return lab.run("sh", "-ec", f"cd /etc/kubernetes/pki; {command}").stdout


@pytest.fixture
def host(bare_lab: Lab):
    """A master's files, and nothing that runs from them."""
    bare_lab.systemctl("stop", "kubelet")
    for component in bare_lab.layout.files:
        bare_lab.write_manifest(component, bare_lab.site.manifest(component))
    return bare_lab


def test_a_renewal_changes_nothing_but_dates_whatever_the_keys_and_files_are(host):
    layout, server = host.layout, f"{host.layout.api_server}.crt"
    extensions = "subjectAltName=DNS:a.example,IP:::1,URI:spiffe://x/y\\n1.2.3.4=critical,DER:0500\\nauthorityKeyIdentifier=keyid,issuer:always"
    for make_key in (
        "genrsa -traditional 2048",
        "genpkey -algorithm RSA",
        "ecparam -genkey -name secp384r1",
        "genpkey -algorithm ed25519",
    ):
        openssl(
            host,
            f"openssl {make_key} >front-ca.key;"
            "openssl req -x509 -key front-ca.key -subj /CN=front -days 20 -out front-ca.crt;"
            "openssl req -newkey rsa:2048 -nodes -keyout front.key -multivalue-rdn -subj /O=zzz+O=a/O=b/CN=x -out r;"
            f"printf '{extensions}' >e;"
            "openssl x509 -req -in r -CA front-ca.crt -CAkey front-ca.key -days 5 -extfile e -out c;"
            "mkdir -p store; { echo '# ours'; cat front.key c front-ca.crt; } | sed 's/$/\\r/' >store/both.pem;"
            "chown 7:8 store/both.pem; chmod 640 store/both.pem; ln -sf store/both.pem front.pem;"
            "cat ca.crt front-ca.crt >bundle.crt",
        )
        pem = "/etc/kubernetes/pki/front.pem"
        manifest = host.site.manifest("api")
        manifest["spec"]["containers"][0]["command"] += [
            f"--proxy-client-cert-file={pem}",
            f"--proxy-client-key-file={pem}",
            "--requestheader-client-ca-file=/etc/kubernetes/pki/bundle.crt",
            "--oidc-ca-file=/etc/kubernetes/pki/front-ca.crt",
        ]
        host.write_manifest("api", manifest)
        old_text, (old, old_authority) = host.path(pem).read_bytes(), aging.certificates(host.path(pem).read_text())

        cut_short = succeeded(renew(host, valid_for=90))
        assert cut_short["renewed"] == ["front"] and warned(cut_short, "only as long as its authority")
        assert leaf(host, pem).not_valid_after_utc == old_authority.not_valid_after_utc
        succeeded(renew(host, valid_for=90), changed=False)
        assert host.path(f"{cut_short['backup']}/files/etc/kubernetes/pki/store/both.pem").read_bytes() == old_text

        succeeded(renew(host, valid_for=90, authorities=True))
        new, authority = aging.certificates(host.path(pem).read_text())
        for before, after in ((old, new), (old_authority, authority)):
            assert after.subject.public_bytes() == before.subject.public_bytes()
            assert (list(after.extensions), after.public_key()) == (list(before.extensions), before.public_key())
            assert abs(after.not_valid_after_utc - datetime.now(UTC) - timedelta(days=90)) < timedelta(minutes=10)
        assert new.serial_number != old.serial_number and authority.serial_number == old_authority.serial_number
        assert authority.not_valid_before_utc == old_authority.not_valid_before_utc
        assert aging.certificates(host.path("/etc/kubernetes/pki/bundle.crt").read_text())[1] == authority
        openssl(host, "openssl verify -ignore_critical -CAfile bundle.crt front.pem c")
        text, status = host.path(pem).read_bytes(), host.path(pem).stat()
        assert text.split(b"BEGIN CERT")[0] == old_text.split(b"BEGIN CERT")[0] and text.count(b"\n") == text.count(
            b"\r\n"
        )
        assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (7, 8, 0o640)
        assert (host.path("/etc/kubernetes/pki") / "front.pem").is_symlink()

    # Kubeconfigs as people save them, and a personal copy. What merely lies about stays expired.
    admin = host.path(layout.admin_kubeconfig)
    stray = host.path("/etc/kubernetes/pki/former-admin.crt")
    shutil.copy(host.ca.issue("former", ["system:masters"], expired=True).cert, stray)
    config, left_to_end = yaml.safe_load(admin.read_text()), stray.read_bytes()
    (host.home / ".kube").mkdir(exist_ok=True)
    for text in (
        "\ufeff# mine\r\n" + yaml.safe_dump(config).replace("\n", "\r\n"),
        json.dumps(config),
        yaml.safe_dump(config, default_style='"', width=40),
    ):
        for file in (admin, host.home / ".kube/config"):
            file.write_bytes(text.encode())
        result = succeeded(renew(host, names=["admin.conf"], within=400))
        assert sorted(result["renewed"]) == [".kube/config", "admin.conf"]
        after = yaml.safe_load(admin.read_bytes())
        assert after["users"][0]["user"].pop("client-certificate-data") not in text
        assert after["users"][0]["user"]["client-key-data"] == config["users"][0]["user"]["client-key-data"]
        assert admin.read_bytes().startswith("\ufeff# mine\r\n".encode()) == text.startswith("\ufeff")
    succeeded(renew(host, within=400))
    assert stray.read_bytes() == left_to_end and leaf(host, server).not_valid_before_utc > datetime.now(
        UTC
    ) - timedelta(hours=1)


def test_what_is_refused_changes_nothing(host, tmp_path):
    layout = host.layout
    aging.age([host], -WEEK)
    ca_key, server = host.path(f"{layout.ca}.key"), layout.api_server
    namesake = Authority.create(tmp_path, "kubernetes").issue("kube-apiserver", expired=True)
    stranger = Authority.create(tmp_path, "stranger").issue("kube-apiserver", expired=True)
    original, keys = contents(host), aging.secrets(host)

    def install(credential):
        shutil.copy(credential.cert, host.path(f"{server}.crt"))
        shutil.copy(credential.key, host.path(f"{server}.key"))

    def refused(cause, *words, **options):
        before = contents(host)
        result = failed(renew(host, **options), cause, *words)
        assert contents(host) == before and not list(host.path(BACKUPS).glob("*"))
        assert not [key for key in keys if key in json.dumps(result)]
        for path, content in original.items():
            path.write_bytes(content)

    ca_key.unlink()
    refused("authority_key_missing", "lacks the key of the authority /etc/kubernetes/pki/ca.crt")
    host.path(f"{layout.etcd_ca}.key").unlink()
    refused("authority_key_missing", "etcd/ca.crt", "another master")
    for form in ("pkcs8 -topk8", "ec -aes128"):
        ca_key.write_text(openssl(host, f"openssl {form} -in ca.key -passout pass:secret"))
        refused("authority_key_missing", "ca.key is encrypted")
    shutil.copy(stranger.key, ca_key)
    refused("key_mismatch", "ca.key does not belong")
    shutil.copy(stranger.key, host.path(f"{server}.key"))
    refused("key_mismatch", "apiserver.key does not belong")
    install(namesake)
    refused("foreign_certificate", "apiserver.crt", "signature")
    install(stranger)
    refused("authority_key_missing", "CN=stranger", "skip")
    refused("clock_wrong", "from the controller's", controller_time=int(time.time()) - 400)
    aging.age([host], 20 * aging.YEAR, authorities=True)
    refused("clock_wrong", "before the start of")
    aging.age([host], -WEEK, authorities=True)
    refused("authority_expired", "holdfast_certificates_authorities")
    refused("invalid_options", "apiserver", names=["apisever"])
    for full in (os.path.dirname(layout.etcd_ca), BACKUPS):
        host.run(
            "sh",
            "-ec",
            f"mkdir -p {full}; cp -a {full} /run/kept;"
            f"mount -t tmpfs -o size=64k tmpfs {full}; cp -a /run/kept/. {full}",
        )
        host.run("sh", "-c", f"rm -r /run/kept; head -c 100000 /dev/zero >{full}/.filler", check=False)
        before = contents(host)
        failed(renew(host), "no_space", "Nothing was changed")
        assert contents(host) == before
        host.run("umount", full)
    assert host.cli("certs", "renew", "--within", "-1").returncode == 2

    trial = succeeded(host.module("cluster_certificates", state="renewed", check_mode=True, diff=True))
    assert (
        "apiserver.crt" in trial["diff"]["after"] and "BEGIN" not in str(trial["diff"]) and contents(host) == original
    )
    install(stranger)
    skipped = succeeded(renew(host, skip=["apiserver"], controller_time=0, check_clock=False))
    assert skipped["expiring"] == [] and leaf(host, f"{server}.crt").issuer.rfc4514_string() == "CN=stranger"


def test_a_killed_renewal_leaves_whole_files_and_the_docs_lead_back(host):
    aging.age([host], -WEEK, authorities=True)
    original, kills = contents(host), 0
    while True:
        process = host.popen(host.binary, "-v", "certs", "renew", "--authorities", "--no-restart")
        if not any(" wrote /etc" in line or " wrote /var/lib/kubelet" in line for line in process.stderr):
            break
        process.kill()
        process.communicate()
        kills += 1
        saved = {(copy.name, copy.read_bytes()) for copy in host.path(BACKUPS).glob("*/files/**/*") if copy.is_file()}
        for path, old in original.items():
            assert len(aging.certificates(path.read_text())) == len(aging.certificates(old.decode()))
            assert path.read_bytes() == old or (path.name, old) in saved
    process.communicate()
    assert process.returncode == 0 and kills > 0

    done = contents(host)
    [way_back] = [
        line.strip() for line in (CHECKOUT / "docs/recovery.md").read_text().splitlines() if "cp -p {}" in line
    ]
    for backup in sorted(host.path(BACKUPS).iterdir(), reverse=True):
        host.run("sh", "-ec", way_back.replace("STAMP", backup.name))
    assert {path: path.read_bytes() for path in original} == original

    # Whichever files were reached, the others follow them to the one extended authority.
    changed = [path for path in original if done[path] != original[path]]
    for reached in range(1, len(changed)):
        for number, path in enumerate(changed):
            path.write_bytes((done if number < reached else original)[path])
        assert succeeded(renew(host, authorities=True))["expiring"] == []
        found = {it for text in contents(host).values() for it in aging.certificates(text.decode())}
        assert len(list(filter(aging.is_authority, found))) == 2


@pytest.mark.kinds("kubeadm", "kubespray")
@pytest.mark.slow
def test_what_is_stale_is_found_afresh_and_the_doctors_command_ends_it(new_lab):
    lab = new_lab(join=True)
    assert lab.module("cluster_certificates")["stale"] == []
    lab.power_off()
    aging.age([lab], WEEK)
    lab.start_kubelet()
    lab.wait_api()
    heading, soonest, *_, last = lab.cli("certs", "list", check=True).stdout.split("\n\n")[0].splitlines()
    assert heading.split()[:3] == ["NAME", "ENDS", "LEFT"] and "6 days" in soonest and "files" in last
    warning = first(lab, "certificate_expiring", under="warnings")

    written = succeeded(renew(lab, authorities=True, within=3000))
    assert {"kubelet", "etcd", "api", "controllers"} <= set(written["stale"])
    failed(lab.module("cluster_certificates", state="verified", timeout=1), "still_serving_old", "holdfast certs renew")

    process = lab.popen(lab.binary, "certs", "renew")
    assert any("api" in line for line in process.stderr)
    process.kill()
    process.communicate()
    stale = lab.module("cluster_certificates")["stale"]
    assert "controllers" in stale and not {"kubelet", "etcd"} & set(stale)

    follow(lab, warning, "holdfast certs renew")
    assert "certificate_expiring" not in str(wait_well(lab)["warnings"])
    running = container_ids(lab)
    assert lab.cli("certs", "renew", check=True).stdout.startswith("ok:") and container_ids(lab) == running


def test_a_request_is_judged_before_it_is_filed(plane, tmp_path):
    def sign(subject, *more):
        command = [
            "openssl",
            "req",
            "-new",
            "-newkey",
            "rsa:2048",
            "-nodes",
            "-keyout",
            tmp_path / "key",
            "-subj",
            subject,
            *more,
        ]
        request = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        return plane.module(
            "oc_csr_approve", kubeconfig=plane.kubeconfig, node_list=["w1.example", "w1"], request=request
        )

    own = "/O=system:nodes/CN=system:node:w1"
    for claim in (
        ["/O=system:nodes/CN=system:node:master-1"],
        [f"/O=system:masters{own}"],
        [f"{own}/CN=admin"],
        [own, "-addext", "subjectAltName=DNS:kubernetes"],
        [own, "-addext", "basicConstraints=CA:true"],
    ):
        failed(sign(*claim), "csr_refused", "not filed")
    assert plane.csrs() == []

    [issued] = aging.certificates(succeeded(sign(own))["certificate"])
    assert issued.subject.rfc4514_string() == "CN=system:node:w1,O=system:nodes"
