"""Assembles all that a study found from its plan and the store."""
