---
- name: Converge
  import_playbook: ../../../playbooks/upgrade_images.yml
  vars:
    holdfast_upgrade_images_to:
      etcd: localhost/base:2
      api: localhost/base:2
      controllers: localhost/base:2
