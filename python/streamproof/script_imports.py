"""Reads from a script's text which frameworks it is going to import."""

import ast
import importlib.machinery
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Their imports are slow, start no threads, and do the same on every rank.
_FRAMEWORKS = ("torch", "torchvision", "transformers", "deepspeed", "accelerate")
_CHANGES_IMPORTS = re.compile(
    r"environ\[.*\] *=[^=]|environ\.(setdefault|update|pop)|putenv|load_dotenv"
    r"|sys\.path *(=|\.insert|\[)|sys\.modules\[|sys\.meta_path"
)

Import = tuple[str, list[str]]  # a module, and the names that are taken from it


def _source_of(module: str, folders: list[str]) -> Path | None:
    """Without importing anything."""
    origin = None
    for part in module.split("."):
        spec = importlib.machinery.PathFinder.find_spec(part, folders)
        if spec is None:
            return None
        origin, folders = spec.origin, list(spec.submodule_search_locations or ())
    return Path(origin) if origin is not None and origin.endswith(".py") else None


def main_script() -> tuple[Path, Path] | None:
    """The file that Python is about to run, and the folder that it will put first on its path."""
    word = sys.orig_argv[-len(sys.argv)]
    if sys.argv[0] == "-m":
        source = _source_of(word, [".", *sys.path])
        return None if source is None else (source, Path.cwd())
    source = Path(sys.argv[0]).resolve()
    return (source, source.parent) if source.suffix == ".py" and source.is_file() else None


def _imports_in(source: Path, folder: Path, seen: set[Path]) -> Iterator[Import | None]:
    """In the order of the text, with None where it changes what a later import would do."""
    seen.add(source)
    try:
        text = source.read_text()
        nodes = [n for n in ast.walk(ast.parse(text)) if isinstance(n, ast.Import | ast.ImportFrom)]
    except (OSError, SyntaxError, ValueError):  # Python will say so itself
        yield None
        return
    change = _CHANGES_IMPORTS.search(text)
    last_line = text.count("\n", 0, change.start()) if change else sys.maxsize
    for node in sorted((n for n in nodes if n.lineno <= last_line), key=lambda n: n.lineno):
        names, root = [alias.name for alias in node.names], folder
        found: list[Import] = [(name, []) for name in names]
        if isinstance(node, ast.ImportFrom):
            found = [(node.module or "", names)]
            root = (
                source.absolute().joinpath(*[".."] * node.level).resolve() if node.level else root
            )
        for module, taken in found:
            if root == folder and module.partition(".")[0] in _FRAMEWORKS:
                yield module, taken
                continue
            parts = module.split(".")
            packages = (".".join(parts[:count]) for count in range(1, len(parts) + 1))
            for name in (*packages, *(f"{module}.{name}".lstrip(".") for name in taken)):
                own = _source_of(name, [str(root)]) if name else None
                if own is not None and own not in seen:
                    yield from _imports_in(own, folder, seen)
    if change:
        yield None


def framework_imports(source: Path, folder: Path) -> list[Import]:
    """Those of the script and of its own modules, until it sets a variable or the path."""
    imports = []
    for found in _imports_in(source, folder, set()):
        if found is None:
            break
        imports.append(found)
    return imports
