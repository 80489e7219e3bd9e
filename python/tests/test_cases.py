"""Scripts with known verdicts, through `record`. Those of cases/expected.tsv are model-labelled.

Its column `beyond` names the recorders that cannot reach a row's verdict. They must not say `safe`.
A verdict `on 2.7` differs because that release protects every asynchronous collective's tensors.
"""

import csv
from pathlib import Path

import pytest

import support

CASES = Path(__file__).with_name("cases")
ROWS = list(csv.DictReader((CASES / "expected.tsv").read_text().splitlines(), delimiter="\t"))
KINDS = {
    "race": {"read-after-write", "write-after-read", "write-after-write"},
    "hang": {"deadlock", "collective-mismatch"},
}


def words(cell):
    return [] if cell == "-" else cell.split()


def is_beyond(row, recorder):
    return row["beyond"] in ("both", recorder)


def is_tested(row, recorder):
    if is_beyond(row, recorder) and row["verdict"] == "safe":
        return False
    if recorder == "virtual-gpu-2.7":
        return (
            row["topic"] in ("basics", "values", "collectives", "operators")
            and row["packages"] == "-"
        )
    return row["packages"] == "-" or recorder == "virtual-gpu"


RUNS = [
    pytest.param(
        recorder, row, id=f"{recorder} {row['script']} {row['arguments']} {row['packages']}"
    )
    for recorder in ("virtual-gpu", "virtual-gpu-2.7", "cpu")
    for row in ROWS
    if is_tested(row, recorder)
]


@pytest.mark.parametrize(("recorder", "row"), RUNS)
def test_verdict(forking, recorder, row, tmp_path):
    arguments, packages = words(row["arguments"]), words(row["packages"])
    outcome = forking(recorder)(
        tmp_path, row["ranks"], CASES / row["script"], *arguments, packages=packages
    )
    assert outcome.returncode == 0, outcome.stderr
    report = support.check(tmp_path / "run")
    verdict = row["on 2.7"] if recorder.endswith("2.7") and row["on 2.7"] != "-" else row["verdict"]
    if is_beyond(row, recorder):
        assert report.verdict != "safe"
    elif verdict == "safe":
        assert (report.verdict, report.kinds) == ("safe", set()), report.caveats
    else:
        assert report.kinds & KINDS.get(verdict, {verdict}), report
