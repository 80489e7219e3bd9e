"""Imports the frameworks once for all ranks, which saves most of their time and memory.

The first rank to start forks a template, before Python has come to the script. The template makes
the imports and forks once for each rank, and each fork goes on to run the script. The process that
the launcher started stays as its proxy: it passes on signals, and ends in the same way.
"""

import contextlib
import gc
import hashlib
import importlib
import importlib.util
import json
import os
import re
import select
import signal
import socket
import struct
import sys
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from streamproof.patches import AnyFunction, Patches
from streamproof.script_imports import Import, framework_imports, main_script

_LEAST_RANKS = 4
_POLL_SECONDS = 0.02
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)
_OF_ONE_RANK = re.compile(r"(LOCAL_|GROUP_|ROLE_|CROSS_|NODE_)?RANK|TORCHELASTIC_ERROR_FILE")
_NAME = "streamproof-aid"  # recorder/job/descendants.cpp knows by this that it is no rank
_FORKED = "STREAMPROOF_FORKED"  # what a rank starts is no rank
# These frameworks import them later, when a model or an optimizer is made.
_LATER = {"torch": "torch._dynamo", "transformers": "transformers.modeling_utils"}

_is_template = False  # or a fork of it


def _is_of_one_rank(variable: str) -> bool:
    return _OF_ONE_RANK.fullmatch(variable) is not None


def _address() -> str:
    """Only processes that would import the same share a template."""
    variables = sorted(item for item in os.environ.items() if not _is_of_one_rank(item[0]))
    start = (sys.executable, sys.orig_argv[: -len(sys.argv) + 1 or None], os.getcwd(), variables)
    return "\0streamproof-" + hashlib.sha256(ascii(start).encode()).hexdigest()


def _is_own_user(peer: socket.socket) -> bool:
    credentials = peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("3i"))
    return bool(struct.unpack("3i", credentials)[1] == os.geteuid())


def _rename(name: str) -> str:
    path = Path("/proc/self/comm")
    before = path.read_text().strip()
    with contextlib.suppress(OSError):
        path.write_text(name)
    return before


def _import(imports: list[Import]) -> None:
    for module, names in imports:
        framework = module.partition(".")[0]
        if framework not in sys.modules and importlib.util.find_spec(framework) is None:
            continue
        with contextlib.suppress(ModuleNotFoundError):  # the script may have another way
            __import__(module, fromlist=[name for name in names if name != "*"])
        importlib.import_module(_LATER.get(framework, framework))


def _can_share(imports: list[Import], folder: Path) -> bool:
    """Makes the imports. False if one of them fails, or has done what a fork would not repeat."""
    asked: list[str] = []

    def note_variable(get: AnyFunction, environment: Any, name: str | bytes) -> Any:
        asked.append(os.fsdecode(name))
        return get(environment, name)

    patches = Patches()
    if not getattr(sys.flags, "safe_path", False):
        sys.path.insert(0, str(folder))
        patches.on_undo(lambda: sys.path.remove(str(folder)))
    gc.disable()
    try:
        import torch

        # Once it has asked CUDA for its GPUs, PyTorch refuses them to a fork.
        patches.set(torch._C, "_cuda_getDeviceCount", torch.cuda.device_count)
        patches.wrap(type(os.environ), "__getitem__", note_variable)
        _import(imports)
    except (Exception, SystemExit):  # each rank will meet it again, at the script's own line
        return False
    finally:
        patches.undo()
        gc.freeze()  # a collection would write to every object, and so copy its page
        gc.enable()
    if (probe := os.fork()) == 0:
        os._exit(torch.cuda._is_in_bad_fork())
    for has_done, what in (
        (os.waitpid(probe, 0)[1] != 0, "uses CUDA"),
        (threading.active_count() > 1, "starts a thread"),
        (any(map(_is_of_one_rank, asked)), "asks for the rank"),
    ):
        if has_done:
            print(f"note: each rank makes its own imports, since one {what}", file=sys.stderr)
            return False
    return True


