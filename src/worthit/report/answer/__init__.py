"""The answer in sentences, for the terminal, a summary and the page."""
