"""What a command prints and writes depends on its input, and on nothing else about the machine."""

import os
import subprocess
import sys

import pytest

import jobs

EVERY_JOB = [
    *jobs.in_every_format(jobs.JOBS),
    *jobs.WRITERS,
    "gate --base HEAD recording specs",
    "--help",
]
MISTAKES = ["check missing.yaml", "check racy.yaml --set buckets=1,5", "gate --base HEAD@{9} specs"]


@pytest.fixture(scope="module")
def machines(tmp_path_factory):
    """For each, its environment and a command to run under."""
    locales = tmp_path_factory.mktemp("locales")

    def in_locale(language, encoding, zone, **more):
        name = f"{language}.{encoding}"
        subprocess.run(["localedef", "-i", language, "-f", encoding, locales / name], check=True)
        names = {"LC_ALL": name, "LANG": name, "LANGUAGE": language}
        environment = {**os.environ, **names, "LOCPATH": str(locales), "TZ": zone, **more}
        assert subprocess.check_output(["locale", "decimal_point"], env=environment) == b",\n"
        return environment

    one_core = ("taskset", "--cpu-list", str(min(os.sched_getaffinity(0))))
    return [
        ({**os.environ, "LC_ALL": "C", "TZ": "UTC0"}, ()),
        # Fresh memory holds a pattern, so a read of it shows.
        (in_locale("de_DE", "UTF-8", "NPT-5:45", MALLOC_PERTURB_="165", COLUMNS="20"), one_core),
        # Mapped blocks go down in memory and not up, which turns any order by address around.
        (in_locale("tr_TR", "ISO-8859-9", "LINT-14", MALLOC_MMAP_THRESHOLD_="0"), ()),
    ]


def the_one_result(job, machines, tmp_path, prepare=lambda folder: None):
    results = []
    for number, (environment, under) in enumerate(machines):
        folder = jobs.lay_out_inputs(tmp_path / "work")
        prepare(folder)
        outcome = jobs.run(job, folder, under, env=environment)
        files = {name: data for name, data in jobs.contents(folder).items() if name[:4] != ".git"}
        results.append((outcome.returncode, outcome.stdout, outcome.stderr, files))
        folder.rename(tmp_path / f"machine{number}")
    for other in results[1:]:
        assert other == results[0]
    return results[0]


def commit_if_needed(job):
    return jobs.commit if "--base" in job else lambda folder: None


@pytest.mark.parametrize("job", EVERY_JOB)
def test_a_job_gives_the_same_bytes_everywhere(job, machines, tmp_path):
    code, out, errors, files = the_one_result(job, machines, tmp_path, commit_if_needed(job))
    assert code in (0, 1, 3), errors
    assert out or "OUT" in files


@pytest.mark.parametrize("job", MISTAKES)
def test_a_mistake_gives_the_same_bytes_everywhere(job, machines, tmp_path):
    code, _, errors, _ = the_one_result(job, machines, tmp_path, commit_if_needed(job))
    assert (code, b"error: " in errors) == (2, True)


def test_a_recording_has_the_same_bytes_everywhere(machines, tmp_path):
    def write_script(folder):
        text = "import torch\ngröße = torch.ones(8, device='cuda')\ngröße.mul_(0.5)\n"
        (folder / "übung.py").write_text(text, encoding="utf-8")

    python = ["env", "-u", "MALLOC_MMAP_THRESHOLD_", sys.executable]
    job = ["record", "-o", "run", "--", *python, "übung.py"]
    code, _, errors, files = the_one_result(job, machines, tmp_path, write_script)
    assert code == 0, errors
    assert rb'"\u00fcbung.py"' in files["run/rank-0.jsonl"]
