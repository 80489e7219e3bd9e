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

_BRANCHES = (ast.IfExp, ast.BoolOp, ast.comprehension, ast.Lambda)
_FALLS_THROUGH = (ast.Expr, ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Assert, ast.Delete)
_PAUSES = (ast.Yield, ast.YieldFrom, ast.Await)


@dataclass(frozen=True)
class Handle:
    expression: str  # that gives it after its statement, or empty if it is dropped
    is_optional: bool  # `async_op` may be false
    last_line: int  # until which the expression gives it


@dataclass(frozen=True)
class Statement:
    first_line: int
    last_line: int
    block_end: int  # the last line of the block that it stands in
    falls_through: bool
    handle: Handle | None
    mentions: tuple[Chain, ...]  # what it reads
    binds: frozenset[str]  # on its way, as a comprehension does
    runs_backward: bool
    branches: bool  # so it need not evaluate all that it mentions


@dataclass(frozen=True)
class _Found:
    node: ast.stmt
    block: list[ast.stmt]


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
    handle = _handle_of(node, found.block)
    return Statement(
        node.lineno,
        own.end_lineno or line,
        handle.last_line if handle else found.block[-1].end_lineno or line,
        isinstance(node, _FALLS_THROUGH),
        handle,
        tuple(dict.fromkeys(filter(None, map(_chain_of, parts)))),
        frozenset(n.id for target in inner for n in ast.walk(target) if isinstance(n, ast.Name)),
        runs_backward=bool(called & {"backward", "grad"}),
        branches=any(isinstance(part, _BRANCHES) for part in parts),
    )


@functools.cache
def _parse(filename: str) -> ast.Module:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Python has given them once
            return ast.parse("".join(linecache.getlines(filename)))
    except (SyntaxError, ValueError):  # such as a notebook's cell, or a file that has changed
        return ast.Module([], [])


@functools.cache
def _statements_of(filename: str) -> dict[int, _Found]:
    lines = linecache.getlines(filename)
    by_line: dict[int, _Found] = {}
    shared: set[int] = set()
    for found in _walk(_parse(filename)):
        node = found.node
        own = node.test if isinstance(node, ast.If) else node
        span = range(node.lineno, (own.end_lineno or 0) + 1)
        before = lines[node.lineno - 1].encode()[: node.col_offset]
        if before.strip() or lines[node.lineno - 1].lstrip().startswith("elif"):
            shared.update(span)
        by_line.update(dict.fromkeys(span, found))
    return {line: found for line, found in by_line.items() if line not in shared}


def _walk(parent: ast.AST) -> Iterator[_Found]:
    """The header of a loop or a `with` runs more than once, so those are left out."""
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        block = getattr(parent, field, [])
        for node in block:
            if isinstance(node, (*_FALLS_THROUGH, ast.Return, ast.If)):
                yield _Found(node, block)
            yield from _walk(node)


def _chain_of(node: ast.AST) -> Chain:
    if isinstance(node, ast.Name):
        return (node.id,)
    owner = _chain_of(node.value) if isinstance(node, ast.Attribute) else ()
    return (*owner, node.attr) if owner and isinstance(node, ast.Attribute) else ()


def _called_name(node: ast.AST) -> str:
    if not isinstance(node, ast.Call):
        return ""
    return str(getattr(node.func, "attr", None) or getattr(node.func, "id", ""))


def _stores(node: ast.AST, name: str) -> bool:
    names = (part for part in ast.walk(node) if isinstance(part, ast.Name))
    return any(each.id == name and not isinstance(each.ctx, ast.Load) for each in names)


def _handle_of(node: ast.stmt, block: list[ast.stmt]) -> Handle | None:
    if not isinstance(node, ast.Expr | ast.Assign) or not isinstance(call := node.value, ast.Call):
        return None
    target = node.targets[0] if isinstance(node, ast.Assign) else None
    keeper = _chain_of(target) if target else ()
    expression, last_line = ".".join(keeper), node.end_lineno or 0
    if not target and _called_name(call) == "append" and _chain_of(call.func)[:-1] and call.args:
        expression, call = ".".join(_chain_of(call.func)[:-1]) + "[-1]", call.args[0]
    if not isinstance(call, ast.Call) or (target and not keeper):
        return None
    asked = next((word.value for word in call.keywords if word.arg == "async_op"), None)
    if asked is None and _called_name(call) not in ("isend", "irecv"):
        return None
    if len(keeper) == 1 or not expression:
        later = block[block.index(node) + 1 :]
        ends = (each.lineno for each in later if _stores(each, expression))
        last_line = next(ends, block[-1].end_lineno or 0)
    is_optional = asked is not None and getattr(asked, "value", None) is not True
    return Handle(expression, is_optional, last_line)


def _makes_gpu_tensor(node: ast.expr) -> bool:
    """As `x.cuda()`, `x.to("cuda")` and `torch.ones(8, device="cuda")` do."""
    if not isinstance(node, ast.Call):
        return False
    devices = [word.value for word in node.keywords if word.arg == "device"]
    devices += node.args[:1] if _called_name(node) == "to" else []
    texts = (each.value for each in devices if isinstance(each, ast.Constant))
    return _called_name(node) == "cuda" or any(str(text).startswith("cuda") for text in texts)


@functools.cache
def gpu_variables(filename: str) -> frozenset[str]:
    """Those to which the whole file assigns nothing but tensors on the GPU."""
    others: Counter[str] = Counter()
    for node in ast.walk(_parse(filename)):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            others[node.id] += 1
        elif isinstance(node, ast.arg):
            others[node.arg] += 1
        elif isinstance(node, ast.Assign):
            target, value = node.targets[0], node.value
            pairs = [(target, value)]
            if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
                pairs = list(zip(target.elts, value.elts, strict=False))
            others.subtract(
                name.id
                for name, made in pairs
                if isinstance(name, ast.Name) and _makes_gpu_tensor(made)
            )
    return frozenset(name for name, count in others.items() if count == 0)
