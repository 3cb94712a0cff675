"""Findings to HTML, tables and figures."""
