"""The field's usual table: a row for each method, a column for each test domain, and their mean."""

from dataclasses import dataclass
from statistics import fmean

from algolearn.reporting.table import Entry, Table
from algolearn.sweeps.candidates import Cell
from algolearn.sweeps.statistics import Measure

BASELINE = "(baseline)"
SUMMARIES = ("mean", "worst")


@dataclass(frozen=True)
class MethodComparison:
    """The scores of one source's methods: for each domain, one from each repeat."""

    # None for a user's own task, which is its study's only source.
    source: str | None
    measure: Measure
    # The domains that were held out in turn. All turns were tested on any other unseen domain.
    in_turn: list[str]
    domains: list[str]
    unseen: list[str]
    scores: dict[Cell, dict[str, list[float]]]

    def summary(self, cell: Cell, kind: str) -> list[float]:
        """Each repeat's "mean" or "worst" score over the unseen domains, or over all if none is.

        It is empty as long as a domain has no score.
        """
        own = [self.scores.get(cell, {}).get(name, []) for name in self.unseen or self.domains]
        combine = fmean if kind == "mean" else self.measure.worst
        return [combine(repeat) for repeat in zip(*own, strict=False)]

    def table(self, name: str = "comparison") -> Table:
        labels = [
            key
            for key in ("encoder", "rows")
            if len({getattr(cell, key) for cell in self.scores}) > 1
        ]
        labels.append("method")
        summaries = SUMMARIES if len(self.unseen or self.domains) > 1 else ()
        rows: list[list[Entry]] = [
            [
                *(getattr(cell, key) for key in labels),
                *(self.measure.entry(own.get(domain, [])) for domain in self.domains),
                *(self.measure.entry(self.summary(cell, kind)) for kind in summaries),
            ]
            for cell, own in self.scores.items()
        ]
        mixed = 0 < len(self.unseen) < len(self.domains)
        header = [
            f"{own} (unseen)" if mixed and own in self.unseen else own for own in self.domains
        ]
        title = f"Test {self.measure.title} by {'held-out ' if self.in_turn else ''}domain"
        return Table(
            title if self.source is None else f"{self.source}: {title}",
            [*labels, *header, *summaries],
            rows,
            len(labels),
            self._note(mixed and bool(summaries)),
            grouped=True,
            name=name,
        )

    def _note(self, only_unseen: bool) -> str:
        notes = ["Means over the repeats, with 95% intervals."]
        if self.in_turn:
            notes.append("Neither training nor selection saw a column's domain.")
        if 1 < len(self.in_turn) < len(self.domains):
            notes.append("A domain that was unseen in every turn has the mean of the turns.")
        if only_unseen:
            notes.append("The mean and the worst are those of the unseen domains.")
        if any(cell.method == BASELINE for cell in self.scores):
            notes.append("The baseline takes each state's commonest successor.")
        return " ".join(notes)
