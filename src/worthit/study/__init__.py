"""The tables of a study file, periods, units and errors."""
