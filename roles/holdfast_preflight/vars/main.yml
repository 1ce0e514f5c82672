---
holdfast_preflight_checks: [doctor, certificates, etcd, versions, drain]
# The upgrade leaves out what does not apply to a host.
holdfast_preflight_skipped: >-
  {{ (holdfast_preflight_skip.replace(',', ' ').split() if holdfast_preflight_skip is string else holdfast_preflight_skip)
  + holdfast_preflight_needless | default([]) }}
holdfast_preflight_master: "{{ holdfast_master | default((groups['masters'] | default([]) + [inventory_hostname]) | first) }}"
holdfast_preflight_is_known: "{{ holdfast_preflight_host.components is defined }}"
holdfast_preflight_is_node: "{{ holdfast_preflight_host.kubelet.version | default('', true) | length > 0 }}"
holdfast_preflight_kubeconfig: >-
  {{ hostvars[holdfast_preflight_master].holdfast_preflight_host.paths.kubeconfig | default(holdfast_kubeconfig) | default('') }}
holdfast_preflight_tries_drain: >-
  {{ holdfast_preflight_is_node | bool and 'drain' not in holdfast_preflight_skipped and holdfast_preflight_versions.unreachable is not defined }}
holdfast_preflight_expired:
  code: certificate_expired
  summary: "These have ended, or soon will: {{ holdfast_preflight_certificates.expiring | default([]) | join(', ') }}."
  remedy: Run renew_certificates.yml.
