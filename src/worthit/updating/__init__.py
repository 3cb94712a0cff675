"""Picks the rows to label and exports a model, both of which need the replay."""
