"""The part of forkguard that runs inside Ansible."""

VERSION = "0.1.0"
