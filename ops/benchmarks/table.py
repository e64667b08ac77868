"""Figures beside their targets, as Markdown."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

COLUMNS = ("Work", "Spillway", "Peer", "Peer's figure", "Ratio", "Target", "Result")


@dataclass(frozen=True)
class Row:
    work: str
    unit: str
    ours: float
    peer: str
    theirs: float
    ratio_at_most: str | None = None
    """Such as `1/10` or `2.5`."""
    under: float | None = None
    """A target in the figure's own unit."""

    @property
    def missed(self) -> bool:
        if self.ratio_at_most:
            return self.ours > self.theirs * Fraction(self.ratio_at_most)
        return self.under is not None and self.ours >= self.under

    def cells(self) -> tuple[str, ...]:
        target = f"ratio ≤ {self.ratio_at_most}" if self.ratio_at_most else ""
        target = target or (f"< {self._amount(self.under)}" if self.under else "")
        result = ("miss" if self.missed else "pass") if target else ""
        ratio = f"{self.ours / self.theirs:.2g}"
        return self.work, self._amount(self.ours), self.peer, self._amount(self.theirs), ratio, target, result

    def _amount(self, figure: float) -> str:
        return f"{float(f'{figure:.3g}'):g} {self.unit}"


def markdown(rows: Sequence[Row]) -> str:
    lines = [COLUMNS, ["---"] * len(COLUMNS), *(row.cells() for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
