"""Runs fuzz targets for a time, going on past faults. Exits 1 if there was one."""

import argparse
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from seeds import TARGETS, dictionary, write_seeds


def processor_seconds(process: subprocess.Popen[bytes]) -> float:
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def run_once(command: list[str], log: Path, seconds: float) -> tuple[int, float]:
    """Gives the exit code and the processor time. libFuzzer's own limit is in wall time."""
    used = 0.0
    memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with log.open("wb") as output, tempfile.TemporaryDirectory(dir=memory) as scratch:
        options = {"TMPDIR": scratch, "UBSAN_OPTIONS": "print_stacktrace=1"}
        options["ASAN_OPTIONS"] = "malloc_context_size=6:quarantine_size_mb=32"
        with subprocess.Popen(command, stderr=output, env=options | dict(os.environ)) as process:
            while process.poll() is None:
                used = processor_seconds(process)
                if used > seconds:
                    process.send_signal(signal.SIGUSR1)  # it stops after the current input
                time.sleep(0.2)
    return process.returncode, used


def fuzz(target: str, given: argparse.Namespace) -> bool:
    folder: Path = given.folder / target
    for part in "seeds", "corpus", "faults":
        (folder / part).mkdir(parents=True, exist_ok=True)
    write_seeds(target, given.program, folder / "seeds")
    (folder / "words").write_text(dictionary(target))
    command = [str(given.fuzzer), f"--target={target}", f"-dict={folder}/words"]
    command += ["-max_len=12000", "-len_control=0", "-timeout=60", "-malloc_limit_mb=512"]
    command += ["-entropic=0", "-print_final_stats=1", f"-artifact_prefix={folder}/faults/"]
    command += [f"{folder}/corpus", f"{folder}/seeds", *([] if given.seconds else ["-runs=0"])]

    spent, executions, faults, edges = 0.0, 0, 0, 0
    while True:
        log = folder / "log"
        code, used = run_once(command, log, given.seconds - spent if given.seconds else 3600)
        text = log.read_text(errors="replace")
        spent += used
        executions += sum(map(int, re.findall(r"number_of_executed_units: (\d+)", text)))
        edges = max([edges, *map(int, re.findall(r" cov: (\d+)", text))])
        if code != 0:
            faults += 1
            saved = re.findall(r"Test unit written to (\S+)", text)
            kept = log.replace(f"{saved[0]}.log") if saved else log
            print(f"{target}: a fault; see {kept}", flush=True)
            if not given.seconds:
                print(text[-6000:])
        if code == 0 or spent >= given.seconds or "INITED" not in text:
            break
    print(f"{target}: {spent:.0f} s, {executions} executions, {edges} edges, {faults} faults")
    return faults == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"any of {', '.join(TARGETS)}; by default all")
    parser.add_argument(
        "--seconds", type=int, default=600, help="processor time for each; 0 only runs the seeds"
    )
    parser.add_argument(
        "--folder", type=Path, default="build/corpora", help="for corpora and faults"
    )
    parser.add_argument("--fuzzer", type=Path, default="build/sanitize/tests/fuzz/fuzzer")
    parser.add_argument("--program", type=Path, default="build/streamproof", help="writes seeds")
    given = parser.parse_args()
    if unknown := set(given.targets) - set(TARGETS):
        parser.error(f"there is no target {min(unknown)}")
    given.program = given.program.resolve()
    passed = [fuzz(target, given) for target in given.targets or TARGETS]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
