"""The typed study, periods and errors."""
