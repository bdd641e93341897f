"""Kills and stops forkguard's own processes during real playbooks, and checks its promises."""
