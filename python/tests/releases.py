"""The verdicts that DeepSpeed's history calls for. As a script, it prints those that are found."""

import importlib
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import recorders
import support


@dataclass(frozen=True)
class Case:
    model: str
    ranks: int
    arguments: str = ""


CASES = {
    "small": Case("zero", 2),
    "big": Case("zero", 2, "--big"),
    "A": Case("zero", 4, "--big --bucket 1000"),
    "B": Case("zero", 2, "--big --no-reduce-scatter"),
    "zero1": Case("zero", 2, "--stage 1"),
    "zero3": Case("zero", 2, "--stage 3 --steps 4"),
    "zero3-no-timer": Case("zero", 2, "--stage 3 --steps 4 --no-timer"),
    "fused-adam": Case("zero", 2, "--fused-adam"),
    "offload": Case("zero", 2, "--offload"),
    "gpt2": Case("gpt2", 2),
    "colossal-1": Case("colossal", 2, "--stage 1"),
    "colossal-2": Case("colossal", 2),
    "colossal-3-ranks": Case("colossal", 3),
    "colossal-booster": Case("colossal", 2, "--booster"),
    "colossal-fp32": Case("colossal", 2, "--fp32-communication"),
}

RACE, FREED, BOTH = "race", "use-after-free", "race, use-after-free"
COLUMNS = ("small", "big", "A", "B")
EXPECTED = {
    "0.14.2": (RACE, BOTH, BOTH, BOTH),
    "0.14.3": ("safe", FREED, FREED, FREED),
    "0.17.4": (RACE, BOTH, FREED, BOTH),
    "0.17.5": ("safe", "safe", "safe", "safe"),
    "0.18.5": ("safe", FREED, FREED, FREED),
    "0.19.5": ("safe", "safe", FREED, FREED),
}


def summary(report):
    kinds = {kind if "-after-" not in kind or kind == FREED else RACE for kind in report.kinds}
    return ", ".join(sorted(kinds)) or report.verdict


def record_release(release, cases, folder):
    """Records each case into a folder of its name. A release needs a process of its own."""
    paths = [support.ROOT / "python", support.MODELS, support.install(release)]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, paths))}
    command = [sys.executable, __file__, "--record", folder, *cases]
    outcome = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert outcome.returncode == 0, outcome.stderr[-4000:]
    return folder


def record_cases(folder, names):
    import streamproof

    for name in names:
        case = CASES[name]
        for rank in range(case.ranks):
            with streamproof.record(folder / name, rank=rank, ranks=case.ranks):
                importlib.import_module(case.model).main(case.arguments.split())


def record_by_command(record, release, name, folder):
    """`record` is one of `recorders.forking`."""
    case = CASES[name]
    (folder / name).mkdir(parents=True)
    words = (support.MODELS / f"{case.model}.py", *case.arguments.split())
    outcome = record(folder / name, case.ranks, *words, packages=[release])
    assert outcome.returncode == 0, outcome.stderr[-4000:]
    return folder / name / "run"


def print_table(recorder, versions, scratch):
    print(
        f"\n| release, on {recorder} | "
        + " | ".join(COLUMNS)
        + " |\n|---"
        + "|---" * len(COLUMNS)
        + "|"
    )
    as_expected = True
    with recorders.forking(recorder) as record:
        for version in versions:
            runs = (
                record_by_command(record, f"deepspeed-{version}", case, scratch / version)
                for case in COLUMNS
            )
            found = tuple(summary(support.check(run)) for run in runs)
            note = "" if found == EXPECTED[version] else f" expected {EXPECTED[version]}"
            print(f"| {version} | " + " | ".join(found) + f" |{note}", flush=True)
            as_expected &= not note
    if {"0.14.3", "0.17.5"} <= set(versions):
        outcome = support.run("gate", scratch / "0.14.3/small/run", scratch / "0.17.5/small/run")
        print(f"\ngate from 0.14.3 to 0.17.5 exits {outcome.returncode}:\n{outcome.stdout}")
        as_expected &= outcome.returncode == 1
    return as_expected


def main(arguments):
    if arguments[:1] == ["--record"]:
        return record_cases(Path(arguments[1]), arguments[2:])
    if not set(arguments) <= EXPECTED.keys():
        return "the table has these releases: " + " ".join(EXPECTED)
    with tempfile.TemporaryDirectory() as scratch:
        versions = arguments or list(EXPECTED)
        tables = [
            print_table(name, versions, Path(scratch, name)) for name in ("virtual-gpu", "cpu")
        ]
        return 0 if all(tables) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
