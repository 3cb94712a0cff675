"""Stored predictions and energy to scores, trends, footprints and verdicts."""
