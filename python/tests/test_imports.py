"""The package's modules depend on each other in one direction."""

import ast
import graphlib
import subprocess
import sys

import support

PACKAGE = support.ROOT / "python/streamproof"
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            for name in node.names:
                inner = f"{node.module}.{name.name}"
                yield inner if inner in MODULES else node.module


def test_no_import_runs_back():
    graph = {name: set(imported_by(path)) & MODULES.keys() for name, path in MODULES.items()}
    order = list(graphlib.TopologicalSorter(graph).static_order())  # raises on a cycle
    assert order.index("streamproof.cpu.parts") < order.index("streamproof.cpu.session")
    for own, other in (("cpu", "gpu"), ("gpu", "cpu")):
        used = set().union(*(graph[name] for name in graph if f".{own}." in name))
        assert not [name for name in used if f".{other}." in name]


def test_the_package_loads_without_torch_and_keeps_its_modules():
    code = (
        "import sys, streamproof as s\n"
        "assert not [name for name in sys.modules if name.startswith('streamproof.')]\n"
        "assert s.record and s.current and s.imports and s.launch and s.mailbox\n"
        "assert [name for name in dir(s) if name[0] != '_'] == sorted(s.__all__)\n"
        "assert all(getattr(s, name).__name__ == name for name in s.__all__)\n"
        "assert not {'torch', 'pytest'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], cwd=PACKAGE.parent, check=True)
