"""Users keep such files. Never change a fixture to pass: a new version gets a new fixture."""

import hashlib
import json

import jobs
import support

DIGESTS = {
    "baseline-v1.json": "5447672de1206c02",
    "baseline-v1-folded.json": "da7910b56682210a",
    "baseline-v2.json": "794635e163f84de2",
    "counterexample-v1.json": "80bbf68e6153c0b0",
    "recording-v1/rank-0.jsonl": "c55d807f1b286997",
    "recording-v1/rank-1.jsonl": "25eed47a642f83c9",
    "recording-v2/rank-0.jsonl": "014a9d25a03a67db",
    "recording-v2/rank-1.jsonl": "8e8e1e42277b734f",
    "spec-v1.yaml": "3bdbd45732802615",
}


def test_the_fixtures_are_unchanged():
    files = jobs.contents(jobs.FIXTURES)
    assert {name: hashlib.sha256(files[name]).hexdigest()[:16] for name in DIGESTS} == DIGESTS


# The others are opened by the tests of their readers.
def test_a_spec_of_version_1_still_means_the_same():
    outcome = support.run("test", jobs.FIXTURES / "spec-v1.yaml", "--format", "json")
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
    results = json.loads(outcome.stdout)["results"]
    assert [result["passed"] for result in results] == [True] * 40
    assert [result["calls"] for result in results[:4]] == [61, 67, 61, 67]
