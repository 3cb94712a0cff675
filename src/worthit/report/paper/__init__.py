"""The paper's tables, figures and research questions."""
