"""Draws logonce's CPU time beside the best peer's as an SVG."""

from html import escape

from .report import OURS, Report, number

WIDTH, LABELS, BARS = 880, 230, 440
BAR, PITCH = 11, 32
OUR_COLOUR, PEER_COLOUR = "#0b6bcb", "#a9b1ba"


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def draw(report: Report) -> str | None:
    """Returns None if the run compared no CPU time."""
    sections = {
        name: [(row, row.best_peer) for row in rows if row.charted and row.best_peer]
        for name, rows in report.sections.items()
    }
    longest = max(
        (max(best[0], row.figures[OURS]) for rows in sections.values() for row, best in rows), default=0
    )
    if not longest:
        return None
    shapes, y = [], 14
    for name, rows in sections.items():
        if rows:
            shapes.append(_text(12, y + 14, name, 'font-weight="bold" font-size="14"'))
            y += 26
        for row, (theirs, peer) in rows:
            shapes.append(_text(LABELS - 8, y + BAR + 4, row.what, 'text-anchor="end"'))
            bars = [
                (row.figures[OURS], OUR_COLOUR, f"{OURS}, {row.figures[OURS] / theirs:.0%} of the peer"),
                (theirs, PEER_COLOUR, peer),
            ]
            for top, (value, colour, label) in zip((y, y + BAR + 1), bars, strict=True):
                length = value / longest * BARS
                shapes.append(
                    f'<rect x="{LABELS}" y="{top}" width="{length:.1f}" height="{BAR}" fill="{colour}"/>'
                )
                shapes.append(
                    _text(LABELS + length + 5, top + BAR - 1, f"{number(value)} {label}", 'font-size="11"')
                )
            y += PITCH
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + 6}" font-family="sans-serif" '
        f'font-size="12" fill="#1c2128">\n<rect width="{WIDTH}" height="{y + 6}" fill="white"/>\n'
        + "\n".join(shapes)
        + "\n</svg>\n"
    )
