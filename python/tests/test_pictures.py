"""The SVG and Perfetto files, and which commands give pictures. test_page.py has the browser."""

import json
import xml.etree.ElementTree as ET

import pytest

import support
from pictures import FIXED, HOSTILE_NAMES, RACY, hostile_spec, long_spec, picture

SVG = "{http://www.w3.org/2000/svg}"


def texts(svg):
    return ["".join(text.itertext()) for text in ET.fromstring(svg).iter(SVG + "text")]


def test_the_catalogue_has_a_picture_of_each_verdict():
    for spec in sorted((support.ROOT / "specs").rglob("*.yaml")):
        outcome = support.run("check", spec, "--format", "svg")
        assert outcome.returncode in (0, 1), outcome.stderr
        assert texts(outcome.stdout)[0].startswith("unsafe" if outcome.returncode else "safe"), spec
        assert 'class="lane"' in outcome.stdout, spec


def test_a_race_is_drawn_with_its_lines_and_its_fix():
    words = texts(picture("check", RACY, "--format", "svg", code=1))
    assert "backward2 overwrites ipg[0] while all_reduce reads it" in words
    assert "the missing wait" in words
    assert "memory of ipg[0]" in words
    assert any(word.endswith("all_reduce(ipg[index], time=comm)") for word in words)
    assert any(word.startswith("Fix: add default.wait_stream(reduction)") for word in words)


@pytest.mark.parametrize("form", ["html", "svg"])
@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["check", RACY], 1, "The corrupting order"),
        (["check", FIXED], 0, "The verdict covers all of them"),
        (["simulate", RACY], 0, "in which a race fires"),
        (["simulate", RACY, "--set", "comm=1ms"], 0, "no race happens to fire"),
        (["simulate", "specs/litmus/match-receive-first.yaml"], 0, "this run hangs"),
        (["gate", FIXED, RACY], 1, "new write-after-read"),
        (["gate", RACY, FIXED], 0, "fixed write-after-read"),
        (["gate", FIXED, "specs/zero/zero2-7371-device-sync.yaml"], 1, "the wait that costs"),
        (["replay", RACY, "--backend", "cpu"], 1, "confirmed: write-after-read"),
        (["replay", RACY, "--backend", "cpu", "--against", FIXED], 0, "cannot be forced"),
        (["replay", "specs/hangs/stalled-host.yaml", "--backend", "cpu"], 1, "Who waits for"),
    ],
)
def test_each_command_keeps_its_exit_code_and_repeats_itself(form, arguments, code, words):
    first = picture(*arguments, "--format", form, code=code)
    assert words in first
    assert picture(*arguments, "--format", form, code=code) == first


def test_an_unfinished_search_is_not_drawn_as_safe(tmp_path):
    spec = tmp_path / "choices.yaml"
    spec.write_text(
        "program:\n  - n = 0\n  - for i in range(30):\n      - n = 2 * n + choose([0, 1])\n"
        '  - kernel(f"k{n}")\n'
    )
    words = texts(picture("check", spec, "--budget", "10", "--format", "svg", code=3))
    assert words[0].startswith("incomplete")
    assert "One of the runs. It is no proof that the others are safe" in words


def test_a_recording_shows_what_an_incidental_sync_hides(tmp_path):
    records = [
        {"format": "streamproof-recording", "version": 1, "rank": 0, "ranks": 1},
        ["site", 1, "train.py", 7, 7, "step", "loss.item()"],
        ["stack", 1, [1]],
        ["stream", 2, "side"],
        ["allocate", 1, 1, 1, 4, "f32", "x"],
        ["work", 1, "fill_", 1, [["w", 1, 0, 4]]],
        ["sync_stream", 1, "timer", 1],
        ["work", 1, "sum", 2, [["r", 1, 0, 4]]],
    ]
    (tmp_path / "rank-0.jsonl").write_text("".join(json.dumps(line) + "\n" for line in records))
    words = texts(picture("check", tmp_path, "--format", "svg", code=3))
    assert "If C stopped waiting: B could start before A has ended" in words
    assert "sum reads x before fill_ has written it" in words


def test_names_stay_text_in_svg_and_perfetto(tmp_path):
    spec = hostile_spec(tmp_path)
    svg = picture("simulate", spec, "--format", "svg", "--perfetto", tmp_path / "trace.json")
    tags = {element.tag.removeprefix(SVG) for element in ET.fromstring(svg).iter()}
    assert tags == {*"svg title style defs pattern rect text tspan path circle g".split()}
    assert any(HOSTILE_NAMES[0] in word for word in texts(svg))
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert set(HOSTILE_NAMES) <= {event["name"] for event in events}


