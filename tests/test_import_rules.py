"""The rules that import-linter cannot express; the rest are in pyproject.toml."""

import ast
import sys

import pytest

from tests.lab.supplies import CHECKOUT


@pytest.mark.parametrize("file", ["container/guest.py", "host_agent/runtimes/bubblewrap_entry.py"])
def test_standalone_scripts_need_only_the_standard_library(file):
    nodes = list(ast.walk(ast.parse((CHECKOUT / file).read_text(), feature_version=(3, 9))))
    modules = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    modules |= {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    assert modules <= sys.stdlib_module_names
