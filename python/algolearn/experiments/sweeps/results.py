"""The results of a sweep: the chosen configurations, their scores, and a DataFrame."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple

from algolearn.errors import FileError, InputError
from algolearn.experiments.sweeps.candidates import SHIFT, TRIAL, Candidate, Cell, group_trials
from algolearn.experiments.sweeps.store import Job, damage, reading
from algolearn.storage import PathLike

if TYPE_CHECKING:
    import pandas

KIND = "sweep"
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

    @cached_property
    def candidates(self) -> dict[Cell, list[Candidate]]:
        found = group_trials(self.jobs)
        axes = (self.study[key] for key in ("sources", "encoders", "rows", "methods"))
        return {Cell(*key): found.get(Cell(*key), []) for key in product(*axes)}

    @cached_property
    def chosen(self) -> dict[Cell, Candidate]:
        """Each cell's best candidate by validation, among those whose trials are all done."""
        return {
            cell: max(complete, key=lambda candidate: candidate.validation)
            for cell, candidates in self.candidates.items()
            if (complete := [candidate for candidate in candidates if candidate.complete])
        }

    @cached_property
    def shifts(self) -> dict[str, dict[str, float]]:
        """For each source, how far each test domain lies at least from the training rows."""
        return {job.plan["source"]: job.result for job in self.jobs if job.kind == SHIFT}

    @cached_property
    def choices(self) -> dict[str, list[str]]:
        """For each source that has any, the choices that its program makes without the model."""
        trials = (job for job in self.jobs if job.kind == TRIAL and "choices" in job.result)
        return {job.plan["source"]: job.result["choices"] for job in trials}

    def scores(self, candidate: Candidate, metric: str, of: str = "accuracy") -> list[float]:
        """A test score for each repeat, `of` "accuracy" or of "baseline"."""
        if metric not in METRICS:
            raise InputError(f"the metric must be one of {', '.join(METRICS)}, not {metric!r}")
        scores = []
        for trial in candidate.tested:
            domains = trial.result["domains"]
            if metric == "unseen":
                unseen = self.study["sources"][trial.plan["source"]]["unseen"]
                domains = {name: own for name, own in domains.items() if name in unseen}
            if shares := [own[of] for own in domains.values()]:
                rows = [own["rows"] for own in domains.values()]
                scores.append(min(shares) if metric == "worst" else fmean(shares, rows))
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
        """A row for each trial and test domain, with a column for each option."""
        import pandas

        chosen = {trial.id for candidate in self.chosen.values() for trial in candidate.trials}
        rows = []
        for job in (job for job in self.jobs if job.kind == TRIAL):
            source = job.plan["source"]
            trial = {key: job.plan[key] for key in (*Cell._fields, *_PLAN_COLUMNS)}
            trial |= {"status": job.status, "error": job.error, "chosen": job.id in chosen}
            trial["validation"] = job.result.get("validation")
            for name, own in job.result.get("domains", {None: {}}).items():
                scores = {
                    "domain": name,
                    "unseen": name in self.study["sources"][source]["unseen"],
                    "shift": self.shifts.get(source, {}).get(name),
                    "test_rows": own.get("rows"),
                    "accuracy": own.get("accuracy"),
                    "baseline": own.get("baseline"),
                    "repeated": own.get("repeated"),
                    "new_accuracy": own.get("new_accuracy"),
                }
                rows.append(trial | scores | job.plan["configuration"])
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
        results.oracles()
    return results
