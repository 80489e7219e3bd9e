"""Runs the built program, and reads its reports."""

import functools
import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MODELS = Path(__file__).resolve().parent / "models"
PROGRAM = os.environ.get("STREAMPROOF", str(ROOT / "build" / "streamproof"))
TIMEOUT = 600


def run(*arguments, **options):
    command = [PROGRAM, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT, **options)


@dataclass
class Report:
    verdict: str
    findings: list
    caveats: str

    @property
    def errors(self):
        return [finding for finding in self.findings if finding["severity"] == "error"]

    @property
    def kinds(self):
        """Of the errors."""
        return {finding["kind"] for finding in self.errors}

    def warns(self, kind):
        return any(finding["kind"] == kind for finding in self.findings)


def check(folder):
    outcome = run("check", folder, "--format", "json")
    assert outcome.returncode in (0, 1, 3), outcome.stderr
    (result,) = json.loads(outcome.stdout)["results"]
    return Report(result["verdict"], result["findings"], json.dumps(result.get("caveats", [])))


def records(folder, rank=0):
    lines = (folder / f"rank-{rank}.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines[1:]]


@functools.cache
def install(release):
    """The folder that holds a release such as deepspeed-0.18.5."""
    script = ROOT / "scripts" / "python-env"
    python = subprocess.run([script, release], stdout=subprocess.PIPE, text=True, check=True).stdout
    return Path(python.strip()).parents[2] / release
