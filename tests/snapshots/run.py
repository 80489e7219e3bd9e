#!/usr/bin/env python3
"""Holds what each command prints, writes and exits with to the files in expected/.

Each file of cases/ lists command lines, which run in a folder that holds copies of the inputs.
`a{1,2}` stands for a line with each, and `@specs/zero` for a line with each spec of that folder.
A line that starts with `~` keeps only a digest of its output.
"""

import argparse
import difflib
import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
# Every page has the same scripts, which the browser's tests cover.
PAGE_CODE = re.compile(rb"<script>.*?</script>|'sha256-[^']*'", re.DOTALL)


def lay_out_inputs(folder):
    shutil.copytree(ROOT / "specs", folder / "specs")
    shutil.copytree(ROOT / "tests/fixtures", folder / "tests/fixtures")
    shutil.copytree(HERE / "inputs", folder, dirs_exist_ok=True)
    shutil.copy(ROOT / "specs/zero/zero2-before-5606.yaml", folder / "racy.yaml")
    shutil.copy(ROOT / "specs/zero/zero2-5606.yaml", folder / "safe.yaml")


def expand(line):
    if found := re.search(r"\{([^{}]*,[^{}]*)\}", line):
        choices = found[1].split(",")
    elif found := re.search(r"@(specs\S*)", line):
        specs = (ROOT / found[1]).rglob("*.yaml")
        choices = sorted(str(path.relative_to(ROOT)) for path in specs)
    else:
        return [line]
    before, after = line[: found.start()], line[found.end() :]
    return [case for choice in choices for case in expand(before + choice + after)]


def transcript(program, case, folder):
    """The word OUT names a file or a folder that the command writes."""
    out = folder / f"out-{hashlib.sha256(case.encode()).hexdigest()[:8]}"
    words = shlex.split(case.replace("OUT", out.name))
    ran = subprocess.run([program, *words], cwd=folder, capture_output=True, timeout=600)
    text = ran.stdout + (b"--- standard error\n" + ran.stderr if ran.stderr else b"")
    for path in [out, *sorted(out.rglob("*"))]:
        if path.is_file():
            text += f"--- {path.relative_to(folder)}\n".encode() + path.read_bytes()
    text = text.replace(out.name.encode(), b"OUT").replace(bytes(folder), b"FOLDER")
    text = PAGE_CODE.sub(b"", text)
    return ran.returncode, text.decode(errors="backslashreplace")


def snapshot(program, case, folder, whole):
    line = case.removeprefix("~ ")
    code, text = transcript(program, line, folder)
    if case != line and not whole:
        return f"{hashlib.sha256(text.encode()).hexdigest()[:12]} exit {code}: {line}\n"
    return f"$ streamproof {line}\n{text}--- exit {code}\n\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="files of cases/, such as `check`; default: all")
    parser.add_argument("--program", default=os.getenv("STREAMPROOF", ROOT / "build/streamproof"))
    parser.add_argument("--update", action="store_true", help="rewrite expected/")
    parser.add_argument("--print", action="store_true", help="print all output, with no digests")
    given = parser.parse_args()
    program = Path(given.program).resolve()
    differing = []
    with tempfile.TemporaryDirectory() as temporary, ThreadPoolExecutor(os.cpu_count()) as pool:
        folder = Path(temporary).resolve()
        lay_out_inputs(folder)
        for name in given.names or sorted(path.stem for path in (HERE / "cases").iterdir()):
            lines = (HERE / f"cases/{name}.txt").read_text().splitlines()
            cases = [case for line in lines if line and line[0] != "#" for case in expand(line)]
            got = "".join(pool.map(lambda c: snapshot(program, c, folder, given.print), cases))
            stored = HERE / f"expected/{name}.txt"
            if given.print:
                sys.stdout.write(got)
            elif given.update:
                stored.write_bytes(got.encode())
            elif (wanted := stored.read_bytes().decode()) != got:
                differing.append(name)
                sides = wanted.splitlines(keepends=True), got.splitlines(keepends=True)
                sys.stdout.writelines(difflib.unified_diff(*sides, str(stored), str(program)))
    if differing:
        sys.exit(f"snapshots differ: {' '.join(differing)}; if that is meant, run with --update")


if __name__ == "__main__":
    main()
