---
argument_specs:
  main:
    short_description: Report whether the cluster is fit for maintenance
    description:
      - Checks each host with the doctor, its certificates, etcd, the version skew and a trial of its drain. It changes nothing.
      - The options of the role C(holdfast) apply too. With C(holdfast_upgrade_version), the skew is that of the upgrade.
    options:
      holdfast_preflight_skip:
        description: The checks to leave out, of doctor, certificates, etcd, versions and drain.
        type: raw
        default: []
      holdfast_preflight_timeout:
        description: Seconds to wait for etcd, and for the API.
        type: raw
        default: 20
