#!/usr/bin/env python3
"""Measures how fast `explore` visits classes, and that its memory does not grow with them.

The peer is the same machine without reduction. Usage: bench/explore.py [PROGRAM]
"""

import json
import sys

from usage import PROGRAM, ROOT, run, table

SPEC = ROOT / "specs/zero/zero2-before-5606.yaml"

# Ranks, buckets, further flags.
CASES: list[tuple[int, int, list[str]]] = [
    (1, 10, ["--no-reduction"]),
    (1, 10, []),
    (1, 12, []),
    (1, 14, []),
    (2, 8, []),
    (1, 100, ["--max-classes", "1000000"]),
]


def measure(program: str, ranks: int, buckets: int, flags: list[str]) -> list[object]:
    command = [program, "explore", str(SPEC), "--format", "json", "--timeout", "60", *flags]
    command += ["--set", f"ranks={ranks}", "--set", f"buckets={buckets}"]
    done = run(command, codes=[1])
    result = json.loads(done.output)["results"][0]
    classes = int(result["classes"] or result["visited"])
    given = [ranks, buckets, f"`{' '.join(flags)}`" if flags else ""]
    counts = [f"{result['visited']:,}", f"{classes:,}"]
    cost = [f"{done.seconds:.2f} s", f"{classes / done.seconds:,.0f}", f"{done.mebibytes:.1f} MiB"]
    return [*given, *counts, *cost]


def main() -> None:
    program = sys.argv[1] if len(sys.argv) > 1 else PROGRAM
    header = ["ranks", "buckets", "flags", "runs visited", "classes", "time", "classes/s", "memory"]
    table(header, (measure(program, *case) for case in CASES))


if __name__ == "__main__":
    main()
