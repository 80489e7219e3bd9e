"""A user's names stay text: every command, in every format that its help lists."""

import json
import os
import pickle
import pty
import re
import subprocess
import sys
import tty
from html.parser import HTMLParser
from xml.etree import ElementTree

import cmarkgfm
import pytest

from ci_support import read_commands, read_junit, read_sarif, write, write_recording, write_trace
from support import PROGRAM, run

MARK = "Zq7"
CONTROLS = "\x1b[2J\x07\x08\x7f\x9b\x85\r\n::group::x\n\u202e\u2066\u2028\ufffe"
MARKUP = "<zq>]]>--&lt;\"'`|\\N{0}[a](b)%0A##[group] www.example.com @a a@example.com *"
NAME = MARK + CONTROLS + MARKUP
FILE = f"::group::{NAME}\udcff"  # the last is a byte that is no UTF-8
SOURCE = MARK + "\t\u202e\u2066<zq>]]>&lt;##[group]"  # what YAML takes without an escape
UNPRINTABLE = re.compile("[\0-\t\v-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]")
OWN_CODES = re.compile(r"\x1b\[(0|1|2|1;3[123])m|\r?\x1b\[K|\r(?=exploring)")

HEADER = {
    "name": NAME,
    "about": NAME,
    "ranks": 2,
    "params": {"n": NAME},
    "sweep": {"n": [NAME]},
    "streams": ["side"],
    "buffers": {"x": 8, "y": 8},
    "expect": "safe",
}
READ = ["with side:", "    - all_reduce(x, tag=n, time=1ms)", "kernel(n, writes=y)"]
WAIT = f"default.wait_stream(side if '{SOURCE}' else side)"
WRITE = f"kernel(n + '{SOURCE}', writes=x, time=1ms)"
PROGRAMS = {
    "safe": [*READ, WAIT, WRITE, WAIT],
    "slow": [*READ[:2], WAIT, READ[2], WRITE],
    "race": [*READ, WRITE],
    "hang": ["all_reduce(x, tag=choose([n, n + n]))"],
    "value": ["kernel(n, writes=x)", "assert_sum(x, [n + n])", "assert choose([1, 0]), n"],
    "free": [
        "z = empty(8)",
        "with side:",
        "    - kernel(n, reads=z)",
        "free(z)",
        "kernel(n, reads=z)",
    ],
    "error": [f"kernel('{SOURCE}', reads=x, time=n)"],
    "syntax": [f"kernel('{SOURCE}' \u202e"],
}
SPECS = [f"{FILE}{name}.yaml" for name in PROGRAMS]
SAFE, SLOW, RACE = SPECS[:3]
KEY, RECORDING, TRACE, DUMPS, KNOWN = (FILE + end for end in ["k.yaml", "r", "t", "d", "b"])
INPUTS = [*SPECS, KEY, RECORDING, TRACE, FILE + "missing"]
EACH = [[name] for name in INPUTS] + [[RACE, f"--set={FILE}=1"], [RACE, f"--{FILE}"]]
ARGUMENTS = {
    "audit": EACH,
    "check": [
        *EACH,
        [RACE, "--baseline", KNOWN],
        [RACE, "--write-baseline", FILE + "w", "--counterexamples", FILE + "c"],
    ],
    "diagnose": [[DUMPS], [RACE]],
    "explore": EACH,
    "fix": [*EACH, [RACE, "-o", FILE + "o"]],
    "gate": [
        *([SAFE, name] for name in SPECS),
        *([name, name] for name in [RACE, RECORDING, TRACE]),
        [RACE, SAFE],
        ["--base", FILE, RACE],
    ],
    "graph": EACH,
    "init": [[FILE + "i"], [RACE], ["--from", FILE]],
    "record": [["-o", FILE + "e", "--", sys.executable, "-c", ""], ["-o", "e", "--", FILE]],
    "replay": [
        [*words, "--backend=cpu"] for words in [*EACH, ["found"], [RACE, "--against", SAFE]]
    ],
    "show": [[f"found/{number}.json"] for number in range(8)],
    "simulate": [*EACH, [RACE, "--runs=3", "--jitter=50%"], [RACE, f"--scale={NAME}=2"]],
    "test": EACH,
}


