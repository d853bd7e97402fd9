"""Usage: lcov_rules.py FILE. Checks what genhtml of lcov 2 demands of a tracefile and lcov 1 does
not, for machines that have only lcov 1. Prints each breach, and then exits 1."""
import sys
from collections import defaultdict
from typing import Iterator


def breaches(record: list[tuple[str, list[str]]]) -> Iterator[str]:
    lines = {int(fields[0]): int(fields[1]) for tag, fields in record if tag == "DA"}
    counts = {fields[1]: int(fields[0]) for tag, fields in record if tag == "FNDA"}
    calls: dict[int, int] = defaultdict(int)  # functions of one line are aliases
    branches: dict[int, int] = defaultdict(int)
    for tag, fields in record:
        if tag == "FN":
            calls[int(fields[0])] += counts[fields[1]]
        elif tag == "BRDA":
            branches[int(fields[0])] += 0 if fields[3] == "-" else int(fields[3])
    if len(counts) != sum(tag == "FN" for tag, _ in record):
        yield "two functions have one name"
    starts = sorted(calls)
    for start, end in zip(starts, starts[1:] + [sys.maxsize]):
        if start not in lines:
            yield f"{start}: a function starts on no listed line"
        if bool(calls[start]) != any(lines[line] for line in lines if start <= line < end):
            yield f"{start}: a function and its lines disagree"
    for line, count in branches.items():
        if line not in lines or bool(count) != bool(lines[line]):
            yield f"{line}: a line and its branches disagree"


def main() -> int:
    with open(sys.argv[1], encoding="utf-8") as file:
        texts = file.read().split("end_of_record\n")[:-1]
    found = [] if texts else ["there is no record"]
    for text in texts:
        parts = (line.partition(":") for line in text.splitlines())
        record = [(tag, rest.split(",")) for tag, _, rest in parts]
        found += [f"{dict(record)['SF'][0]}:{breach}" for breach in breaches(record)]
    print("\n".join(found))
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
