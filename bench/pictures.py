#!/usr/bin/env python3
"""What the page of a long run costs to write and to show. It needs scripts/python-env's Python.

The peer is the same command with `--format json`, which draws nothing.
"""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from usage import PROGRAM, best, duration, table

SPEC = """\
ranks: 2
params: {turns: 1}
streams: [side]
buffers: {x: turns}
program:
  - for i in range(turns):
      - kernel(f"fill{i}", writes=x[i:i+1], time=2ms)
      - side.wait_stream(default)
      - with side:
          - all_reduce(x[i:i+1], time=1ms)
"""

# At each of twenty zoom levels, the least of five paints; and of those, the greatest.
SLOWEST_FRAME = """() => {
  const [figure] = figures;
  const paint = () => {
    const start = performance.now();
    figure.repaint(true);
    figure.plots[0].canvas.getContext("2d").getImageData(0, 0, 1, 1);
    return performance.now() - start;
  };
  return Math.max(...Array.from({ length: 20 }, () => {
    figure.viewport.zoom(1.6);
    return Math.min(paint(), paint(), paint(), paint(), paint());
  }));
}"""


def rows(program: str, browser: Browser, folder: Path) -> Iterator[list[object]]:
    spec, file = folder / "long.yaml", folder / "page.html"
    spec.write_text(SPEC)
    for operations in (10_000, 100_000, 250_000):
        command = [program, "simulate", str(spec), f"--set=turns={operations // 2}"]
        plain, html = (best([*command, f"--format={form}"]) for form in ("json", "html"))
        file.write_bytes(html.output)
        page = browser.new_page(viewport={"width": 1400, "height": 900})
        page.goto(file.as_uri(), timeout=0)
        loaded = page.evaluate("performance.getEntriesByType('navigation')[0].domComplete")
        yield [
            f"{operations:,}",
            duration(plain.seconds),
            f"{duration(html.seconds)}, {html.mebibytes:.0f} MiB",
            f"{len(html.output) / 2**20:.1f} MiB",
            duration(loaded / 1e3),
            duration(page.evaluate(SLOWEST_FRAME) / 1e3),
        ]
        page.close()


def main() -> None:
    program = sys.argv[1] if len(sys.argv) > 1 else PROGRAM
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        header = ["operations", "JSON", "HTML", "page", "opens in", "slowest frame"]
        table(header, rows(program, browser, Path(folder)))


if __name__ == "__main__":
    main()
