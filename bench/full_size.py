"""Records Llamas of real size and checks them: the time from the command to the verdict.

    "$(scripts/python-env cuda-torch-2.14.1 deepspeed-0.17.4 deepspeed-0.19.5)" bench/full_size.py

Name some of the jobs to run only those. The peer is the same job with the imports of each rank
made apart, which `--apart` gives. Exits 1 for a wrong verdict.
"""

import argparse
import contextlib
import importlib
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from usage import PROGRAM, ROOT, table

SCRIPT = ROOT / "python/tests/models/llama_full_size.py"
CUDA_WHEEL = "cuda-torch-2.14.1"
SAMPLE_SECONDS = 0.5
SAMPLES_PER_WEIGHING = 4  # to read the shares of pages takes long


class Job(NamedTuple):
    words: str
    release: str | None
    ranks: int
    errors: set[str]  # their kinds


JOBS = {
    "race": Job("zero2 7b", "deepspeed-0.17.4", 8, {"write-after-read", "write-after-write"}),
    "zero2": Job("zero2 7b", "deepspeed-0.19.5", 8, set()),
    "fsdp2": Job("fsdp2 7b", None, 8, set()),
    "70b": Job("zero2 70b", "deepspeed-0.19.5", 1024, {"use-after-free"}),
}


class Cost:
    """Of some commands with all their descendants, which nobody may wait for."""

    def __init__(self) -> None:
        self.cpu_seconds: dict[int, float] = {}
        self.peak_bytes = 0

    def run(self, words: list[str], environment: dict[str, str]) -> str:
        psutil = importlib.import_module("psutil")
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
            command = subprocess.Popen(words, env=environment, stdout=output, stderr=errors)
            root = psutil.Process(command.pid)
            for sample in itertools.takewhile(lambda _: command.poll() is None, itertools.count()):
                shares = 0
                with contextlib.suppress(psutil.Error):
                    for process in (root, *root.children(recursive=True)):
                        self.cpu_seconds[process.pid] = sum(process.cpu_times()[:2])
                        if sample % SAMPLES_PER_WEIGHING == 0:
                            shares += process.memory_full_info().pss
                self.peak_bytes = max(self.peak_bytes, shares)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    command.wait(SAMPLE_SECONDS)
            output.seek(0)
            errors.seek(0)
            if command.returncode not in (0, 1):
                sys.exit(f"{errors.read()}{' '.join(words)} exited with {command.returncode}")
            return output.read()


def environment_of(job: Job, bytecode: str) -> dict[str, str]:
    """With compiled modules, as pip leaves them; scripts/python-env installs none."""
    folders = [Path(sys.prefix).parent / name for name in (CUDA_WHEEL, job.release) if name]
    return {
        **os.environ,
        "PYTHONPATH": ":".join(map(str, folders)),
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": bytecode,
        "HF_HUB_OFFLINE": "1",
    }


def measure(job: Job, program: str, bytecode: str, apart: bool) -> tuple[list[object], bool]:
    environment, cost = environment_of(job, bytecode), Cost()
    # Only a script's own file is searched for imports.
    start = ["-c", f"exec(compile(open('{SCRIPT}').read(), '{SCRIPT}', 'exec'))"]
    python = [sys.executable, *(start if apart else [str(SCRIPT)]), *job.words.split()]
    with tempfile.TemporaryDirectory() as folder:
        began = time.monotonic()
        cost.run(
            [program, "record", "-o", folder, f"--ranks={job.ranks}", "--", *python], environment
        )
        report = cost.run([program, "check", folder, "--format=json"], environment)
        seconds, recorded = time.monotonic() - began, len(os.listdir(folder))
    (result,) = json.loads(report)["results"]
    errors = {each["kind"] for each in result["findings"] if each["severity"] == "error"}
    cells = [
        f"`{job.words}`",
        job.release or "",
        job.ranks if recorded == job.ranks else f"{recorded} of {job.ranks:,}",
        ", ".join(sorted(errors)) or result["verdict"],
        f"{seconds:.0f} s",
        f"{sum(cost.cpu_seconds.values()):.0f} s",
        f"{cost.peak_bytes / 2**30:.1f} GiB",
    ]
    return cells, errors >= job.errors and (result["verdict"] == "safe") == (not job.errors)


def compile_modules(job: Job, program: str, bytecode: str) -> None:
    names = "torch._dynamo, torch.distributed.fsdp, transformers.models.llama.modeling_llama"
    code = f"import {names}{', deepspeed' if job.release else ''}"
    with tempfile.TemporaryDirectory() as folder:
        words = [program, "record", "-o", folder, "--", sys.executable, "-c", code]
        Cost().run(words, environment_of(job, bytecode))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"some of {', '.join(JOBS)} (default: all)")
    parser.add_argument("--program", default=PROGRAM)
    parser.add_argument("--apart", action="store_true", help="each rank makes its own imports")
    given = parser.parse_args()
    if unknown := set(given.jobs) - set(JOBS):
        parser.error(f"there is no job `{unknown.pop()}`; choose from {', '.join(JOBS)}")
    jobs, right = [JOBS[name] for name in given.jobs or JOBS], []
    print(f"Load at the start: {os.getloadavg()[0]:.1f}.\n")
    with tempfile.TemporaryDirectory() as scratch:
        bytecode = os.environ.get("PYTHONPYCACHEPREFIX", scratch)

        def row(job: Job) -> list[object]:
            compile_modules(job, given.program, bytecode)
            cells, is_right = measure(job, given.program, bytecode, given.apart)
            right.append(is_right)
            return cells

        table(["job", "release", "ranks", "verdict", "time", "CPU time", "memory"], map(row, jobs))
    return 0 if all(right) else 1


if __name__ == "__main__":
    sys.exit(main())
