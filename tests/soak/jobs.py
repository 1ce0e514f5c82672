"""The jobs of the campaign."""

import hashlib
import time
from datetime import UTC, datetime, timedelta
from functools import partial

import yaml
from cryptography import x509
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from lab import Lab, LabError, csrs, members, wait_until
from lab.pods import WebPod
from lab.workloads import Workloads, is_ready
from soak import observer
from soak.inputs import Input
from soak.job import RESCAN, Job
from soak.plan import Plan


def prepare(lab: Lab, plan: Plan) -> Job:
    if plan.cycles:
        job = _cycle(lab, plan)
    elif plan.manifest:
        job = _generated(lab, plan.manifest)
    elif plan.job == "wait":
        job = Job("wait_for_api", {"stable_for": 2}, "the API is usable", partial(observer.api_usable, lab))
    elif plan.job == "wait_etcd":
        job = Job("wait_for_etcd", {}, "etcd is in order", partial(observer.etcd_takes_writes, lab))
    elif plan.job == "snapshot":
        job = _snapshot(lab)
    elif plan.job == "renew":
        job = _renew(lab)
    elif plan.job == "drain":
        job = _drain(lab, plan.state)
    else:
        job = _approve(lab, rejoin=plan.job == "rejoin")
    if plan.fills_etcd:
        members.raise_nospace(lab)
        job.clean_up = lambda: wait_until(lambda: [lab.etcdctl("alarm", "disarm")], "the alarm to be disarmed")
    job.must_succeed &= not plan.state.endswith("?")
    for name in lab.layout.files.values():
        job.manifests.setdefault(name, set()).add(lab.manifest(name).read_bytes())
    return job


def _generated(lab: Lab, manifest: Input) -> Job:
    web = WebPod(lab)
    old, new = manifest.texts(web)
    web.deploy(old)
    files = {web.file.name: {old.encode(), new.encode()}}
    if manifest.state == "shadowed?":
        lab.write_manifest("web.yaml.bak", old)
        files["web.yaml.bak"] = {old.encode()}
    elif manifest.state == "parked":
        web.parked.parent.mkdir(exist_ok=True)
        web.file.rename(web.parked)
        wait_until(lambda: not web.ids(), "the pod to stop")
    image = manifest.pod(web)["spec"]["containers"][0]["image"]

    def lasts() -> str | None:
        if web.file.read_bytes() != new.encode() or web.answer() != image.rpartition(":")[2]:
            return "what runs is not from the new manifest"
        return observer.kubelet_objects(lab, web, RESCAN)

    def harm() -> str | None:
        # A pod that was not running has no working state to go back to.
        if manifest.state == "parked":
            return None
        if web.file.read_bytes() != old.encode():
            return "the old manifest is not back"
        # With two files for it, the kubelet replaces the pod of its own accord.
        if manifest.state == "shadowed?":
            return None
        return observer.kubelet_objects(lab, web, RESCAN)

    def clean_up() -> None:
        for file in (web.parked, *map(lab.manifest, files)):
            file.unlink(missing_ok=True)
        wait_until(lambda: not web.ids(), "the pod to stop")

    options = {"name": web.file.name, "state": "started", "content": new, "pull_timeout": 1}
    job = Job("static_pod_cycle", options, "the pod runs", partial(observer.processes_of, lab, "httpd"))
    job.must_succeed, job.manifests, job.lasts, job.harm, job.clean_up = manifest.is_sound, files, lasts, harm, clean_up
    return job


def _snapshot(lab: Lab) -> Job:
    dest = lab.dir / f"snapshot-{time.monotonic_ns()}.db"

    def is_whole() -> bool:
        data = dest.read_bytes() if dest.exists() else b""
        return hashlib.sha256(data[:-32]).digest() == data[-32:]

    def lasts() -> str | None:
        try:
            lab.etcdctl("snapshot", "status", dest)
        except LabError as error:
            return str(error)
        return None

    job = Job("etcd_snapshot", {"dest": dest}, "the snapshot is whole", is_whole, lasts=lasts)
    job.harm = lambda: "a part of a snapshot has its name" if dest.exists() and not is_whole() else None
    return job


