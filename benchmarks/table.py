"""Results as Markdown."""

from dataclasses import dataclass, field


@dataclass
class Table:
    title: str
    columns: list[str]
    rows: list[list[str]] = field(default_factory=list)
    missed: list[str] = field(default_factory=list)  # the targets that this run did not meet

    def add(self, *cells: object, met: bool = True) -> None:
        self.rows.append([str(cell) for cell in cells])
        if not met:
            self.missed.append(self.rows[-1][0])

    def __str__(self) -> str:
        lines = [f"| {' | '.join(row)} |" for row in (self.columns, ["---"] * len(self.columns), *self.rows)]
        return "\n".join([f"### {self.title}", "", *lines, *[f"\nMISSED: {name}" for name in self.missed], ""])
