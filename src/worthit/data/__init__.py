"""Files and presets to tables, periods, splits and cleaned corpora."""
