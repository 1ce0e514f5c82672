"""What each job asks of a module, and what the module's success then claims."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import yaml

from lab import COMPONENTS, NEXT_IMAGE, Lab, csrs
from soak import observer
from soak.plan import Plan


@dataclass
class Job:
    """Success claims `claim`, which `holds` tells from the answer to `question`."""

    module: str
    options: dict[str, Any]
    claim: str
    question: Callable[[], Any]
    holds: Callable[[Any], bool] = bool
    manifests: dict[str, set[bytes]] = field(default_factory=dict)
    planted: list[str] = field(default_factory=list)


def prepare(lab: Lab, plan: Plan) -> Job:
    if plan.cycles:
        job = _cycle(lab, plan)
    elif plan.job == "wait":
        job = Job("wait_for_api", {"stable_for": 2}, "the API is usable", partial(observer.api_usable, lab))
    else:
        job = _approve(lab, rejoin=plan.job == "rejoin")
    for component in COMPONENTS:
        job.manifests.setdefault(lab.layout.files[component], set()).add(lab.manifest(component).read_bytes())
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
            container["image"] = NEXT_IMAGE
            job.claim, job.holds = f"the new image of {component} serves", lambda seen: [t for _, t in seen] == ["2"]
        else:
            container["command"], container["args"] = [lab.site.command(component)[0]], ["--no-such-flag"]
            job.claim, job.holds = f"a {component} with a bad flag serves", lambda _: False
        content = yaml.safe_dump(manifest)
        job.options |= {"state": "started", "content": content}
        job.manifests[lab.layout.files[component]] = {content.encode()}
    return job
