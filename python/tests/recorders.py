"""Runs `streamproof record` on either recorder, with a script's imports done beforehand."""

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import support

FORK_SERVER = Path(__file__).with_name("fork_server.py")
# The release that each recorder runs on. The CPU recorder has the PyTorch of the tests themselves.
WHEELS = {"virtual-gpu": ["cuda-torch-2.14.1"], "virtual-gpu-2.7": ["cuda-torch-2.7.1"], "cpu": []}
WHEELS["triton"] = [
    *WHEELS["virtual-gpu"],
    "triton-3.8.0",
]  # PyTorch looks for it as it is imported
MEMORY = 6 << 30


def environment(recorder, packages=()):
    folders = [support.install(release) for release in (*WHEELS[recorder], *packages)]
    library = Path(support.PROGRAM).with_name("libstreamproof_gpu.so")
    return {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(map(str, folders)),
        "STREAMPROOF_LIBRARY": str(library),
        "OMP_NUM_THREADS": "1",
        "PYTHONHASHSEED": "0",
        "HF_HUB_OFFLINE": "1",
    }


def record(recorder, folder, *words, packages=(), **options):
    """As a user does it. The words are `record`'s flags, `--` and the command."""
    flags = ("-o", "run", "--max-memory-bytes", MEMORY)
    return support.run(
        "record", *flags, *words, cwd=folder, env=environment(recorder, packages), **options
    )


@contextlib.contextmanager
def forking(recorder):
    """Gives a function like `record`, for a script and its number of ranks."""
    variables = environment(recorder)
    variables["PYTHONPATH"] = f"{support.ROOT / 'python'}{os.pathsep}{variables['PYTHONPATH']}"
    with tempfile.TemporaryDirectory() as scratch:
        address = f"{scratch}/socket"
        module = "torch._inductor.compile_fx" if recorder == "triton" else "torch.distributed.fsdp"
        limit = ("prlimit", f"--data={MEMORY}")
        command = [*limit, sys.executable, FORK_SERVER, "serve", address, module]
        server = subprocess.Popen(command, env=variables, stdout=subprocess.PIPE)
        python = (sys.executable, "-IS", FORK_SERVER, "run", address)
        try:
            assert server.stdout.readline() == b"ready\n"

            def run(folder, ranks, *words, packages=()):
                return record(
                    recorder, folder, "--ranks", ranks, "--", *python, *words, packages=packages
                )

            run.python = python  # for other commands than `record`
            yield run
        finally:
            server.kill()
            server.communicate()
