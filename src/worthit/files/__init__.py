"""Bytes to tables: columns, dates and labels. Knows no study."""
