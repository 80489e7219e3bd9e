"""The virtual GPU's library, recorder/virtual_gpu/, which stands for all of NVIDIA's."""

import ctypes
import enum
import functools
import importlib.machinery
import os
import re
import signal
import sys
import traceback
from collections.abc import Callable, Mapping
from ctypes import c_bool, c_char_p, c_int, c_int64, c_void_p
from pathlib import Path
from typing import Any, NoReturn

from streamproof.hosts import TURN
from streamproof.patches import AnyFunction, Patches

GPUS = 16  # as many as PyTorch allows

_NAME = "libstreamproof_gpu.so"
_CALLBACK = ctypes.CFUNCTYPE(c_int64, c_char_p, ctypes.POINTER(c_int64))
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "provide_imports": (c_char_p, c_char_p),
    "set_devices": (None, c_int, c_int),
    "set_recorder": (None, c_void_p),
    "send_exit_code": (None, c_int),
    "set_keys": (None, c_void_p),
    "memory_kind": (c_int, c_void_p),
    "is_allocation": (c_bool, c_void_p),
    "protect": (None, c_void_p, c_int64, c_int),
    "set_capture": (None, c_int64, c_int64),
    "complete_event": (None, c_void_p),
    "take_allocator_event": (c_bool, c_void_p),
}

_callbacks: list[Any] = []  # a thread may still be inside one that has been replaced


class Caller(enum.IntEnum):
    """As in recorder/virtual_gpu/caller.hpp."""

    INTERNAL = 0
    SCRIPT = 1
    HANDLE_WAIT = 2


class MemoryKind(enum.IntEnum):
    """As in recorder/virtual_gpu/memory.cpp."""

    PAGEABLE = 0
    PINNED = 1
    DEVICE = 2
    REGISTERED = 3


def _path() -> str:
    """`record` names it. Otherwise this package is in a source tree, or under a prefix."""
    folders = Path(__file__).resolve().parents
    places = [folders[2] / "build", *(prefix / "libexec/streamproof" for prefix in folders[4:5])]
    found = next((str(place / _NAME) for place in places if (place / _NAME).exists()), _NAME)
    return os.environ.get("STREAMPROOF_LIBRARY", found)


@functools.cache
def library() -> ctypes.CDLL:
    """Load it before PyTorch, some of whose functions it replaces. Its calls keep the GIL."""
    loaded = ctypes.PyDLL(_path(), ctypes.RTLD_GLOBAL)
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(loaded, f"streamproof_{name}")
        function.restype, function.argtypes = result, arguments
    return loaded


@functools.cache
def has_keys() -> Callable[[int], bool]:
    """It asks a store, and so lets go of the GIL."""
    return ctypes.CFUNCTYPE(c_bool, c_void_p)(("streamproof_has_keys", library()))


def text_at(address: int) -> str:
    return os.fsdecode(ctypes.string_at(address))


def build_of(package: Path) -> tuple[tuple[int, int], int | None]:
    """The release of the PyTorch in this folder, and that of its CUDA as CUDA writes it."""
    text = (package / "version.py").read_text()
    release = re.search(r"__version__ *= *.(\d+)\.(\d+)", text)
    cuda = re.search(r"^cuda\b.*= *.(\d+)\.(\d+)", text, re.MULTILINE)
    return (
        (int(release[1]), int(release[2])) if release else (0, 0),
        int(cuda[1]) * 1000 + int(cuda[2]) * 10 if cuda else None,
    )


def _provide_imports(path: object) -> None:
    if isinstance(path, (str, os.PathLike)):
        error = library().streamproof_provide_imports(os.fsencode(path))
        if error is not None:
            raise ImportError(f"the virtual GPU cannot serve {path}: {os.fsdecode(error)}")


def stand_in_for_nvidia(package: Path, cuda: int, gpus: int) -> None:
    """Lets the PyTorch in this folder load, and any later extension. It cannot be undone."""

    def load_library(load: AnyFunction, self: object, name: object, *args: Any, **kw: Any) -> None:
        _provide_imports(name)
        load(self, name, *args, **kw)

    def load_extension(load: AnyFunction, self: object, spec: Any) -> Any:
        _provide_imports(spec.origin)
        return load(self, spec)

    library().streamproof_set_devices(gpus, cuda)
    for path in sorted(package.glob("lib/*.so")):
        _provide_imports(path)
    patches = Patches()
    patches.wrap(ctypes.CDLL, "__init__", load_library)
    patches.wrap(importlib.machinery.ExtensionFileLoader, "create_module", load_extension)


def _fail(error: BaseException) -> NoReturn:
    """An exception cannot pass through the C++ that has called, and must not be lost."""
    if isinstance(error, OSError) and error.filename:
        print(f"{error.filename}: error: cannot write it: {error.strerror}", file=sys.stderr)
    else:
        traceback.print_stack(sys._getframe(2))
        traceback.print_exception(error)
    sys.stdout.flush()
    os._exit(128 + signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1)


def listen(methods: Mapping[str, tuple[int, AnyFunction]] | None) -> None:
    """Gives the library, for each of its reports, the number of arguments and a function."""
    by_name = {name.encode(): method for name, method in (methods or {}).items()}

    def call(name: bytes, arguments: Any) -> int:
        try:
            count, method = by_name.get(name, (0, int))  # the CPU recorder hears few of them
            with TURN:
                return int(method(*arguments[:count]) or 0)
        except BaseException as error:
            _fail(error)

    _callbacks.append(None if methods is None else _CALLBACK(call))
    library().streamproof_set_recorder(ctypes.cast(_callbacks[-1], c_void_p))