def _renew(lab: Lab) -> Job:
    certificate, key = (lab.path(f"{lab.layout.api_kubelet_client}.{suffix}") for suffix in ("crt", "key"))
    public_key, began = load_pem_private_key(key.read_bytes(), None).public_key(), datetime.now(UTC)

    def is_renewed() -> bool:
        found = x509.load_pem_x509_certificate(certificate.read_bytes())
        found.verify_directly_issued_by(x509.load_pem_x509_certificate(lab.ca.cert.read_bytes()))
        return found.public_key() == public_key and found.not_valid_after_utc < began + timedelta(days=3)

    options = {"state": "renewed", "names": f"{lab.layout.api_kubelet_client}.crt", "within": 9999, "valid_for": 2}
    return Job("cluster_certificates", options, "the certificate is renewed for its key", is_renewed)


def _drain(lab: Lab, state: str) -> Job:
    work = Workloads(lab)
    work.create(
        "deployments", "web", 2, **({"tolerations": [{"operator": "Exists"}]} if state == "sticky pod?" else {})
    )
    if "budget" in state:
        work.budget("web", "web", maxUnavailable=1 if state == "tight budget?" else 2)
    if state in ("bare pod?", "finalizer?"):
        work.pod("bare", {"finalizers": ["example.com/hold"] if state == "finalizer?" else []}, nodeName=lab.node)
    work.wait_ready("web", 2)

    def is_drained() -> bool | None:
        try:
            return not work.pods(node=lab.node) and work.cordoned() == [lab.node]
        except (LabError, OSError):
            return None

    def lasts() -> str | None:
        time.sleep(RESCAN)
        [is_empty] = wait_until(lambda: {is_drained()} - {None}, "the API")
        return None if is_empty else "a pod is back"

    def harm() -> str | None:
        least = {"tight budget?": 1, "bare pod?": 3}.get(state, 0)
        try:
            wait_until(lambda: sum(map(is_ready, work.pods())) >= least, "the pods that had to stay")
        except LabError as error:
            return str(error)
        return None

    # The observer cannot see past an API that a fault has just struck.
    options = {"name": lab.node, "force": state == "finalizer?"}
    job = Job("node_drain", options, "the node is drained", is_drained, lambda seen: seen is not False)
    job.lasts, job.harm, job.clean_up = lasts, harm, work.remove
    return job


def _approve(lab: Lab, *, rejoin: bool) -> Job:
    client, serving = csrs.Draft.client(lab.node), csrs.Draft.serving(lab.node, lab.ip)
    improper = [
        csrs.Draft.client("not-named"),
        client.but(organizations=["system:masters"]),
        client.but(user="somebody", groups=[]),
        client.but(is_ca=True),
        serving.but(sans=[lab.node, "kubernetes.default"]),
        serving.but(sans=[lab.node, "bank.example"]),
        serving.but(user=client.user, groups=client.groups),
    ]
    csrs.let_anybody_file(lab)
    planted = [csrs.file(lab, draft) for draft in improper]
    if rejoin:
        lab.systemctl("stop", lab.layout.kubelet_unit)
        lab.wipe_certificates()
        lab.start_kubelet()
    else:
        csrs.file(lab, client)
        csrs.file(lab, serving)
    question = partial(observer.kubelet_reachable, lab)
    return Job("oc_csr_approve", {"nodename": lab.node}, "the kubelet answers", question, planted=planted)


def _cycle(lab: Lab, plan: Plan) -> Job:
    component = plan.component
    old = set(lab.pids(component))
    job = Job(
        "static_pod_cycle",
        {"name": lab.layout.files[component], "stable_for": 1, "pull_timeout": 1},
        f"a new {component} serves",
        partial(observer.serving, lab, component),
        lambda seen: bool(seen) and not old & {pid for pid, _ in seen},
    )
    if plan.job == "stop":
        job.options["state"] = "stopped"
        job.claim, job.holds = f"no {component} runs", lambda seen: not seen
        job.question = partial(observer.processes, lab, component)
    elif plan.job != "restart":
        manifest = lab.read_manifest(component)
        [container] = manifest["spec"]["containers"]
        if plan.job == "upgrade":
            container["image"] = lab.next_image(component)
            tags = [container["image"].rpartition(":")[2]]
            job.claim, job.holds = f"the new image of {component} serves", lambda seen: [t for _, t in seen] == tags
        else:
            container["command"], container["args"] = [lab.site.command(component)[0]], ["--no-such-flag"]
            job.claim, job.holds = f"a {component} with a bad flag serves", lambda _: False
            job.must_succeed = False
        content = yaml.safe_dump(manifest)
        job.options |= {"state": "started", "content": content}
        job.manifests[lab.layout.files[component]] = {content.encode()}
    return job
