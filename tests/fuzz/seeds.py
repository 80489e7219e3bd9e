"""First inputs and dictionaries for the fuzz targets, from the catalogue, tests and sources."""

import gzip
import json
import pickle
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
NEXT_RANK = b"\n====\n"  # JobFolder::kNextRank
C_STRING = r'"((?:[^"\\\n]|\\.)*)"'

Json = dict[str, Any]


def contents(pattern: str) -> list[bytes]:
    paths = sorted(ROOT.glob(pattern))
    if not paths:
        raise FileNotFoundError(pattern)
    return [path.read_bytes() for path in paths]


def tested_texts() -> Iterator[str]:
    """The pieces of spec in the language's tests, most of which are mistakes."""
    for source in contents("tests/model/language/*.cpp"):
        for text in re.findall(C_STRING, re.sub(r'(?<!\\)"\s+"', "", source.decode())):
            yield text.replace("\\n", "\n").replace('\\"', '"')


def specs(_program: Path) -> Iterator[bytes]:
    yield from contents("specs/**/*.yaml") + contents("tests/fixtures/*.yaml")
    yield from (text.encode() for text in tested_texts() if re.match(r"\w+:|\{", text))
    text = '{"ranks": 2, "buffers": {"x": 4}, "program": [{"for i in [1]": ["all_reduce(x)"]}]}'
    yield from (text.encode(), text.encode("utf-16"))


def bindings(header: str) -> Iterator[str]:
    """Gives a spec's own names the values that the statement target declares."""
    for key, body in re.findall(r"^(\w+):(.*(?:\n .*)*)", header, re.MULTILINE):
        if key == "params":
            for name, value in re.findall(r"(\w+): (\[.*?\]|[\w.]+)", body):
                number_or_flag = value[0] in "[0123456789" or value in ("true", "false")
                value = value.capitalize() if number_or_flag else repr(value)
                yield f"{name} = {2 if value.isdigit() else value}"
        for index, (name, fields) in enumerate(re.findall(r"(\w+)(:\s*\{.*?\}|:[^,\n]*)?", body)):
            if key == "streams":
                plain = ("side", "comm")[index % 2]
                yield f"{name} = {'legacy' if 'blocking' in fields else plain}"
            elif key == "groups":
                yield f"{name} = tp"
            elif key == "buffers":
                plain = "h" if "pinned" in fields else "xy"[index % 2]
                yield f"{name} = {'ring' if 'copies' in fields else plain}"


