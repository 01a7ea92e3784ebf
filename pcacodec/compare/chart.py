"""Rate-distortion curves as SVG."""

import itertools
import math
from collections.abc import Mapping
from html import escape

from pcacodec.image.curves import Curve

# Okabe and Ito's colours, which readers with any colour vision can tell apart, then three more.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#888888", "#882255", "#000000", "#999933")
WIDTH, HEIGHT = 860, 460
LEFT, RIGHT, TOP, BOTTOM = 60, 640, 15, 410  # the edges of the plot; the legend lies to its right


def rate_distortion(curves: Mapping[str, Curve], ours: int = 1, score: str = "PSNR, dB") -> str:
    """A score against bits a pixel on a log scale. The first `ours` curves are drawn heavier, and set the range."""
    points = [point for curve in list(curves.values())[:ours] for point in curve]
    least, most = min(p.cost for p in points) / 1.15, max(p.cost for p in points) * 1.15
    low, high = min(p.score for p in points) - 2, max(p.score for p in points) + 1

    def x(bpp: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * math.log(bpp / least) / math.log(most / least), 1)

    def y(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (value - low) / (high - low), 1)

    parts = [f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>']
    for tick in _log_ticks(least, most):
        parts.append(f'<path d="M{x(tick)} {TOP}V{BOTTOM}" stroke="#e4e4e4"/>')
        parts.append(_text(x(tick), BOTTOM + 18, f"{tick:g}", "middle"))
    stride = 2 if high - low < 24 else 5
    for tick in range(math.ceil(low / stride) * stride, math.floor(high) + 1, stride):
        parts.append(f'<path d="M{LEFT} {y(tick)}H{RIGHT}" stroke="#e4e4e4"/>')
        parts.append(_text(LEFT - 8, y(tick) + 5, str(tick), "end"))
    parts.append(_text((LEFT + RIGHT) / 2, HEIGHT - 8, "bits a pixel", "middle"))
    parts.append(f'<g transform="rotate(-90)">{_text(-(TOP + BOTTOM) / 2, 18, score, "middle")}</g>')
    frame = f'x="{LEFT}" y="{TOP}" width="{RIGHT - LEFT}" height="{BOTTOM - TOP}"'
    parts.append(f'<rect {frame} fill="none" stroke="#888"/><clipPath id="plot"><rect {frame}/></clipPath>')
    for place, ((label, curve), colour) in enumerate(zip(curves.items(), itertools.cycle(COLOURS))):
        pen = f'fill="none" stroke="{colour}" stroke-width="{2.6 if place < ours else 1.4}"'
        if any(other[0].score == curve[0].score for other in list(curves.values())[:place] if other and curve):
            pen += ' stroke-dasharray="7 7"'  # or it would hide its twin
        line = " ".join(f"{x(point.cost)},{y(point.score)}" for point in curve)
        dots = "".join(f'<circle cx="{x(p.cost)}" cy="{y(p.score)}" r="2.8" fill="{colour}"/>' for p in curve)
        parts.append(f'<g clip-path="url(#plot)"><polyline points="{line}" {pen}/>{dots}</g>')
        row = TOP + 12 + 24 * place
        shown = label if len(label) <= 26 else "…" + label[-25:]
        parts.append(f'<path d="M{RIGHT + 14} {row}h22" {pen}/>{_text(RIGHT + 42, row + 5, shown, "start")}')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif"'
        f' font-size="13" role="img" aria-label="Rate-distortion curves">\n' + "\n".join(parts) + "\n</svg>\n"
    )


def _text(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="#222">{escape(text)}</text>'


def _log_ticks(least: float, most: float) -> list[float]:
    digits = (1, 2, 5) if most / least > 12 else (1, 1.5, 2, 3, 4, 5, 7)
    powers = range(math.floor(math.log10(least)), math.ceil(math.log10(most)))
    return [tick for power in powers for digit in digits if least <= (tick := digit * 10.0**power) <= most]
