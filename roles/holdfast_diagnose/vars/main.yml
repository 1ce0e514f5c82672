---
holdfast_diagnose_root: "{{ role_path | realpath | dirname | dirname }}"
# Where a checkout, the tarball and the collection keep the executable, and then $PATH.
holdfast_diagnose_folders: >-
  {{ [holdfast_diagnose_root] | product(['dist', 'bin', '.', 'plugins/modules']) | map('join', '/') | list
  + lookup('env', 'PATH').split(':') | select | list }}
holdfast_diagnose_candidates: >-
  {{ [holdfast_diagnose_executable | expanduser | realpath] if holdfast_diagnose_executable
  else holdfast_diagnose_folders | product(['holdfast']) | map('join', '/') | list }}
holdfast_diagnose_program: "{{ (holdfast_diagnose_candidates | select('file') | list + ['']) | first }}"

holdfast_diagnose_flags:
  --manifest-dir: "{{ holdfast_manifest_dir | default('') }}"
  --runtime-endpoint: "{{ holdfast_runtime_endpoint | default('') }}"
  --kubeconfig: "{{ holdfast_kubeconfig | default('') }}"

holdfast_diagnose_folder: "{{ holdfast_diagnose_dest | expanduser | realpath }}"
holdfast_diagnose_bundle: "{{ holdfast_diagnose_folder }}/{{ inventory_hostname | replace('/', '_') }}.tar.gz"
holdfast_diagnose_scratch: "{{ holdfast_diagnose_mktemp.stdout | regex_findall('holdfast:(/tmp/holdfast-doctor[.][A-Za-z0-9]+)') | first }}"
