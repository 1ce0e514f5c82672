---
# A kubelet that waits for its certificate never tells systemd that it is ready, so a blocking
# start would hang before anybody could approve the request.
- name: Start the kubelet without blocking
  ansible.builtin.raw: >-
    echo "holdfast:$(date +%s)" && systemctl daemon-reload &&
    systemctl start --no-block -- {{ holdfast_host.kubelet.unit | quote }}
  register: holdfast_kubelet_start
  changed_when: true

- name: Note when it was started, by the host's own clock
  ansible.builtin.set_fact:
    holdfast_kubelet_started: "{{ holdfast_kubelet_start.stdout | regex_findall('holdfast:([0-9]+)') | first }}"
  when: holdfast_kubelet_start is not skipped
