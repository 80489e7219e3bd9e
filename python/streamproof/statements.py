"""The Python statements before which `fix` may put a line of its own."""

import ast
import functools
import linecache
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

# A variable, and then attributes or keys: `("self", "grad")`.
Chain = tuple[str, ...]

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_FALLS_THROUGH = (ast.Expr, ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Assert, ast.Delete)
_PAUSES = (ast.Yield, ast.YieldFrom, ast.Await)


@dataclass(frozen=True)
class Statement:
    first_line: int
    last_line: int
    block_end: int  # the last line of the block that it stands in
    falls_through: bool
    handle: str | None  # if its value is a handle: the variable that keeps it, or empty
    mentions: tuple[Chain, ...]  # what it reads
    binds: frozenset[str]  # on its way, as a comprehension does
    runs_backward: bool


@dataclass(frozen=True)
class _Found:
    node: ast.stmt
    block_end: int
    scope: ast.AST


def statement_at(filename: str, line: int) -> Statement | None:
    found = _statements_of(filename).get(line)
    if found is None:
        return None
    node = found.node
    own = node.test if isinstance(node, ast.If) else node
    parts = list(ast.walk(own))
    if any(isinstance(part, _PAUSES) for part in parts):
        return None
    inner = [part.target for part in parts if isinstance(part, ast.comprehension | ast.NamedExpr)]
    called = {_called_name(part) for part in parts}
    return Statement(
        node.lineno,
        own.end_lineno or line,
        found.block_end,
        isinstance(node, _FALLS_THROUGH),
        _handle_of(node, found.scope),
        tuple(dict.fromkeys(filter(None, map(_chain_of, parts)))),
        frozenset(n.id for target in inner for n in ast.walk(target) if isinstance(n, ast.Name)),
        runs_backward=bool(called & {"backward", "grad"}),
    )


@functools.cache
def _statements_of(filename: str) -> dict[int, _Found]:
    lines = linecache.getlines(filename)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Python has given them once
            tree = ast.parse("".join(lines))
    except (SyntaxError, ValueError):  # such as a notebook's cell, or a file that has changed
        return {}
    by_line: dict[int, _Found] = {}
    shared: set[int] = set()
    for found in _walk(tree, tree):
        node = found.node
        own = node.test if isinstance(node, ast.If) else node
        span = range(node.lineno, (own.end_lineno or 0) + 1)
        before = lines[node.lineno - 1].encode()[: node.col_offset]
        if before.strip() or lines[node.lineno - 1].lstrip().startswith("elif"):
            shared.update(span)
        by_line.update(dict.fromkeys(span, found))
    return {line: found for line, found in by_line.items() if line not in shared}


def _walk(parent: ast.AST, scope: ast.AST) -> Iterator[_Found]:
    """The header of a loop or a `with` runs more than once, so those are left out."""
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        block = getattr(parent, field, [])
        for node in block:
            if isinstance(node, (*_FALLS_THROUGH, ast.Return, ast.If)):
                yield _Found(node, block[-1].end_lineno, scope)
            yield from _walk(node, node if isinstance(node, _SCOPES) else scope)


def _chain_of(node: ast.AST) -> Chain:
    if isinstance(node, ast.Name):
        return (node.id,)
    owner = _chain_of(node.value) if isinstance(node, ast.Attribute) else ()
    return (*owner, node.attr) if owner and isinstance(node, ast.Attribute) else ()


def _called_name(node: ast.AST) -> str:
    if not isinstance(node, ast.Call):
        return ""
    return str(getattr(node.func, "attr", None) or getattr(node.func, "id", ""))


def _handle_of(node: ast.stmt, scope: ast.AST) -> str | None:
    if not isinstance(node, ast.Expr | ast.Assign) or not isinstance(node.value, ast.Call):
        return None
    asks = any(
        word.arg == "async_op" and getattr(word.value, "value", None) is True
        for word in node.value.keywords
    )
    if not asks and _called_name(node.value) not in ("isend", "irecv"):
        return None
    if isinstance(node, ast.Expr):
        return ""
    names = (part for part in ast.walk(scope) if isinstance(part, ast.Name))
    stores = Counter(name.id for name in names if not isinstance(name.ctx, ast.Load))
    target = node.targets[0]
    return target.id if isinstance(target, ast.Name) and stores[target.id] == 1 else None
