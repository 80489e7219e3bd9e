"""Runs the commands of action.yml, the pre-commit hooks and recipes/, as read from those files.

The runners of GitHub and GitLab and `srun` are stand-ins. pip, git and pre-commit are real, but the
project that they install only wraps the built program: ../package builds the real wheel.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import recorders
from ci_support import (
    CHOICES,
    RACE,
    SAFE,
    catalogue,
    clean_environment,
    commit,
    git,
    read_commands,
    read_junit,
    read_sarif,
    state,
    write,
)
from support import PROGRAM, ROOT

pytestmark = pytest.mark.usefixtures("repo")
RECIPES = ROOT / "recipes"
INSTALLED = Path(PROGRAM).resolve().parent
BARE_PATH = os.pathsep.join(
    folder for folder in os.get_exec_path() if not Path(folder, "streamproof").exists()
)

BACKEND = """\
import zipfile

def build_wheel(folder, *_, **__):
    name = "streamproof-0-py3-none-any.whl"
    with zipfile.ZipFile(f"{folder}/{name}", "w") as wheel:
        script = zipfile.ZipInfo("streamproof-0.data/scripts/streamproof")
        script.external_attr = 0o100755 << 16
        wheel.writestr(script, open("wrapper").read())
        info = "streamproof-0.dist-info/"
        package = "Metadata-Version: 2.1\\nName: streamproof\\nVersion: 0\\n"
        wheel.writestr(info + "METADATA", package)
        wheel.writestr(info + "WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr(info + "RECORD", "")
    return name
"""

SRUN = """\
#!/bin/bash
export SLURM_STEP_ID=$$ SLURM_STEP_NUM_TASKS=2 SLURM_STEP_TASKS_PER_NODE=2
SLURM_PROCID=1 SLURM_LOCALID=1 "$@" &
SLURM_PROCID=0 SLURM_LOCALID=0 "$@"
first=$?
wait $!
second=$?
exit $((first > second ? first : second))
"""


def load(path):
    return YAML(typ="safe").load(path)


def execute(*words, **environment):
    return subprocess.run(
        words, env=clean_environment(**environment), capture_output=True, text=True, timeout=600
    )


def succeeds(*words):
    outcome = execute(*words)
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr


@pytest.fixture
def source(tmp_path):
    """A repository with the real action and hooks, whose wheel runs the built program."""
    folder = tmp_path / "source"
    system = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    write(folder / "pyproject.toml", system)
    write(folder / "backend.py", BACKEND)
    write(folder / "wrapper", f'#!/bin/sh\nexec "{INSTALLED}/streamproof" "$@"\n')
    for name in ["action.yml", ".pre-commit-hooks.yaml"]:
        shutil.copy(ROOT / name, folder)
    git("init", "-q", cwd=folder)
    commit(folder)
    return folder


class Job:
    """Runs the action's shell steps as a runner would. The steps of the cache are only noted."""

    def __init__(self, temp, action=ROOT, path=f"{INSTALLED}:{BARE_PATH}", context=None):
        self.temp, self.action, self.path = temp, action, path
        self.context = context or {}
        self.used = []
        self.summary = write(temp / "summary", "")

    def evaluate(self, expression):
        if "&&" in expression:
            return all(map(self.evaluate, expression.split("&&")))
        if compared := re.fullmatch(r"(.*)!= '(.*)'\s*", expression):
            return self.evaluate(compared[1]) != compared[2]
        values = [self.context.get(name.strip(), "") for name in expression.split("||")]
        return next(filter(None, values), "")

    def expand(self, text):
        return re.sub(r"\$\{\{(.*?)\}\}", lambda found: self.evaluate(found[1]), text)

    def run_step(self, step):
        outputs, paths = write(self.temp / "outputs", ""), write(self.temp / "paths", "")
        outcome = execute(
            *["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
            PATH=self.path,
            RUNNER_TEMP=self.temp,
            GITHUB_ACTION_PATH=self.action,
            GITHUB_OUTPUT=outputs,
            GITHUB_PATH=paths,
            GITHUB_STEP_SUMMARY=self.summary,
            **{name: self.expand(value) for name, value in step.get("env", {}).items()},
        )
        self.path = ":".join([*paths.read_text().splitlines(), self.path])
        for line in outputs.read_text().splitlines():
            name, value = line.split("=", 1)
            self.context[f"steps.{step['id']}.outputs.{name}"] = value
        return outcome

    def use(self, **inputs):
        action = load(ROOT / "action.yml")
        for name, declared in action["inputs"].items():
            self.context[f"inputs.{name}"] = inputs.pop(name, declared.get("default"))
        assert not inputs
        for step in action["runs"]["steps"]:
            if "if" in step and not self.evaluate(step["if"]):
                continue
            if "uses" in step:
                self.used.append(step["uses"].partition("@")[0])
                continue
            outcome = self.run_step(step)
            assert outcome.returncode == 0 or step.get("id") == "run", outcome.stderr
        self.outputs = {name: self.expand(out["value"]) for name, out in action["outputs"].items()}
        assert self.outputs["exit-code"] == str(outcome.returncode), outcome.stderr
        self.commands = read_commands(outcome.stdout + outcome.stderr)
        return outcome.returncode


def inputs_of(job):
    steps = load(RECIPES / "github.yml")["jobs"][job]["steps"]
    (step,) = [step for step in steps if step.get("uses") == "OWNER/streamproof@COMMIT"]
    return step["with"]


def lose_overlap():
    """Commits a spec, and then a change to it that is safe and slow. Gives the first commit."""
    write("specs/zero.yaml", catalogue("zero/zero2-5606.yaml"))
    base = commit()
    write("specs/zero.yaml", catalogue("zero/zero2-7371.yaml"))
    commit()
    return base


def test_actionlint_accepts_the_workflow_and_its_use_of_the_action():
    shutil.copy(ROOT / "action.yml", ".")
    workflow = (RECIPES / "github.yml").read_text().replace("OWNER/streamproof@COMMIT", "./")
    write(".github/workflows/streamproof.yml", workflow)
    succeeds(ROOT / "scripts" / "actionlint")
    write(".github/workflows/streamproof.yml", workflow.replace("command:", "comand:"))
    assert '"comand" is not defined' in execute(ROOT / "scripts" / "actionlint").stdout


def test_the_files_fit_their_schemas():
    for schema, file in [("github-actions", "action.yml"), ("gitlab-ci", "recipes/gitlab.yml")]:
        succeeds(sys.executable, "-m", "check_jsonschema", "--builtin-schema", schema, ROOT / file)
    succeeds(
        sys.executable, "-m", "pre_commit", "validate-manifest", ROOT / ".pre-commit-hooks.yaml"
    )


def test_the_scripts_pass_shellcheck_and_interpolate_nothing():
    steps = load(ROOT / "action.yml")["runs"]["steps"]
    scripts = [write(f"{n}.sh", step["run"]) for n, step in enumerate(steps) if "run" in step]
    assert not any("${{" in script.read_text() for script in scripts)
    succeeds("shellcheck", "--shell=bash", *scripts, RECIPES / "replay.sbatch")


def test_the_scan_job_annotates_and_leaves_reports(tmp_path):
    write("specs/a.yaml", RACE)
    job = Job(tmp_path)
    assert job.use(**inputs_of("scan")) == 1
    assert [command.properties["file"] for command in job.commands] == ["specs/a.yaml"]
    assert len(read_sarif(Path(job.outputs["sarif"]).read_text())["results"]) == 1
    assert state(read_junit(Path(job.outputs["junit"]).read_text())["specs/a.yaml"]) == "failure"
    assert job.used == []
    write("specs/a.yaml", CHOICES)
    assert job.use(**inputs_of("scan")) == 0
    assert job.use(paths="specs", arguments="--budget\n  1\n") == 3


def test_the_gate_job_fetches_the_base_into_a_shallow_clone(tmp_path, repo, monkeypatch):
    base = lose_overlap()
    git("clone", "-q", "--depth=1", repo.as_uri(), str(tmp_path / "clone"))
    monkeypatch.chdir(tmp_path / "clone")
    job = Job(tmp_path, context={"github.event.pull_request.base.sha": base})
    assert job.use(**inputs_of("gate")) == 1
    assert job.commands[0].properties["title"] == "streamproof lost-overlap"
    assert job.summary.read_text().startswith("## streamproof gate: fail")
    assert job.use(**inputs_of("gate"), base="HEAD") == 0


@pytest.fixture
def forked_python():
    with recorders.forking("cpu") as record:
        yield record.python


def test_the_jobs_for_real_code_fail_on_a_new_race(tmp_path, forked_python):
    python = shlex.join(map(str, forked_python))
    write(tmp_path / "bin/python", f'#!/bin/sh\nexec {python} "$@"\n').chmod(0o755)
    write(tmp_path / "bin/pip", "#!/bin/sh\n").chmod(0o755)  # the tests have their own PyTorch
    path = f"{tmp_path}/bin:{INSTALLED}:{BARE_PATH}"
    racy = (ROOT / "examples/train.py").read_text()
    wait = "    reduction.wait_stream(compute)\n"
    write("train.py", racy.replace(wait, wait + "    compute.wait_stream(reduction)\n"))
    base = commit()
    write("train.py", racy)

    job = Job(tmp_path, path=path, context={"github.event.pull_request.base.sha": base})
    assert job.use(**inputs_of("gate-code")) == 1
    assert [job.commands[0].properties[key] for key in ("file", "line")] == ["train.py", "20"]
    assert job.summary.read_text().startswith("## streamproof gate: fail")

    script = "\n".join(load(RECIPES / "gitlab.yml")["streamproof-gate-code"]["script"])
    outcome = execute("sh", "-ec", script, PATH=path, CI_MERGE_REQUEST_DIFF_BASE_SHA=base)
    assert outcome.returncode == 1, outcome.stderr
    assert state(read_junit(Path("streamproof.xml").read_text())["train.py"]) == "failure"


def test_inputs_are_never_code(tmp_path):
    names = ["$(touch made); `touch made` *.yaml", "--strict"]
    for name in names:
        write(name, RACE)
    commit()
    job = Job(tmp_path)
    assert job.use(paths="\n".join(names)) == 1
    assert [command.properties["file"] for command in job.commands] == names
    for inputs in [
        {"command": "fix"},
        {"paths": " \n"},
        {"command": "gate"},
        {"record": "touch made"},
        {"command": "gate", "base": "HEAD", "record": "touch made"},
        {"command": "gate", "base": "$(touch made)"},
        {"command": "gate", "base": "--upload-pack=touch made"},
    ]:
        assert job.use(**{"paths": names[0]} | inputs) == 2
        assert [command.name for command in job.commands] == ["error"]
    assert job.use(command="gate", base="HEAD", paths="touch\nmade") == 2
    assert not Path("made").exists()


def test_the_action_installs_the_program_and_builds_it_once(tmp_path, source):
    write("specs/a.yaml", RACE)
    first = Job(tmp_path / "first", source, BARE_PATH)
    assert first.use(paths="specs") == 1
    assert first.used == ["actions/cache/restore", "actions/cache/save"]

    (source / "backend.py").unlink()
    shutil.copytree(first.temp / "streamproof/wheel", tmp_path / "second/streamproof/wheel")
    second = Job(
        tmp_path / "second", source, BARE_PATH, {"steps.restore.outputs.cache-hit": "true"}
    )
    assert second.use(paths="specs") == 1
    assert second.used == ["actions/cache/restore"]
    assert first.context["steps.find.outputs.key"] != second.context["steps.find.outputs.key"]


def test_the_hooks_stop_a_bad_spec(tmp_path, source):
    config = (RECIPES / "pre-commit.yaml").read_text() + "      - id: streamproof-test\n"
    config = config.replace("https://github.com/OWNER/streamproof", str(source))
    write(".pre-commit-config.yaml", config.replace("COMMIT", git("rev-parse", "HEAD", cwd=source)))
    write("other.yaml", "no: spec\n")

    def hooks(spec):
        write("specs/a b.yaml", spec)
        git("add", "-A")
        words = [sys.executable, "-m", "pre_commit", "run"]
        outcome = execute(*words, PATH=BARE_PATH, PRE_COMMIT_HOME=tmp_path / "hooks")
        return re.findall(r"\.\.\.(Passed|Failed)", outcome.stdout)

    assert hooks("expect: write-after-read\n" + RACE) == ["Failed", "Passed"]
    assert hooks("expect: write-after-read\n" + SAFE) == ["Passed", "Failed"]


def test_the_gitlab_jobs_leave_their_report(tmp_path, source):
    base = lose_overlap()
    revision = git("rev-parse", "HEAD", cwd=source)
    pipeline = load(RECIPES / "gitlab.yml")
    succeeds(sys.executable, "-m", "venv", tmp_path / "image")
    for name, code, case in [
        ("streamproof-gate", 1, "failure"),
        ("streamproof-check", 0, "passed"),
    ]:
        job = pipeline[pipeline[name]["extends"]] | pipeline[name]
        address = job["variables"]["STREAMPROOF_SOURCE"].replace("COMMIT", revision)
        outcome = execute(
            *["sh", "-ec", "\n".join(job["before_script"] + job["script"])],
            PATH=f"{tmp_path}/image/bin:{BARE_PATH}",
            STREAMPROOF_SOURCE=address.replace(
                "https://github.com/OWNER/streamproof", source.as_uri()
            ),
            CI_MERGE_REQUEST_DIFF_BASE_SHA=base,
        )
        assert "specs/zero.yaml" in outcome.stdout, outcome.stderr
        assert outcome.returncode == code
        cases = read_junit(Path(job["artifacts"]["reports"]["junit"]).read_text())
        assert state(cases["specs/zero.yaml"]) == case


@pytest.mark.parametrize(
    ("specs", "code", "verdicts"),
    [
        (["safe"], 0, []),
        (["race"], 1, ["confirmed"]),
        (["race", "safe"], 0, ["confirmed", "not-reproduced"]),
        (["race", "race"], 1, ["confirmed", "confirmed"]),
        (["missing"], 2, []),
    ],
)
def test_the_slurm_job_replays_a_fault_and_its_fix(tmp_path, specs, code, verdicts):
    write("race", RACE)
    write("safe", SAFE)
    write(tmp_path / "bin/srun", SRUN).chmod(0o755)
    outcome = execute(
        *["bash", RECIPES / "replay.sbatch", *specs],
        PATH=f"{tmp_path}/bin:{INSTALLED}:{BARE_PATH}",
        STREAMPROOF_BACKEND="cpu",
        SLURM_JOB_ID=os.getpid(),
    )
    assert outcome.returncode == code, outcome.stdout + outcome.stderr
    assert (
        re.findall(r"^\S.*: (confirmed|not-reproduced)", outcome.stdout, re.MULTILINE) == verdicts
    )
