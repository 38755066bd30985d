"""`report`: from a result file to its tables and its page."""

from algolearn.experiments import ggd_report
from algolearn.storage import PathLike
from algolearn.sweeps.reports.document import Report, write_files
from algolearn.sweeps.reports.sweep_report import sweep_report
from algolearn.sweeps.results import Results, load_results
from algolearn.sweeps.store import damage, reading


def report(
    results: Results | PathLike,
    out: PathLike | None = None,
    *,
    against: str | None = None,
    metric: str | None = None,
) -> Report:
    """The report on results, or on their file. The folder `out` gets it as HTML, LaTeX and CSV.

    A sweep's methods are tested against the one named `against` (by default ERM) on `metric`. For
    traces that is accuracy on the "worst" domain (the default), on "all" domains, or on the
    "unseen" ones. For a task of your own, and with `hold_out`, it is the "mean" (the default) or
    the "worst" column of the table of methods by domain.
    """
    if isinstance(results, Results):
        document = sweep_report(results, against, metric)
    else:
        document = _report_on_file(results, against, metric)
    if out is not None:
        write_files(document, out)
    return document


def _report_on_file(path: PathLike, against: str | None, metric: str | None) -> Report:
    with reading(path) as store:
        runs = store.jobs() if store.kind == ggd_report.KIND else None
    with damage(path):
        if runs is None:
            return sweep_report(load_results(path), against, metric)
        return ggd_report.ggd_report(runs)
