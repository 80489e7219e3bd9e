"""What a Triton kernel may touch on any values, from the flow of its pointers in Triton's IR."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

# For each argument that is touched, its mode.
Modes = dict[str, str]

# The mode of an operation on the pointer that comes first, and the place of the value it stores.
_ACCESSES: dict[str, tuple[str, int | None]] = {
    "tt.load": ("r", None),
    "tt.store": ("w", 1),
    "tt.atomic_rmw": ("u", 1),
    "tt.atomic_cas": ("u", 2),
    "tt.descriptor_load": ("r", None),
    "tt.descriptor_gather": ("r", None),
    "tt.descriptor_store": ("w", 1),
    "tt.descriptor_reduce": ("u", 1),
    "tt.descriptor_scatter": ("w", 3),
}
# How many of the first operands decide the path.
_BRANCHES = {"scf.for": 3, "scf.if": 1, "scf.condition": 1, "cf.cond_br": 1}
_ENDS = ("scf.yield", "scf.condition", "tt.return")
_EXTERNAL = ("tt.elementwise_inline_asm", "tt.extern_elementwise")


class Source(NamedTuple):
    modes: Modes
    steering: frozenset[str]  # arguments whose elements may decide an address, a mask or a branch


class _Flow:
    """Which values each value may come from, in any turn of a loop and any call of a function."""

    def __init__(self) -> None:
        self.origins: defaultdict[int, set[int]] = defaultdict(set)
        self.pointers: set[int] = set()
        self.accesses: list[tuple[str, int, list[int]]] = []  # mode, pointer and results
        self.deciding: set[int] = set()
        self.is_opaque = False
        self.functions: dict[str, int] = {}  # their regions
        self.blocks: defaultdict[int, dict[int, list[int]]] = defaultdict(dict)  # their arguments
        self._ends: defaultdict[int, list[list[int]]] = defaultdict(list)  # what regions give
        self._jumps: defaultdict[int, list[int]] = defaultdict(list)
        self._calls: list[tuple[str, list[int], list[int]]] = []

    def add(self, op: Any) -> None:
        """The operations inside it have been added."""
        name, block = op.get_name(), op.get_block()
        if block is None:
            return
        operands = self._ids(map(op.get_operand, range(op.get_num_operands())))
        results = self._ids(map(op.get_result, range(op.get_num_results())))
        inner = [op.get_region(at).id() for at in range(op.get_num_regions())]
        region = block.get_parent().id()
        arguments = map(block.get_argument, range(block.get_num_arguments()))
        if block.id() not in self.blocks[region]:
            self.blocks[region][block.id()] = self._ids(arguments)
        self.deciding.update(operands[: _BRANCHES.get(name, 0)])
        taken = [each for at in inner for each in self.blocks[at].values()]
        given = [operands, *(each for at in inner for each in self._ends[at])]

        if name == "tt.func":
            self.functions[op.get_str_attr("sym_name")] = inner[0]
            self._mix(taken[1:], [self._jumps[inner[0]]])
        elif name == "tt.call":
            self._calls.append((op.get_flat_symbol_ref_attr("callee"), operands, results))
        elif name in _ENDS or name.endswith(".return"):
            self._ends[region].append(operands)
        elif name.startswith("cf."):
            self._jumps[region] += operands
        elif name in ("scf.for", "scf.while", "scf.if"):
            self._carry([*taken, results], given)
        else:
            self._mix([*taken, results], given)
            self._note_access(op, operands, results)

    def link_calls(self) -> None:
        for callee, operands, results in self._calls:
            region = self.functions[callee]
            self._carry([self.parameters(region)], [operands])
            self._carry([results], self._ends[region])

    def parameters(self, region: int) -> list[int]:
        return next(iter(self.blocks[region].values()))

    def behind(self, starts: Iterable[int], among: set[int] | None = None) -> set[int]:
        found, pending = set(), list(starts)
        while pending:
            value = pending.pop()
            if value not in found and (among is None or value in among):
                found.add(value)
                pending += self.origins[value]
        return found

    def _note_access(self, op: Any, operands: list[int], results: list[int]) -> None:
        name, gives_pointer = op.get_name(), not self.pointers.isdisjoint(results)
        if name in _ACCESSES:
            mode, stored = _ACCESSES[name]
            self.accesses.append((mode, operands[0], results))
            self.deciding.update(value for at, value in enumerate(operands) if at != stored)
            self.is_opaque |= gives_pointer
        elif name in _EXTERNAL:
            self.is_opaque |= gives_pointer or not op.get_bool_attr("pure")
            self.is_opaque |= not self.pointers.isdisjoint(operands)
        elif name == "tt.int_to_ptr":
            self.is_opaque = True
        elif not gives_pointer and name not in ("tt.ptr_to_int", "tt.print"):
            self.is_opaque |= not self.pointers.isdisjoint(operands)

    def _ids(self, values: Iterable[Any]) -> list[int]:
        types = [(value.id(), str(value.get_type())) for value in values]
        self.pointers.update(at for at, kind in types if "!tt." in kind)  # or descriptors
        return [at for at, _ in types]

    def _carry(self, targets: list[list[int]], sources: list[list[int]]) -> None:
        """Place by place from the end, since bounds and conditions come first."""
        for target in targets:
            for source in sources:
                for value, origin in zip(reversed(target), reversed(source), strict=False):
                    self.origins[value].add(origin)

    def _mix(self, targets: list[list[int]], sources: list[list[int]]) -> None:
        for target in targets:
            for value in target:
                self.origins[value].update(*sources)


def read_source(kernel: Any, arguments: dict[str, Any]) -> Source | None:
    """None if it cannot be told. PyTorch's own analysis loses a pointer that a loop rebinds."""
    from torch._higher_order_ops.triton_kernel_wrap import generate_ttir

    flow = _Flow()
    try:
        module, names = generate_ttir(kernel, arguments, {})
        module.walk(flow.add)
        flow.link_calls()
        entry = flow.parameters(flow.functions[module.get_entry_func_name()])
        parameters = dict(zip(entry, names, strict=True))
    except Exception:  # it refuses much, and differs from release to release
        return None
    if flow.is_opaque:
        return None
    modes: Modes = {}
    steering, deciding = set(), flow.behind(flow.deciding)
    for mode, pointer, results in flow.accesses:
        for value in flow.behind([pointer], flow.pointers) & parameters.keys():
            name = parameters[value]
            modes[name] = mode if modes.get(name, mode) == mode else "u"
            if not deciding.isdisjoint(results):
                steering.add(name)
    return Source(modes, frozenset(steering))
