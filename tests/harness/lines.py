"""Writing lines, and judging what arrived by multiset: counts alone let a duplicate hide a loss."""

from collections import Counter
from dataclasses import dataclass


def numbered(count, label="line", start=0, width=0):
    return [f"{label} {n:07d}".ljust(width, ".") for n in range(start, start + count)]


def append(path, lines, end="\n"):
    """Appends the lines in one write, making the folders above if need be, and returns them."""
    lines = list(lines)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write("".join(line + end for line in lines).encode(errors="surrogateescape"))
    return lines


@dataclass
class Difference:
    written: int
    arrived: int
    lost: Counter
    doubled: Counter
    foreign: Counter  # arrived, but never written

    def __bool__(self):
        return bool(self.lost or self.doubled or self.foreign)

    def __str__(self):
        kinds = {"lost": self.lost, "doubled": self.doubled, "never written": self.foreign}
        totals = ", ".join(f"{lines.total()} {kind}" for kind, lines in kinds.items())
        report = [f"{self.written} written, {self.arrived} arrived, {totals}"]
        for kind, lines in kinds.items():
            ordered = sorted(lines, key=repr)
            shown = ordered if len(ordered) <= 8 else ordered[:5] + ordered[-3:]
            report += [f"  {kind} x{lines[line]}: {line!r:.160}" for line in shown]
        return "\n".join(report)


def compare(arrived, written):
    arrived, written = Counter(arrived), Counter(written)
    extra = arrived - written
    doubled = Counter({line: count for line, count in extra.items() if line in written})
    return Difference(written.total(), arrived.total(), written - arrived, doubled, extra - doubled)


def assert_same_lines(arrived, written):
    if difference := compare(arrived, written):
        raise AssertionError(str(difference))