def statements(_program: Path) -> Iterator[bytes]:
    def bare(program: str) -> str:
        return re.sub(r"^  ( *)- ", lambda m: " " * (len(m[1]) // 2), program, flags=re.MULTILINE)

    for spec in contents("specs/**/*.yaml"):
        header, _, program = spec.decode().partition("\nprogram:\n")
        yield "\n".join([*bindings(header), bare(program)]).encode()
    yield from (bare(text).encode() for text in tested_texts() if text.startswith("  - "))


def counterexamples(program: Path) -> Iterator[bytes]:
    yield from contents("tests/fixtures/counterexample*.json")
    with tempfile.TemporaryDirectory() as folder:
        inputs = ["specs/litmus", "specs/hangs", *map(str, ROOT.glob("tests/**/recording-v1"))]
        command = [str(program), "check", "--counterexamples", folder, *inputs]
        subprocess.run(command, cwd=ROOT, capture_output=True, check=False)
        written = [path.read_bytes() for path in sorted(Path(folder).iterdir())]
    if not written:
        raise RuntimeError(f"{program} wrote no counterexample")
    yield from (text for text in written if len(text) < 8000)


def recordings(_program: Path) -> Iterator[bytes]:
    for version in (1, 2):
        ranks = contents(f"tests/**/recording-v{version}/*.jsonl")
        yield NEXT_RANK.join(ranks)
        yield ranks[0]

    def rank_file(rank: int) -> bytes:
        peer = 1 - rank
        send = ["send", "float32", 4, peer, [["r", 0, 0, 16]]]
        receive = ["recv", "float32", 4, peer, [["w", 0, 16, 16]]]
        records = [
            {"format": "streamproof-recording", "version": 1, "rank": rank, "ranks": 2},
            *(["site", 0, "a.py", 1, 1, "f", "x"], ["stack", 0, [0, 0]], ["stream", 2, "side"]),
            *(["group", 0, "world", "0", [0, 1]], ["group", 1, "pair", "1", [1, 0]]),
            ["allocate", 0, 1, 0, 64, "float32", "x"],
            ["communicate", 0, 2, rank, [send, receive]],
            ["communicate", 0, 1, peer, [["gather", None, None, 0, [["u", 0, 0, 4, 2, 8, 2, 32]]]]],
            *(["record", 0, "explicit", 2, 0], ["query", 0, 0, True]),
            *(["sync_event", 0, "timer", 0], ["sync_stream", 0, "blocking", 2], ["free", 0, 0]),
            *(["allocate", 0, 1, 1, 8, "int8", "y"], ["work", 0, "zero_", 2, [["w", 1, 0, 8]]]),
            *(["end"], ["exit", 0]),
        ]
        return "".join(json.dumps(record) + "\n" for record in records).encode()

    yield rank_file(0) + NEXT_RANK + rank_file(1)


def trace(rank: int, ranks: int, sync_rows: bool) -> bytes:
    events: list[Json] = []

    def event(category: str, name: str, start: int, duration: int, **args: Any) -> None:
        thread = args.get("stream", 1)
        common = {"ph": "X", "cat": category, "name": name, "pid": 0, "tid": thread}
        events.append({**common, "ts": start + 3 * rank, "dur": duration, "args": args})

    def launch(category: str, name: str, at: int, stream: int, **args: Any) -> None:
        call = "cudaLaunchKernel" if category == "kernel" else "cudaMemcpyAsync"
        event("cuda_runtime", call, at, 5, correlation=at)
        event(category, name, at + 6, 40, device=0, stream=stream, correlation=at, **args)

    def collective(name: str, sequence: int) -> Json:
        group = {"Process Group Name": "0", "Process Group Ranks": str(list(range(ranks)))}
        sizes = {"In msg nelems": 8, "Out msg nelems": 8, "dtype": "Float"}
        return {"Collective name": name, "Seq": sequence, **group, **sizes}

    event("cpu_op", "aten::mm", 9, 8)
    launch("kernel", "gemm", 10, 7)
    event("cuda_runtime", "cudaEventRecord", 20, 1, correlation=20)
    event("cuda_runtime", "cudaStreamWaitEvent", 30, 1, correlation=30)
    launch("kernel", "ncclDevKernel_AllReduce_Sum", 50, 20, **collective("allreduce", 1))
    event("cpu_op", "record_param_comms", 99, 9, **collective("broadcast", 2))
    launch("kernel", "ncclDevKernel_Broadcast", 100, 20)
    launch("gpu_memcpy", "Memcpy DtoH (Device -> Pageable)", 150, 7)
    event("cuda_runtime", "cudaStreamSynchronize", 160, 40, correlation=160)
    if sync_rows:
        source = {"wait_on_stream": 7, "wait_on_cuda_event_record_corr_id": 20}
        event("cuda_sync", "Stream Wait Event", 30, 0, stream=20, correlation=30, **source)
        event("cuda_sync", "Stream Sync", 160, 0, stream=7, correlation=160)
    config = [{"pg_name": "0", "ranks": list(range(ranks))}]
    job = {"rank": rank, "world_size": ranks, "pg_config": config}
    document = {"distributedInfo": job, "baseTimeNanoseconds": 0, "traceEvents": events}
    return json.dumps(document, separators=(",", ":")).encode()


def profiles(_program: Path) -> Iterator[bytes]:
    for ranks, sync_rows in (1, True), (2, False), (2, True), (3, False):
        yield NEXT_RANK.join(trace(rank, ranks, sync_rows) for rank in range(ranks))
    yield gzip.compress(trace(0, 2, False), mtime=0)
    yield json.dumps(json.loads(trace(0, 1, False))["traceEvents"]).encode()


def dump(calls: str, ranks: int, version: str, first: int) -> Json:
    """A call is `GROUP/TITLE`. Those before a `|` have completed."""
    entries: list[Json] = []
    counts: dict[tuple[str, bool], int] = {}
    for state, part in zip(("completed", "scheduled"), calls.split("|"), strict=True):
        for group, title in (call.split("/") for call in part.split(",") if call):
            key = (group, " " in title or title == "coalesced")
            counts[key] = counts.get(key, first) + (not title.endswith(("+", "coalesced")))
            entry = {
                "record_id": first + len(entries),
                "pg_id": int(group),
                "process_group": [group, "undefined"],
                "profiling_name": "nccl:" + title.rstrip("+"),
                "collective_seq_id": counts.get((group, False), first),
                "p2p_seq_id": counts.get((group, True), first),
                "state": state,
                "retired": state == "completed",
                "input_sizes": [[8]],
                "input_dtypes": ["Float"],
            }
            entries.append(entry)
    entries[-1]["frames"] = [{"filename": "a.py", "line": n, "name": "f"} for n in (1, 2)]
    config = {group: {"desc": "d", "ranks": str(list(range(ranks)))} for group in "01"}
    status = {"0": {"last_enqueued_collective": first + 2, "last_completed_collective": first + 1}}
    return {"version": version, "pg_config": config, "pg_status": status, "entries": entries}


def pickles(_program: Path) -> Iterator[bytes]:
    jobs = [
        ["0/all_reduce|0/all_reduce", "0/all_reduce|"],
        ["0/barrier|0/all_reduce", "0/barrier|0/broadcast", "0/barrier|0/all_reduce"],
        ["|0/all_gather,1/all_to_all", "|1/all_to_all,0/all_gather"],
        ["0/send 0->1|0/send 0->1,0/recv 0<-1+,0/coalesced", "0/recv 1<-0|1/reduce"],
    ]
    for job in jobs:
        for version, first, missing in ("2.10", 0, 0), ("2.4", 5, 0), ("2.10", 5, 1):
            dumps = [dump(calls, len(job) + missing, version, first) for calls in job]
            yield NEXT_RANK.join(json.dumps(one, separators=(",", ":")).encode() for one in dumps)
            yield NEXT_RANK.join(pickle.dumps(one, 4 if missing else 2) for one in dumps)


def baselines(_program: Path) -> Iterator[bytes]:
    yield from contents("tests/fixtures/baseline*.json")


# For each target: its seeds, and the sources whose short strings make its dictionary.
TARGETS: dict[str, tuple[Callable[[Path], Iterator[bytes]], list[str]]] = {
    "statement": (statements, ["model/language/**/*.?pp"]),
    "spec": (
        specs,
        ["model/language/**/*.?pp", "model/schedule/dtype.*", "model/finding_kind.hpp"],
    ),
    "counterexample": (counterexamples, ["traces/counterexample/*", "model/finding_kind.hpp"]),
    "recording": (
        recordings,
        ["traces/recording/*", "model/schedule/call.cpp", "model/schedule/dtype.*"],
    ),
    "profile": (profiles, ["traces/profiler/*", "traces/torch_names.cpp"]),
    "pickle": (pickles, ["traces/flight_recorder/*", "traces/torch_names.cpp"]),
    "baseline": (baselines, ["traces/baseline/*"]),
}


def write_seeds(target: str, program: Path, folder: Path) -> None:
    for index, seed in enumerate(TARGETS[target][0](program)):
        (folder / f"seed-{index}").write_bytes(seed)


def dictionary(target: str) -> str:
    words = set()
    for source in (text for pattern in TARGETS[target][1] for text in contents(pattern)):
        words.update(re.findall(C_STRING, re.sub(r"#include.*|'\\?\"'", "", source.decode())))
    if target == "pickle":
        calls = ["all_reduce", "barrier", "gather", "coalesced", "send 0->1", "recv 1<-0"]
        words = words | {f"{backend}:{call}" for backend in ("nccl", "gloo") for call in calls}
    short = (word for word in words if re.fullmatch(r"[\w:.<>=/*+-]+( [\w<>-]+){0,2}", word))
    return "".join(f'"{word}"\n' for word in sorted(short) if word.isascii() and len(word) < 40)