def write_dumps(folder):
    """Rank 0 has issued a call that rank 1 has not."""
    folder.mkdir()
    entry = {"record_id": 0, "process_group": (NAME, NAME), "profiling_name": "nccl:" + NAME}
    entry |= {"collective_seq_id": 1, "p2p_seq_id": 0, "state": "scheduled", "retired": False}
    entry |= {"input_sizes": [[8]], "input_dtypes": [NAME]}
    entry |= {"frames": [{"filename": NAME, "line": 3, "name": NAME}]}
    for rank, entries in enumerate([[entry], []]):
        groups = {NAME: {"desc": NAME, "ranks": "[0, 1]"}}
        dump = {"version": "2.10", "pg_config": groups, "entries": entries}
        (folder / f"{FILE}_{rank}").write_bytes(pickle.dumps(dump, protocol=2))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("names")
    header = "".join(f"{key}: {json.dumps(value)}\n" for key, value in HEADER.items())
    for name, lines in zip(SPECS, PROGRAMS.values(), strict=True):
        items = [line if line.startswith(" ") else "- " + line for line in lines]
        write(folder / name, header + "program:\n" + "".join(f"  {item}\n" for item in items))
    write(folder / KEY, json.dumps({NAME: 1}))
    write_recording(folder / RECORDING, [NAME, NAME + "2"], caveat=NAME, name=NAME)
    write_trace(folder / TRACE, counts=(8, 9), name=NAME)
    write_dumps(folder / DUMPS)

    good = [*SPECS[:-2], RECORDING, TRACE]
    outcome = run("check", *good, "--write-baseline", KNOWN, cwd=folder)
    assert outcome.returncode != 2, outcome.stderr
    run("check", *good, "--counterexamples=found", cwd=folder)
    known = json.loads((folder / KNOWN).read_text())
    for entry in known["findings"]:
        entry.update(reason=NAME, input="")
    write(folder / KNOWN, json.dumps(known))
    for number, file in enumerate(sorted((folder / "found").iterdir())):
        file.rename(file.with_name(f"{number}.json"))
    return folder


def on_terminal(words, folder, colour):
    """Standard output, as a terminal gets it, and standard error. Both must be UTF-8."""
    ours, theirs = pty.openpty()
    tty.setraw(theirs)
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": "" if colour else "1"}
    with subprocess.Popen(
        [PROGRAM, *words], cwd=folder, env=environment, stdout=theirs, stderr=subprocess.PIPE
    ) as process:
        os.close(theirs)
        chunks = []
        with open(ours, "rb", buffering=0) as terminal, pytest.raises(OSError):
            while True:  # the end of a terminal's output is an error
                chunks.append(terminal.read(1 << 16))
        error = process.stderr.read().decode()
    assert process.returncode in range(4)
    assert "internal error" not in error
    return b"".join(chunks).decode(), error


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.names = set()
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.names.add(tag)


def judge_markdown(text):
    page = cmarkgfm.markdown_to_html_with_extensions(
        text, cmarkgfm.Options.CMARK_OPT_UNSAFE, ["table", "autolink", "strikethrough"]
    )
    own = "h2 h3 p blockquote strong code ul li table thead tbody tr th td"
    assert Tags(page).names <= set(own.split())
    assert MARK not in re.sub("<code>.*?</code>", "", page)


def judge_dot(text):
    drawn = subprocess.run(["dot", "-Tsvg"], input=text, capture_output=True, text=True, check=True)
    labels = [node.text for node in ElementTree.fromstring(drawn.stdout).findall(".//{*}text")]
    named = [label for label in labels if MARK in label]
    assert all("<zq>]]>--&lt;" in label and r"\N{0}" in label for label in named)


def judge_sarif(text):
    for result in read_sarif(text)["results"]:
        message = result["message"]["text"]
        assert not re.search(r"\]\((?!\d+\))|[{}]", message.replace("{{", "").replace("}}", ""))
        assert not UNPRINTABLE.search(message)


def judge_github(text):
    commands = read_commands(text)
    assert len(commands) == text.count("\n") - 1
    for command in commands:
        assert command.name in {"error", "warning", "notice"}
        assert set(command.properties) <= {"file", "line", "col", "title"}
        assert not UNPRINTABLE.search(command.message + str(command.properties))


def judge_tags(text):
    assert "zq" not in Tags(text).names


def judge_xml(text):
    assert not ElementTree.fromstring(text).findall(".//{*}zq")


def judge_junit(text):
    judge_xml(text)
    read_junit(text)


JUDGES = {
    "dot": judge_dot,
    "github": judge_github,
    "html": judge_tags,
    "json": json.loads,
    "junit": judge_junit,
    "markdown": judge_markdown,
    "sarif": judge_sarif,
    "svg": judge_xml,
    "text": str,
}


def commands_and_formats():
    listing = run("--help").stdout.partition("Subcommands:")[2]
    commands = re.findall(r"^  (\w+) ", listing, re.MULTILINE)
    assert set(commands) >= set(ARGUMENTS)
    for command in commands:
        formats = re.search(r"--format \w*:?\{(.*?)\}", run(command, "--help").stdout)
        for format in formats[1].split(",") if formats else [None]:
            yield command, format


@pytest.mark.parametrize(("command", "format"), list(commands_and_formats()))
def test_names_stay_text(folder, command, format):
    judge = JUDGES[format or ("dot" if command == "graph" else "text")]
    shown = {"out": 0, "error": 0}
    for arguments in ARGUMENTS.get(command, [[FILE]]):
        words = [command, *(["--format", format] if format else []), *arguments]
        for colour in [False, True] if format == "text" else [False]:
            out, error = on_terminal(words, folder, colour)
            plain = OWN_CODES.sub("", out) if colour else out
            assert not UNPRINTABLE.search(plain + error), words
            assert "\n::group::x" not in plain + error, words
            if format == "github":
                assert not read_commands(error), words
            if out:
                judge(out)
            shown["out"] += MARK in out
            shown["error"] += MARK in error
    assert shown["out" if format or command == "graph" else "error"] > 0
