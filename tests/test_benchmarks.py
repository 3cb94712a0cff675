"""The benchmarks are too slow for the tests, which only see that what they import is there."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_what_a_benchmark_imports_from_worthit_exists():
    imported = {
        (node.module, alias.name)
        for script in ROOT.glob("benchmarks/*.py")
        for node in ast.walk(ast.parse(script.read_text("utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("worthit")
        for alias in node.names
    }
    assert imported
    for module, name in sorted(imported):
        assert hasattr(__import__(module, fromlist=[name]), name), (module, name)
