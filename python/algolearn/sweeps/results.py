"""The results of a sweep: the chosen configurations, their scores, and a DataFrame."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain, product
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple

from algolearn.errors import FileError, InputError, unknown
from algolearn.limits import check_choice
from algolearn.reporting.table import Table
from algolearn.reporting.text import html_text
from algolearn.storage import PathLike
from algolearn.sweeps.candidates import SHIFT, TRIAL, Candidate, Cell, group_trials
from algolearn.sweeps.comparison import BASELINE, MethodComparison
from algolearn.sweeps.statistics import ACCURACY, MEASURES, Measure
from algolearn.sweeps.store import Job, damage, reading

if TYPE_CHECKING:
    import pandas

KIND = "sweep"
# The name of a user's own task as a source, and of its part of the description.
TASK = "task"
METRICS = {"worst": "worst domain", "all": "all domains", "unseen": "unseen domains"}
_PLAN_COLUMNS = ("round", "candidate", "repeat", "seed", "left_out")


class Oracle(NamedTuple):
    """The thesis's figures (8.2.5), which choose a configuration on the test data."""

    a_opt: float
    a_min: float
    rank: int


@dataclass(frozen=True, repr=False)
class Results:
    """What a result file holds: the study as plain data, and its jobs, finished or not."""

    study: dict[str, Any]
    jobs: list[Job]

    def __repr__(self) -> str:
        done = sum(job.kind == TRIAL and job.status == "done" for job in self.jobs)
        return f"<Results of {self.study['name']!r}: {done} of {self.study['trials']} trials done>"

    def _repr_html_(self) -> str:
        tables = (table._repr_html_() for table in self.tables())
        return "\n".join([f"<p>{html_text(repr(self)[1:-1])}</p>", *tables])

    @property
    def of_own_task(self) -> bool:
        return TASK in self.study

    @property
    def measure(self) -> Measure:
        return MEASURES[self.study[TASK]["measure"]] if self.of_own_task else ACCURACY

    def origin(self, fold: str) -> tuple[str, str | None]:
        """The source that the study named, and the domain that this fold of it holds out."""
        source = self.study["sources"][fold]
        return source.get("of", fold), source.get("held_out")

    @cached_property
    def candidates(self) -> dict[Cell, list[Candidate]]:
        found = group_trials(self.jobs)
        axes = (self.study[key] for key in ("sources", "encoders", "rows", "methods"))
        return {Cell(*key): found.get(Cell(*key), []) for key in product(*axes)}

    @cached_property
    def chosen(self) -> dict[Cell, Candidate]:
        """Each cell's best candidate by validation, among those whose trials are all done."""
        return {
            cell: max(complete, key=lambda candidate: candidate.merit(self.measure))
            for cell, candidates in self.candidates.items()
            if (complete := [candidate for candidate in candidates if candidate.complete])
        }

    @cached_property
    def comparisons(self) -> list[MethodComparison]:
        """For each source, the scores of the chosen configurations by test domain."""
        names = dict.fromkeys(self.origin(fold)[0] for fold in self.study["sources"])
        return list(map(self._comparison, names))

    def tables(self) -> list[Table]:
        """For each source, its methods by test domain."""
        if len(self.comparisons) == 1:
            return [self.comparisons[0].table()]
        return [own.table(f"comparison_{n}") for n, own in enumerate(self.comparisons, 1)]

    def table(self, source: str | None = None) -> Table:
        """Methods by test domain, with the mean and intervals. One of several sources is named."""
        tables = {str(own.source): own.table() for own in self.comparisons}
        if source is None and len(tables) > 1:
            raise InputError(f"the study has several sources; name one of {', '.join(tables)}")
        if source is not None and source not in tables:
            raise unknown("source", source, tables)
        return tables[source or next(iter(tables))]

    def _comparison(self, name: str) -> MethodComparison:
        folds = {k: v for k, v in self.study["sources"].items() if self.origin(k)[0] == name}
        held = [own["held_out"] for own in folds.values() if "held_out" in own]
        # For each row and domain, the scores of each fold that did not train on it.
        turns: dict[Cell, dict[str, dict[str, list[float]]]] = {}
        for cell in (cell for cell in self.candidates if cell.source in folds):
            lines = {} if self.of_own_task else {BASELINE: "baseline"}
            for method, of in (lines | {cell.method: self.measure.name}).items():
                found = by_domain(self.chosen[cell], of) if cell in self.chosen else {}
                row = turns.setdefault(cell._replace(source=name, method=method), {})
                for domain in folds[cell.source]["unseen"] if held else found:
                    by_fold = row.setdefault(domain, {})
                    by_fold[cell.source] = found.get(domain) or by_fold.get(cell.source, [])
        scores = {
            cell: {
                domain: list(map(fmean, zip(*own.values(), strict=False)))
                for domain, own in row.items()
            }
            for cell, row in turns.items()
        }
        tested = list(dict.fromkeys(chain(held, *scores.values())))
        unseen = tested if held else [own for own in tested if own in folds[name]["unseen"]]
        source = None if self.of_own_task else name
        return MethodComparison(source, self.measure, held, tested, unseen, scores)

    @cached_property
    def shifts(self) -> dict[str, dict[str, float]]:
        """For each source, how far each test domain lies at least from the training rows."""
        return {job.plan["source"]: job.result for job in self.jobs if job.kind == SHIFT}

    @cached_property
    def choices(self) -> dict[str, list[str]]:
        """For each source that has any, the choices that its program makes without the model."""
        trials = (job for job in self.jobs if job.kind == TRIAL and "choices" in job.result)
        return {job.plan["source"]: job.result["choices"] for job in trials}

    def scores(self, candidate: Candidate, metric: str, of: str | None = None) -> list[float]:
        """A test score for each repeat: the study's measure, or with `of` that of "baseline"."""
        check_choice("the metric", metric, METRICS)
        scores = []
        for trial in candidate.tested:
            domains = trial.result["domains"]
            if metric == "unseen":
                unseen = self.study["sources"][trial.plan["source"]]["unseen"]
                domains = {name: own for name, own in domains.items() if name in unseen}
            if shares := [own[of or self.measure.name] for own in domains.values()]:
                rows = [own["rows"] for own in domains.values()]
                worst = self.measure.worst(shares)
                scores.append(worst if metric == "worst" else fmean(shares, rows))
        return scores

    def differences(self, cell: Cell, against: str, metric: str) -> list[float]:
        """Repeat by repeat, a method's score less that of another. Empty if either has none."""
        pair = [self.chosen.get(own) for own in (cell, cell._replace(method=against))]
        own, other = (self.scores(chosen, metric) if chosen else [] for chosen in pair)
        return [a - b for a, b in zip(own, other, strict=False)]

    def oracles(self) -> dict[Cell, Oracle]:
        """A rank is the place of a method's best A_min among all configurations of its rivals."""
        worst: dict[Cell, list[float]] = {}
        best: dict[Cell, float] = {}
        for cell in self.chosen:
            complete = [candidate for candidate in self.candidates[cell] if candidate.complete]
            worst[cell] = [min(map(fmean, by_domain(own).values())) for own in complete]
            best[cell] = max(fmean(self.scores(own, "all")) for own in complete)

        def rank(cell: Cell) -> int:
            rivals = [worst.get(cell._replace(method=name), []) for name in self.study["methods"]]
            own = max(worst[cell])
            return 1 + sum(score > own for scores in rivals for score in scores)

        return {cell: Oracle(best[cell], max(worst[cell]), rank(cell)) for cell in worst}

    def to_frame(self) -> "pandas.DataFrame":
        """A row for each trial and test domain, with a column for each option.

        The search: source, held_out, encoder, rows, method. The trial: round, candidate, repeat,
        seed, left_out, status, error, validation, chosen. Its score: domain, unseen, test_rows,
        accuracy, loss. For traces also baseline, shift (from the pooled training rows), repeated
        (the test rows that training had) and new_accuracy (on the others).
        """
        import pandas

        chosen = {trial.id for candidate in self.chosen.values() for trial in candidate.trials}
        rows = []
        for job in (job for job in self.jobs if job.kind == TRIAL):
            source = job.plan["source"]
            trial = {key: job.plan[key] for key in (*Cell._fields, *_PLAN_COLUMNS)}
            trial["source"], trial["held_out"] = self.origin(source)
            trial |= {"status": job.status, "error": job.error, "chosen": job.id in chosen}
            trial["validation"] = job.result.get("validation")
            for name, own in job.result.get("domains", {None: {}}).items():
                scores = {
                    "domain": name,
                    "unseen": name in self.study["sources"][source]["unseen"],
                    "shift": self.shifts.get(source, {}).get(name),
                    "test_rows": own.get("rows"),
                    "accuracy": own.get("accuracy"),
                    "loss": own.get("loss"),
                    "baseline": own.get("baseline"),
                    "repeated": own.get("repeated"),
                    "new_accuracy": own.get("new_accuracy"),
                }
                row = trial | scores
                for option, value in job.plan["configuration"].items():
                    row[f"{option} (option)" if option in row else option] = value
                rows.append(row)
        return pandas.DataFrame(rows)


def by_domain(candidate: Candidate, of: str = "accuracy") -> dict[str, list[float]]:
    """For each test domain, a score from each repeat."""
    scores: dict[str, list[float]] = {}
    for trial in candidate.tested:
        for name, own in trial.result["domains"].items():
            scores.setdefault(name, []).append(own[of])
    return scores


def load_results(path: PathLike) -> Results:
    """Read the result file of a sweep, which may be unfinished or still running."""
    with reading(path) as store:
        if store.kind != KIND:
            raise FileError(f"{path} holds the results of {store.kind}, not those of a sweep")
        results = Results(store.description, store.jobs())
    # Parts that do not fit together fail here, not at some later use.
    with damage(path):
        repr(results)
        results.tables()
        if not results.of_own_task:
            results.oracles()
    return results
