"""Runs ansible-core's own integration targets, stock and guarded, and compares the outcomes."""
