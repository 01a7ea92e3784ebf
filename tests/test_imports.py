"""Imports point one way, and decoding stands alone."""

import ast
from pathlib import Path

import pcacodec
from tests.golden import recorded_hashes
from tests.processes import run_python

PACKAGE = Path(pcacodec.__file__).parent
# A part imports only itself and those before it. "" stands for the public names, and so for all that they import.
ORDER = [
    *("errors", "forks", "atomic", "threads", "kernels", "learn"),
    *("coders.Coder", "coders.dictionary", "model", "image", "format", "layers"),
    *("coders.adaptive.model", "coders.adaptive.decode", "coders.adaptive.search", "coders"),
    *("files", "decoding", "encoding", "training"),
    *("", "batch", "plots", "compare", "plugins", "cli", "__main__"),
]
NOT_FOR_DECODING = {"search", "encoder", "encoding", "learn", "training", "cli", "plots", "compare", "batch"}


def rank(name):
    """Of the longest part that holds a dotted name."""
    parts = [part for part in ORDER if f"{name}.".startswith(f"pcacodec.{part}.")]
    return ORDER.index(max(parts, key=len, default=""))


def imported_names(node):
    """Those within functions too, but not those that are only for type checkers."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imported_names(child)


def test_imports_point_one_way():
    backward = []
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        module = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
        assert ORDER[rank(module)], f"{module} has no place in the order"
        names = imported_names(ast.parse(path.read_bytes()))
        backward += [(module, name) for name in names if name.startswith("pcacodec") and rank(name) > rank(module)]
    assert not backward


def test_decoding_imports_no_search_training_command_or_plotting():
    script = (
        "import sys, pcacodec\n"
        "for path in sys.argv[1:]: pcacodec.decode(path), pcacodec.info(path), pcacodec.verify(path)\n"
        "print(*sys.modules)"
    )
    modules = run_python(script, *recorded_hashes()).split()
    assert not {"click", "rich", "matplotlib"} & set(modules)
    assert not [name for name in modules if name.startswith("pcacodec") and NOT_FOR_DECODING & set(name.split("."))]
