"""How far a run has come, and its curves as CSV and SVG. A bare training host has no plotting library."""

import csv
import io
from dataclasses import dataclass, field
from pathlib import Path

from coronode.models.weights import write_whole
from coronode.training.metrics import rounded
from coronode.training.validation import Scores

PLOT_WIDTH, PLOT_HEIGHT, MARGIN = 560, 170, 50  # pixels


@dataclass
class Journal:
    step: int = 0
    seconds: float = 0
    losses: list[tuple[int, float]] = field(default_factory=list)  # each the mean since the one before
    validations: list[tuple[int, Scores]] = field(default_factory=list)  # Step 0 is the starting weights.

    def write_curves(self, stem: Path) -> None:
        write_whole(stem.with_suffix(".curves.csv"), self._table().encode())
        write_whole(stem.with_suffix(".curves.svg"), self._drawing().encode())

    def _table(self) -> str:
        losses, validations = dict(self.losses), dict(self.validations)
        names = list(self.validations[0][1]) if self.validations else []
        text = io.StringIO()
        table = csv.DictWriter(text, ["step", "loss", *names], lineterminator="\n")
        table.writeheader()
        for step in sorted(losses.keys() | validations):
            row = {"loss": losses[step]} if step in losses else {}
            table.writerow({"step": step, **rounded(row | validations.get(step, {}))})
        return text.getvalue()

    def _drawing(self) -> str:
        dice = [(step, scores["dice"]) for step, scores in self.validations]
        plots = self._plot("Training loss", self.losses, 0) + self._plot("Validation Dice", dice, 1)
        size = f'width="{PLOT_WIDTH + 2 * MARGIN}" height="{2 * PLOT_HEIGHT + 4 * MARGIN}"'
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
            f'<rect {size} fill="white"/>{plots}</svg>\n'
        )

    def _plot(self, title: str, curve: list[tuple[int, float]], row: int) -> str:
        low, high = (extreme((value for _, value in curve), default=0) for extreme in (min, max))
        points = [
            (PLOT_WIDTH * step / max(self.step, 1), PLOT_HEIGHT * (high - value) / (high - low or 1))
            for step, value in curve
        ]
        line = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        dots = "".join(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="2" fill="#0072b2"/>' for x, y in points)
        return (
            f'<g transform="translate({MARGIN},{MARGIN + row * (PLOT_HEIGHT + 2 * MARGIN)})">'
            f'<rect width="{PLOT_WIDTH}" height="{PLOT_HEIGHT}" fill="none" stroke="#999"/>'
            f'<text y="-10" font-weight="bold">{title}</text><text y="{PLOT_HEIGHT + 18}">step 0</text>'
            f'<g text-anchor="end"><text x="-6" y="10">{high:.3f}</text><text x="-6" y="{PLOT_HEIGHT}">{low:.3f}</text>'
            f'<text x="{PLOT_WIDTH}" y="{PLOT_HEIGHT + 18}">{self.step}</text></g>'
            f'<polyline points="{line}" fill="none" stroke="#0072b2"/>{dots}</g>'
        )
