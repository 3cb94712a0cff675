"""The paper's questions and its test."""
