"""Compares what `tocsin doctor` found with what was broken."""

import re


def assert_finds(rows: list[dict], *expected: tuple[str, str, str]) -> None:
    """Each is a check, a verdict and a pattern. Any other row must be `ok`."""
    left = [row for row in rows if row["verdict"] != "ok"]
    for check, verdict, pattern in expected:
        same = [row for row in left if (row["check"], row["verdict"]) == (check, verdict)]
        matching = [row for row in same if re.search(pattern, row["detail"])]
        assert matching, f"no {verdict} of {check} says {pattern!r}: {left}"
        left.remove(matching[0])
    assert left == []
