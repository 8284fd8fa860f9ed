"""A bar chart of each tool's speed on each input, as SVG."""

from collections.abc import Iterator, Mapping
from html import escape

from loadtest.report import Speeds

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
_COLOURS = {"adxflow": "#0072b2", "ClickHouse": "#e69f00", "DuckDB": "#009e73", "Polars": "#cc79a7"}
_WIDTH = 820
_BARS_LEFT = 230
_LONGEST_BAR = 540
_BAR_HEIGHT = 11
_GROUP_HEIGHT = (len(_COLOURS) + 1) * _BAR_HEIGHT
_HEADING_HEIGHT = 60
_LEGEND_STEP = 110


def svg(speeds: Speeds) -> str:
    scale = _LONGEST_BAR / max(speed for by_tool in speeds.values() for speed in by_tool.values())
    height = _HEADING_HEIGHT + len(speeds) * _GROUP_HEIGHT
    shapes = [
        f'<rect width="{_WIDTH}" height="{height}" fill="white"/>',
        f'<text x="{_BARS_LEFT}" y="22" font-size="15">From a file to Parquet, in MB per CPU-second</text>',
    ]
    for index, tool in enumerate(_COLOURS):
        shapes.append(_bar(tool, _BARS_LEFT + index * _LEGEND_STEP, 34, _BAR_HEIGHT, tool))
    for index, (name, by_tool) in enumerate(speeds.items()):
        shapes += _group(name, by_tool, _HEADING_HEIGHT + index * _GROUP_HEIGHT, scale)
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" '
        'font-family="sans-serif" font-size="11">'
    )
    return "\n".join([opening, *shapes, "</svg>\n"])


def _group(name: str, by_tool: Mapping[str, float], top: int, scale: float) -> Iterator[str]:
    yield f'<text x="{_BARS_LEFT - 8}" y="{top + 10}" font-size="13" text-anchor="end">{escape(name)}</text>'
    for index, (tool, speed) in enumerate(by_tool.items()):
        yield _bar(tool, _BARS_LEFT, top + index * _BAR_HEIGHT, round(speed * scale), f"{speed:,.0f}")


def _bar(tool: str, left: int, top: int, length: int, label: str) -> str:
    return (
        f'<rect x="{left}" y="{top}" width="{length}" height="{_BAR_HEIGHT - 1}" fill="{_COLOURS[tool]}"/>'
        f'<text x="{left + length + 4}" y="{top + _BAR_HEIGHT - 2}">{label}</text>'
    )
