"""The figures of one run, each beside its target."""

from collections.abc import Mapping
from dataclasses import dataclass, field

OURS = "logonce"


@dataclass
class Row:
    """Less is better wherever there are peers. `times` is the target for the best peer's figure over ours."""

    what: str
    figures: Mapping[str, float]
    times: float | None = None
    at_most: float | None = None
    at_least: float | None = None
    charted: bool = False

    @property
    def best_peer(self) -> tuple[float, str] | None:
        return min(((value, name) for name, value in self.figures.items() if name != OURS), default=None)

    @property
    def ratio(self) -> float | None:
        best, ours = self.best_peer, self.figures[OURS]
        return best[0] / ours if best and ours else None

    def judge(self) -> tuple[str, str]:
        """Returns the target and the verdict."""
        ours = self.figures[OURS]
        if self.times is not None:
            target, met = f"{self.times:g}x less", self.ratio and self.ratio >= self.times
        elif self.at_most is not None:
            target, met = f"at most {self.at_most:g}", ours <= self.at_most
        elif self.at_least is not None:
            target, met = f"at least {self.at_least:g}", ours >= self.at_least
        else:
            return "", ""
        return target, "unmeasured" if met is None else "met" if met else "**missed**"


def number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:#.3g}".rstrip(".")


@dataclass
class Report:
    sections: dict[str, list[Row]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def add(self, section: str, *rows: Row) -> None:
        self.sections.setdefault(section, []).extend(rows)

    def markdown(self, shippers: list[str]) -> str:
        table = [["", *shippers, "Best peer / ours", "Target", ""]]
        for section, rows in self.sections.items():
            table.append([f"**{section}**"] + [""] * (len(table[0]) - 1))
            for row in rows:
                ratio = f"{number(row.ratio)}x" if row.ratio and (row.times or row.charted) else ""
                figures = [number(row.figures.get(name)) for name in shippers]
                table.append([row.what, *figures, ratio, *row.judge()])
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        table.insert(1, ["-" * max(width, 3) for width in widths])
        lines = ["| " + " | ".join(map(str.ljust, cells, widths)) + " |" for cells in table]
        return "\n".join([*lines, "", *(f"- {note}" for note in self.notes)]).rstrip() + "\n"


def ours(value: float) -> dict[str, float]:
    return {OURS: value}
