"""The SVG and Perfetto files, and which commands give pictures. test_page.py has the browser."""

import json
import re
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


def folder_of(folder, *specs):
    for number, spec in enumerate(specs):
        (folder / f"{number:03}.yaml").write_text(spec)
    return folder


def two_kernels(waits):
    """No wait is a race, one is safe, and a second is a warning."""
    return (
        'streams: [side]\nbuffers: {x: 8}\nprogram:\n  - kernel("produce", writes=x, time=1ms)\n'
        + "  - side.wait_stream(default)\n" * waits
        + '  - with side:\n      - kernel("consume", reads=x, time=1ms)\n'
    )


RACE, SAFE, WARNED = map(two_kernels, range(3))
ENDLESS = (
    "program:\n  - n = 0\n  - for i in range(30):\n      - n = 2 * n + choose([0, 1])\n"
    '  - kernel(f"k{n}")\n'
)


def results(form, output):
    """The verdict, the heading without its folder, and the summary of each result, in order."""
    if form == "svg":
        found = [word.split(" · ", 2) for word in texts(output) if word.count(" · ") > 1]
    else:
        found = re.findall(
            r'<h2><span[^>]*>(.*?)</span> (.*)</h2>\n<p class="summary">(.*)</p>', output
        )
    return [(verdict, heading.split("/")[-1], summary) for verdict, heading, summary in found]


@pytest.mark.parametrize("form", ["html", "svg"])
@pytest.mark.parametrize(
    ("command", "last", "code", "worst", "total"),
    [
        (["check"], RACE, 1, "unsafe", "1 unsafe, 2 safe"),
        (["check"], WARNED, 0, "safe", "1 safe with warnings, 2 safe"),
        (["check", "--strict"], WARNED, 1, "fail", "1 failed by --strict, 2 safe"),
        (["check", "--budget", "10"], ENDLESS, 3, "incomplete", "1 incomplete, 2 safe"),
        (["simulate"], RACE, 0, "unsafe", "1 unsafe, 2 safe"),
        (["replay", "--backend", "cpu"], RACE, 1, "confirmed", "1 confirmed, 2 not-reproduced"),
    ],
)
def test_a_total_and_the_worst_result_lead(tmp_path, form, command, last, code, worst, total):
    output = picture(*command, folder_of(tmp_path, SAFE, SAFE, last), "--format", form, code=code)
    first, *rest = results(form, output)
    assert first == (worst, "3 results", total)
    assert [heading for _, heading, _ in rest] == ["002.yaml", "000.yaml", "001.yaml"]
    assert rest[0][0] == worst


@pytest.mark.parametrize(("form", "figures"), [("html", 200), ("svg", 4)])
@pytest.mark.parametrize("command", [["check"], ["check", "--strict"], ["simulate"]])
def test_a_late_error_takes_the_place_of_a_lighter_figure(tmp_path, form, figures, command):
    folder = folder_of(tmp_path, SAFE, *[WARNED] * figures, RACE)
    output = picture(*command, folder, "--format", form, code=int(command[0] == "check"))
    assert "The corrupting order" in output
    assert output.index("read-after-write") < output.index("redundant-sync")
    if command[0] == "check":
        assert "not drawn: 2 more pictures" in output
        assert "One of the runs" not in output


def test_kept_findings_do_not_crowd_out_a_new_one(tmp_path):
    def races(count):
        return "streams: [side]\nbuffers: {a: 8, b: 8, c: 8, d: 8}\nprogram:\n" + "".join(
            f'  - kernel("write_{name}", writes={name})\n'
            f'  - with side:\n      - kernel("read_{name}", reads={name})\n'
            for name in "abcd"[:count]
        )

    for name, specs in {"old": (races(3), SAFE), "new": (races(4), RACE)}.items():
        (tmp_path / name).mkdir()
        folder_of(tmp_path / name, *specs)
    svg = picture("gate", tmp_path / "old", tmp_path / "new", "--format", "svg", code=1)
    assert sum(word.startswith("new read-after-write") for word in texts(svg)) == 2


@pytest.mark.parametrize("form", ["html", "svg"])
def test_a_result_that_strict_fails_says_so(tmp_path, form):
    folder = folder_of(tmp_path, WARNED)  # a long path would wrap the line
    outcome = support.run("check", "000.yaml", "--strict", "--format", form, cwd=folder)
    assert outcome.returncode == 1
    [(verdict, _, summary)] = results(form, outcome.stdout)
    assert verdict == "fail"
    assert summary.startswith("--strict fails on warnings; safe")


def banded_scenes(*arguments, code=0):
    """For each scene with a band: the times of its two marked calls, and the band."""
    page = picture(*arguments, "--format", "html", code=code)
    data = json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])
    for scene in data["scenes"]:
        if scene["bands"]:
            bars = [scene["bars"][at : at + 12] for at in range(0, len(scene["bars"]), 12)]
            marked = {chr(bar[4]): (bar[5] + bar[6], bar[5] + bar[7]) for bar in bars if bar[4]}
            [band] = scene["bands"]
            yield marked["A"], marked["B"], band


@pytest.mark.parametrize(
    ("arguments", "code"), [(["gate", FIXED, RACY], 1), (["simulate", RACY], 0)]
)
def test_the_band_of_a_timed_run_is_where_both_marked_calls_run(arguments, code):
    a, b, band = next(banded_scenes(*arguments, code=code))
    assert (band["begin"], band["end"]) == (max(a[0], b[0]), min(a[1], b[1]))
    assert band["begin"] < band["end"]


@pytest.mark.parametrize(
    ("write", "label", "span"),
    [
        ("1ms", "write has ended before read even starts", (1_000_000, 1_000_000)),
        ("6ms", "write starts before read has ended", (5_000_000, 6_000_000)),
    ],
)
def test_a_call_that_overtakes_is_marked_with_what_it_meets_if_anything(
    tmp_path, write, label, span
):
    spec = f"""\
streams: [side]
buffers: {{x: 8}}
program:
  - with side:
      - kernel("delay", time=5ms)
      - for i in range(3):
          - kernel("read", reads=x, time=2ms)
  - kernel("write", writes=x, time={write})
"""
    _, _, band = next(banded_scenes("simulate", folder_of(tmp_path, spec)))
    assert band["label"] == label
    assert (band["begin"], band["end"]) == pytest.approx(span, abs=100_000)


@pytest.mark.parametrize("against", [[], ["--against", RACY]])
def test_a_replay_draws_the_earlier_call_held_until_the_later_has_ended(against):
    a, b, band = next(banded_scenes("replay", RACY, "--backend", "cpu", *against, code=1))
    assert b[1] < a[0]
    assert band["begin"] == band["end"] == b[1]


@pytest.mark.parametrize("form", ["html", "svg"])
def test_a_simulation_lists_what_each_wait_costs(tmp_path, form):
    output = picture("simulate", folder_of(tmp_path, SAFE), "--format", form)
    assert "wait_stream costs 995 us, and stalls for 1 ms in 1 call" in output
    assert "000.yaml:5" in output