def test_the_svg_of_a_long_run_stays_small(tmp_path):
    svg = picture("simulate", long_spec(tmp_path, 20_000), "--format", "svg")
    assert len(svg) < 100_000
    assert any(word.startswith("not drawn: 10000 arrows") for word in texts(svg))


def flows_of(events):
    """Ties each end of a flow to the slice that is open on its track, in order of time."""
    opened, sources, flows = {}, {}, []
    for event in sorted((e for e in events if e["ph"] != "M"), key=lambda e: e["ts"]):
        track = event["pid"], event["tid"]
        last = opened.get(track)
        if event["ph"] == "X":
            assert last is None or last["ts"] + last["dur"] <= event["ts"] + 1e-6
            opened[track] = event
        elif event["ph"] == "s":
            sources[event["id"]] = last
        else:
            assert (event["ph"], event["bp"]) == ("f", "e")
            flows.append((sources.pop(event["id"]), last))
    assert not sources
    return flows


def test_perfetto_has_the_run_with_a_flow_for_each_wait(tmp_path):
    file = tmp_path / "trace.json"
    report = picture("simulate", RACY, "--set", "buckets=3", "--format", "json", "--perfetto", file)
    events = json.loads(file.read_text())["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    step = json.loads(report)["results"][0]["step_us"]
    assert max(event["ts"] + event["dur"] for event in slices) == pytest.approx(step)
    tracks = [event["args"]["name"] for event in events if event["name"] == "thread_name"]
    assert tracks == ["host", "default", "reduction"]
    assert [(a["name"], b["name"]) for a, b in flows_of(events)] == [
        ("backward0", "all_reduce"),
        ("backward1", "all_reduce"),
        ("backward2", "all_reduce"),
        ("backward2", "synchronize"),
        ("copy_", "synchronize"),
    ]


def test_every_flow_of_the_catalogue_runs_forward(tmp_path):
    picture("simulate", "specs", "--perfetto", tmp_path / "trace.json")
    assert len(flows_of(json.loads((tmp_path / "trace.json").read_text())["traceEvents"])) > 300


def test_a_failure_leaves_the_old_trace_alone(tmp_path):
    file = tmp_path / "trace.json"
    file.write_text("old")
    picture("simulate", RACY, "--set", "nothing=1", "--perfetto", file, code=2)
    assert file.read_text() == "old"
    outcome = support.run("simulate", support.ROOT / RACY, "--perfetto", tmp_path / "no" / "t.json")
    assert outcome.returncode == 2
    assert "t.json" in outcome.stderr


def test_a_profile_is_drawn_with_what_it_cannot_show(tmp_path):
    def event(category, name, start, duration, **arguments):
        return {
            "ph": "X",
            "cat": category,
            "name": name,
            "pid": 0,
            "tid": 7,
            "ts": start,
            "dur": duration,
            "args": {"correlation": 1, **arguments},
        }

    events = [
        event("cuda_runtime", "cudaLaunchKernel", 0, 5),
        event("kernel", "gemm", 10, 100, stream=7, device=0),
    ]
    (tmp_path / "trace.json").write_text(json.dumps({"schemaVersion": 1, "traceEvents": events}))
    words = texts(picture("check", tmp_path / "trace.json", "--format", "svg", code=3))
    assert words[0].startswith("incomplete")
    assert {"gemm", "stream 7"} <= set(words)
    assert any(word.startswith("races were not checked") for word in words)


def test_a_baseline_s_findings_are_named_and_a_page_can_stand_beside_the_text(tmp_path):
    baseline, page = tmp_path / "known.json", tmp_path / "page.html"
    support.run("check", RACY, "--write-baseline", baseline, cwd=support.ROOT)
    text = picture("check", RACY, "--baseline", baseline, "--report", f"html={page}")
    assert text.startswith("known write-after-read")
    assert "known write-after-read" in page.read_text()
    assert '<span class="tag bad">unsafe</span>' in page.read_text()


def test_a_run_past_a_limit_keeps_its_verdict_and_is_refused_as_a_trace(tmp_path):
    spec = tmp_path / "slow.yaml"
    spec.write_text('program:\n  - for i in range(5000):\n      - kernel("k", time=1000s)\n')
    words = texts(picture("check", spec, "--format", "svg"))
    assert words[0].startswith("safe")
    assert "not drawn: this run lasts more than 52 days" in words
    picture("simulate", spec, "--perfetto", tmp_path / "trace.json", code=2)
    assert not (tmp_path / "trace.json").exists()
