"""Inputs for the tests of pictures."""

import json
import os

import support

RACY = "specs/zero/zero2-before-5606.yaml"
FIXED = "specs/zero/zero2-5606.yaml"

# As a report shows them.
HOSTILE_NAMES = ["</script><b>", "<img src=x onerror=alert(1)>", "]]><!--&amp;", "\\x1b[31m\\u202e"]


def picture(*arguments, code=0):
    outcome = support.run(*arguments, cwd=support.ROOT, errors="replace")
    assert outcome.returncode == code, outcome.stderr
    assert "\ufffd" not in outcome.stdout
    return outcome.stdout


def hostile_spec(folder):
    """A race between such names, in a file whose name is markup and not UTF-8."""
    first, second, third, _ = map(json.dumps, HOSTILE_NAMES)
    program = [
        f"kernel({first}, writes=x, time=1ms)",
        {"with side": [f"kernel({second}, reads=x, time=1ms)"]},
        f"kernel({third}, time=1ms)",
        'kernel("\\x1b[31m\\u202e", time=1ms)',
    ]
    spec = folder / os.fsdecode(b"<svg onload=alert(1)>\"'\xff\x07.yaml")
    spec.write_text(json.dumps({"streams": ["side"], "buffers": {"x": 8}, "program": program}))
    return spec


def long_spec(folder, operations):
    spec = folder / "long.yaml"
    spec.write_text(f"""\
ranks: 2
streams: [side]
buffers: {{x: {operations // 2}}}
program:
  - for i in range({operations // 2}):
      - kernel(f"fill{{i}}", writes=x[i:i+1], time=2ms)
      - side.wait_stream(default)
      - with side:
          - all_reduce(x[i:i+1], time=1ms)
""")
    return spec
