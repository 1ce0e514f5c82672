"""Starts a lab, or as much of one as this machine allows, and runs demo.yml on it."""

import sys
from pathlib import Path

from lab import Cluster, Lab, LabError, Plane, csrs, install
from lab.master import obstacle

KIND = "kubeadm"
VERSION = install.KUBERNETES[KIND]


def play(cluster: Cluster, *, has_kubelet: bool) -> int:
    print(f"Running {Path(__file__).with_name('demo.yml').relative_to(install.CHECKOUT)}:\n", flush=True)
    status = cluster.popen(
        "ansible-playbook",
        f"--inventory={cluster.inventory()}",
        f"--extra-vars=kubeconfig={cluster.kubeconfig} has_kubelet={has_kubelet}",
        Path(__file__).with_name("demo.yml"),
        env={**cluster.ansible_env(), "ANSIBLE_STDOUT_CALLBACK": "brief"},
        stdout=None,
        stderr=None,
    ).wait()
    if status:
        print(cluster.logs(), file=sys.stderr)
    return status


def main() -> int:
    reason = obstacle(KIND)
    if reason is None:
        print(f"Starting Kubernetes {VERSION} on containerd, in private namespaces.", flush=True)
        with Lab.up(KIND, join=False) as lab:
            print(f"The kubelet of {lab.node} has asked for a certificate, and waits.")
            return play(lab, has_kubelet=True)
    print(f"No kubelet can run here: {reason}. So there is no static pod to restart.")
    print(f"Starting etcd, and the API server and signer of Kubernetes {VERSION}, as plain processes.", flush=True)
    with Plane.up(KIND) as plane:
        honest = csrs.Draft.client(plane.node)
        csrs.file(plane, honest, "honest")
        csrs.file(plane, honest.but(organizations=["system:masters"]), "greedy")
        print(f"Filed two requests in the name of {plane.node}: a kubelet's, and one for an admin's rights.")
        return play(plane, has_kubelet=False)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (LabError, install.InstallError) as error:
        sys.exit("\n".join([*getattr(error, "__notes__", []), f"demo: {error}"]))
    except KeyboardInterrupt:
        sys.exit(130)
