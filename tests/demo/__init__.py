"""`make demo`: a real playbook against a real cluster."""
