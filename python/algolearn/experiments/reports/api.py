"""`report`: from a result file to its tables and its page."""

from algolearn.experiments.papers import ggd_report
from algolearn.experiments.reports.document import Report
from algolearn.experiments.reports.formats import write_files
from algolearn.experiments.reports.sweep_report import sweep_report
from algolearn.experiments.sweeps.results import load_results
from algolearn.experiments.sweeps.store import damage, reading
from algolearn.storage import PathLike


def report(
    results: PathLike,
    out: PathLike | None = None,
    *,
    against: str | None = None,
    metric: str = "worst",
) -> Report:
    """The report on a result file. With `out`, that folder gets it as HTML, LaTeX and CSV.

    A sweep's methods are tested against the one named `against` (by default ERM) on `metric`:
    accuracy on the "worst" domain, on "all" domains, or on the "unseen" ones.
    """
    with reading(results) as store:
        runs = store.jobs() if store.kind == ggd_report.KIND else None
    with damage(results):
        if runs is None:
            document = sweep_report(load_results(results), against, metric)
        else:
            document = ggd_report.ggd_report(runs)
    if out is not None:
        write_files(document, out)
    return document
