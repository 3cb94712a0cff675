"""Stored predictions and energy to measures, and the schema of `results.json`."""
