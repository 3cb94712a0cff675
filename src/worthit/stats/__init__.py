"""Metrics, the bootstrap, intervals and tests."""
