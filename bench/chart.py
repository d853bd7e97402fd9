"""Draws the results as bars: how many times better hwcov did, on a logarithmic scale."""

import math
from html import escape
from typing import Any

from harness import MEAN

LABEL_WIDTH, PLOT_WIDTH, ROW_HEIGHT, MARGIN = 400, 380, 22, 30
LEAST, MOST = 0.5, 256
TICKS = [0.5, 1, 2, 4, 8, 16, 32, 64, 128]


def position(ratio: float) -> float:
    clamped = min(max(ratio, LEAST), MOST)
    return round(LABEL_WIDTH + PLOT_WIDTH * math.log(clamped / LEAST) / math.log(MOST / LEAST), 1)


def headlines(row: dict[str, Any]) -> list[dict[str, Any]]:
    """A row's mean if it has one; otherwise each comparison that has a peer and a target."""
    aimed = [each for each in row['comparisons'] if each['ratio'] and each['peer'] != 'limit']
    means = [each for each in aimed if each['case'].startswith(MEAN)]
    return means or [each for each in aimed if each['target']]


def draw_bar(name: str, comparison: dict[str, Any], top: int) -> str:
    ratio, target = comparison['ratio'], comparison['target']
    left, right = sorted([position(1), position(ratio)])
    colour = '#b4541e' if target and ratio < target else '#2a6fb0'
    case = f', {comparison["case"]}'.removeprefix(f', {MEAN}')
    label = escape(f'{name}{case} / {comparison["peer"]}')
    mark = f'<path d="M{position(target)} {top + 1}v20" stroke="#000"/>' if target else ''
    after = max(right, position(target or 1)) + 5
    return (f'<text x="{LABEL_WIDTH - 8}" y="{top + 15}" text-anchor="end">{label}</text>'
            f'<rect x="{left}" y="{top + 4}" width="{right - left:.1f}" height="14" '
            f'fill="{colour}"/>{mark}<text x="{after:.1f}" y="{top + 15}">{ratio:.3g}</text>')


def draw(rows: list[dict[str, Any]]) -> str:
    """Takes the rows of the JSON file, and gives SVG."""
    bars = [(row['name'], each) for row in rows for each in headlines(row)]
    bottom = MARGIN + ROW_HEIGHT * len(bars)
    width = LABEL_WIDTH + PLOT_WIDTH + MARGIN
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{bottom + MARGIN}" '
             'font-family="sans-serif" font-size="12">',
             '<rect width="100%" height="100%" fill="#fff"/>',
             f'<text x="{position(1)}" y="18">times better than the peer; | is the target</text>']
    parts += [f'<path d="M{position(tick)} {MARGIN}V{bottom}" stroke="#ddd"/><text '
              f'x="{position(tick)}" y="{bottom + 15}" text-anchor="middle">{tick}</text>'
              for tick in TICKS]
    parts += [draw_bar(name, each, MARGIN + ROW_HEIGHT * index)
              for index, (name, each) in enumerate(bars)]
    return '\n'.join([*parts, '</svg>\n'])
