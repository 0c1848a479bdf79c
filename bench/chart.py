"""Draws the results that `python -m bench --json FILE` saved.

python -m bench.chart FILE > docs/headline.svg
"""

import json
import sys
from pathlib import Path

WIDTH, LABELS, BAR, GAP, LONGEST = 720, 150, 16, 16, 400
OURS, BEST_PEER, OTHERS = "#2563eb", "#64748b", "#cbd5e1"


def chart(cases: dict[str, dict]) -> str:
    """Each case has its own scale, on which its slowest contender fills the width."""
    shapes, y = [], 34
    for name, case in cases.items():
        walls = {who: usage["wall_seconds"] for who, usage in case["contenders"].items()}
        shapes.append(f'<text x="8" y="{y + 12}" font-weight="bold">{name}</text>')
        shapes.append(f'<text x="8" y="{y + 12 + BAR}">{case["ratio"]:.1f}x the best peer</text>')
        for who, wall in walls.items():
            length = round(LONGEST * wall / max(walls.values()))
            colour = OURS if who == "aiomr" else BEST_PEER if who == case["best_peer"] else OTHERS
            shapes.append(
                f'<rect x="{LABELS}" y="{y}" width="{length}" height="{BAR - 2}" fill="{colour}"/>'
            )
            shapes.append(
                f'<text x="{LABELS + length + 6}" y="{y + 12}">{wall:.2f} s  {who}</text>'
            )
            y += BAR
        y += GAP
    size = f'width="{WIDTH}" height="{y}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} style="font: 12px sans-serif">',
            f'<rect {size} fill="white"/>',
            '<text x="8" y="18" font-size="14">Wall time; shorter is better</text>',
            *shapes,
            "</svg>",
        ]
    )


if __name__ == "__main__":
    print(chart(json.loads(Path(sys.argv[1]).read_text())["cases"]))