def _become_rank(proxy: socket.socket) -> None:
    start, streams, *_ = socket.recv_fds(proxy, 1, 3)
    with proxy, proxy.makefile("rb") as lines:
        sys.argv[:], sys.orig_argv[:], variables = json.loads(start + lines.readline())
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.environ.update(variables)
    # Each process starts with random seeds of its own.
    sys.modules["torch"].default_generator.seed()
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()


def _serve(listener: socket.socket, can_share: bool) -> None:
    """It returns only in a fork, which is a rank."""
    proxies: dict[int, socket.socket] = {}  # by the id of their rank's process
    handlers = {number: signal.signal(number, signal.SIG_IGN) for number in _SIGNALS}
    while (is_asked := select.select([listener], [], [], _POLL_SECONDS)[0]) or proxies:
        proxy = listener.accept()[0] if is_asked else None
        if proxy is not None and can_share and _is_own_user(proxy):
            sys.stdout.flush()
            if (pid := os.fork()) == 0:
                for other in (listener, *proxies.values()):
                    other.close()
                for number, handler in handlers.items():
                    signal.signal(number, handler)
                return _become_rank(proxy)
            proxies[pid] = proxy
            _tell(proxy, pid)
        elif proxy is not None:
            proxy.close()
        for pid, proxy in list(proxies.items()):
            ended, status = os.waitpid(pid, os.WNOHANG)
            if ended:
                _tell(proxy, os.waitstatus_to_exitcode(status))
                proxies.pop(pid).close()
            elif _has_hung_up(proxy):
                os.kill(pid, signal.SIGKILL)
    os._exit(0)


def _has_hung_up(proxy: socket.socket) -> bool:
    watch = select.poll()
    watch.register(proxy, 0)
    return bool(watch.poll(0))


def _tell(proxy: socket.socket, number: int) -> None:
    with contextlib.suppress(OSError):  # it was killed
        proxy.sendall(b"%d\n" % number)


def _stand_for_rank(template: socket.socket) -> None:
    """It returns only if the template will not run the rank."""
    own = {name: value for name, value in os.environ.items() if _is_of_one_rank(name)}
    request = json.dumps([sys.argv, sys.orig_argv, own]).encode() + b"\n"
    with template.makefile("rb") as lines:
        try:
            socket.send_fds(template, [request[:1]], [0, 1, 2])
            template.sendall(request[1:])
            pid = int(lines.readline())
        except (OSError, ValueError):
            return

        def pass_on(number: int, _frame: object) -> None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

        _rename(_NAME)
        for number in _SIGNALS:
            signal.signal(number, pass_on)
        _end_as(int(lines.readline() or -signal.SIGKILL))


def _end_as(code: int) -> NoReturn:
    if code < 0:
        if -code != signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code)


def _is_first(listener: socket.socket, address: str) -> bool:
    try:
        listener.bind(address)
    except OSError:
        return False
    listener.listen(socket.SOMAXCONN)
    return True


def is_template() -> bool:
    return _is_template


def share(has_virtual_gpu: Callable[[], bool]) -> bool:
    """True in a fork of the template, and False in a process that makes its own imports."""
    global _is_template
    is_rank = "RANK" in os.environ and _FORKED not in os.environ
    if not is_rank or int(os.environ.get("WORLD_SIZE", 1)) < _LEAST_RANKS:
        return False
    script = main_script()
    imports = [] if script is None or "torch" in sys.modules else framework_imports(*script)
    if script is None or not imports or not has_virtual_gpu():
        return False
    address = _address()
    with socket.socket(socket.AF_UNIX) as listener:
        if _is_first(listener, address) and os.fork() == 0:
            name, _is_template = _rename(_NAME), True
            for variable in filter(_is_of_one_rank, list(os.environ)):
                del os.environ[variable]
            try:
                _serve(listener, _can_share(imports, script[1]))
            except BaseException:  # Python would go on to run the script, as one rank too many
                traceback.print_exc()
                os._exit(1)
            _rename(name)
            os.environ[_FORKED] = "1"
            return True
    for _ in range(50):  # another rank may have bound the address, and not listen yet
        with socket.socket(socket.AF_UNIX) as template:
            if template.connect_ex(address) == 0:
                if _is_own_user(template):
                    _stand_for_rank(template)
                break
        time.sleep(_POLL_SECONDS)
    return False
