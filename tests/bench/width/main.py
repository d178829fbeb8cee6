"""Times every feature through `tocsin dev`, at a usual size and at ten times that."""

import argparse
import json
import random
import re
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from features import FEATURES
from stack import Stack

# For each thing timed: its size and seconds, at the usual size and then at ten times that.
Timings = dict[str, list[tuple[int, float]]]


def measure(name: str, size: int, timings: Timings) -> None:
    @contextmanager
    def timed(what: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        timings[what].append((size, time.perf_counter() - began))
        print(f"{what}, {size}: {timings[what][-1][1]:.3f} s", file=sys.stderr)

    with tempfile.TemporaryDirectory() as folder:
        stack = Stack(Path(folder))
        try:
            FEATURES[name][0](stack, size, timed)
        finally:
            stack.stop()


def table(timings: Timings) -> str:
    lines = ["| What | Usual size | Seconds | At ten times | Growth |", "|---|---|---|---|---|"]
    for what, [(size, usual), (_, large)] in timings.items():
        lines.append(f"| {what} | {size:,} | {usual:.3g} | {large:.3g} | {large / usual:.1f} |")
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", metavar="FEATURE", help=", ".join(FEATURES))
    parser.add_argument("--update", type=Path, metavar="PAGE", help="put the table into this page")
    options = parser.parse_args()
    random.seed(1)
    timings: Timings = defaultdict(list)
    for name in options.only or FEATURES:
        for factor in (1, 10):
            measure(name, FEATURES[name][1] * factor, timings)

    print(table(timings))
    Path("target/bench").mkdir(parents=True, exist_ok=True)
    Path("target/bench/width.json").write_text(json.dumps(timings, indent=2))
    if options.update:
        block = re.compile(r"(?<=<!-- begin width -->\n).*(?=<!-- end width -->)", re.DOTALL)
        options.update.write_text(block.sub(f"\n{table(timings)}\n", options.update.read_text()))


if __name__ == "__main__":
    main()
