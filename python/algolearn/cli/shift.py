"""`algolearn shift`"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer

from algolearn.cli import options
from algolearn.cli.streams import print_blocks, progress_bar
from algolearn.errors import InputError
from algolearn.files.arrays import Label, shown
from algolearn.learning.sources import open_source
from algolearn.reporting.table import Table
from algolearn.sampling.sampler import sample
from algolearn.traces import ControlFlow, Traces

if TYPE_CHECKING:
    from algolearn.shift import DistanceMatrix, Estimate, Explanation, Settling

_MOST_LINES = 8

Device = Annotated[str, typer.Option(help="The PyTorch device for the density estimates.")]


def shift(
    source: options.SourceName,
    column: options.Columns = None,
    domain: options.DomainTexts = None,
    unseen: Annotated[bool, typer.Option("--unseen", help="Add the test-only domains.")] = False,
    rows: Annotated[
        int | None, typer.Option(help="Rows to sample for each domain of a program. Default: 8192.")
    ] = None,
    settle: Annotated[
        float | None,
        typer.Option(
            metavar="TOLERANCE",
            help="Double the rows, from 1024 up to --rows or 65536, until the distances move "
            "by no more than this.",
        ),
    ] = None,
    between: Annotated[
        tuple[int, int] | None,
        typer.Option(
            metavar="I J",
            help="The two domains, by their numbers in the table, whose shift to explain. "
            "Default: the farthest.",
        ),
    ] = None,
    metric: Annotated[str, typer.Option(help="js, hellinger or tv.")] = "js",
    estimator: Annotated[
        str, typer.Option(help="kde, or frequency for data with few distinct rows.")
    ] = "kde",
    csv: Annotated[Path | None, typer.Option(help="Write the distances to this CSV file.")] = None,
    plot: Annotated[Path | None, typer.Option(help="Write a heat map to this PNG file.")] = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    device: Device = "cpu",
) -> None:
    from algolearn import shift as measures
    from algolearn.kernels.devices import kernel_device

    options.check_outputs(source, csv, plot)
    if plot and plot.suffix.lower() != ".png":
        raise InputError(f"the heat map is a PNG file, so {plot} should end in .png")
    kernel_device(device)  # An unusable one is refused before any sampling.
    how: dict[str, Any] = {
        "metric": metric,
        "estimator": estimator,
        "seed": seed,
        "threads": threads,
        "device": device,
    }
    found, matrix = open_source(source, **options.parse_columns(column)), None
    if isinstance(found, Traces):
        if domain or unseen or rows is not None or settle is not None:
            raise InputError(
                f"--domain, --unseen, --rows and --settle need a program, but {source} is traces"
            )
        traces = found
        _check_pair(len(traces.domains), between)
    else:
        domains = options.domains_to_sample(found, domain, unseen)
        _check_pair(len(domains), between)
        with progress_bar(f"sampling {found.name}") as progress:
            if settle is None:
                count = 8192 if rows is None else rows
                traces = sample(found, domains, count, seed, threads, progress=progress)
            else:
                sizes: dict[str, Any] = {} if rows is None else {"max_rows": rows}
                settling = measures.settle(
                    found, domains, tolerance=settle, progress=progress, **sizes, **how
                )
                traces, matrix = settling.traces, settling.matrix
        if settle is not None:
            _print_steps(settling)

    with progress_bar("comparing domains") as progress:
        matrix = matrix or measures.distance_matrix(traces, progress=progress, **how)
    if csv:
        matrix.write_csv(csv)
    if plot:
        measures.plot_matrix(matrix, plot)
    print_matrix(f"Shift in features: {matrix.title}", matrix, np.bincount(traces.domain_index))
    print("The diagonal is the noise floor: the distance between two halves of a domain.")
    if not traces.run_known.all():
        print("Runs are unknown, and were inferred from the rows. --column run=NAME names them.")
    _print_undecided(matrix)

    a, b = (traces.domains[k - 1] for k in between) if between else matrix.farthest()
    _print_branches(traces, measures.distance_matrix(traces, "branches", **how))
    _print_conflicts(traces)
    with progress_bar("comparing features and states") as progress:
        explanation = measures.explain(traces, a, b, progress=progress, **how)
    _print_explanation(explanation, matrix, traces.flow)
    if csv or plot:
        print(f"\nWrote {' and '.join(str(path) for path in (csv, plot) if path)}")


def _check_pair(count: int, between: tuple[int, int] | None) -> None:
    from algolearn.shift.domains import check_domain_count

    check_domain_count(count)
    if count < 2:
        raise InputError(f"a shift lies between two domains or more, but this source has {count}")
    if between and not 1 <= min(between) < max(between) <= count:
        raise InputError(f"--between takes two different numbers from 1 to {count}")


def print_matrix(title: str, matrix: "DistanceMatrix", rows: Any = None) -> None:
    """With `rows`, a further column has the number of rows of each domain."""
    table = replace(matrix.table(), title=title)
    if rows is not None:
        lines = [[*own[:2], f"{n:,}", *own[2:]] for own, n in zip(table.rows, rows, strict=True)]
        table = replace(table, header=[*table.header[:2], "rows", *table.header[2:]], rows=lines)
    print_blocks(table)


def _print_undecided(matrix: "DistanceMatrix") -> None:
    pairs = np.argwhere(np.triu(np.isnan(matrix.distance), 1)) + 1
    if len(pairs):
        listed = ", ".join(f"{i} and {j}" for i, j in pairs[:_MOST_LINES])
        more = ", ..." if len(pairs) > _MOST_LINES else ""
        print(f"Too few independent rows to tell whether these differ: {listed}{more}")


def _print_steps(settling: "Settling") -> None:
    lines = [
        [f"{step.rows:,}", f"{step.error:.3f}", "" if step.change is None else f"{step.change:.3f}"]
        for step in settling.steps
    ]
    print_blocks(Table("Doubling the sample", ["rows", "error", "change"], lines, labels=0))
    if not settling.settled:
        print("The distances have not settled. Raise --rows, or the tolerance.")


def _print_branches(traces: Traces, matrix: "DistanceMatrix") -> None:
    from algolearn.shift import branch_shares

    print_matrix(f"Shift in the share of each branch: {matrix.title}", matrix)
    found, flow = branch_shares(traces), traces.flow
    shares = found.shares
    lines: dict[Label, list[Any]] = {}
    for k in np.argsort(np.nanmin(shares, axis=0) - np.nanmax(shares, axis=0), kind="stable"):
        state, successor = found.branches[k]
        ends = np.nanargmin(shares[:, k]), np.nanargmax(shares[:, k])
        figures = [cell for i in ends for cell in (f"{100 * shares[i, k]:.1f}", i + 1)]
        # The branches of one state mirror each other, so one line tells of them all.
        lines.setdefault(state, [flow.title(state), shown(successor), *figures])
    if lines:
        header = ["state", "successor", "least", "in domain", "most", "in domain"]
        _print_top("Branches whose share varies most (%)", header, list(lines.values()), labels=2)


def _print_conflicts(traces: Traces) -> None:
    from algolearn.shift import conflicts

    found = conflicts(traces)
    title = "Shift in the successor, given the state and the features"
    if not found.conflicting.any():
        verdict = "No two rows that agree in both have different successors."
        if not np.triu(found.twins, 1).any():
            verdict = "Unknown: no two rows of different domains agree in both."
        print(f"\n{title}\n{verdict}")
        return
    pairs = np.argwhere(np.triu(found.conflicting)).tolist()
    pairs.sort(key=lambda pair: -found.conflicting[*pair] / found.twins[*pair])
    lines = [
        [
            f"within {i + 1}" if i == j else f"{i + 1} and {j + 1}",
            f"{found.twins[i, j]:,}",
            f"{found.conflicting[i, j]:,}",
        ]
        for i, j in pairs
    ]
    _print_top(title, ["domains", "rows with a twin", "conflicting"], lines)
    print("Twins agree in state and features, and conflict if their successors differ.")


def _print_explanation(found: "Explanation", matrix: "DistanceMatrix", flow: ControlFlow) -> None:
    i, j = (matrix.domains.index(name) + 1 for name in found.domains)
    figures = ["distance", "95% interval"]
    lines = [[name, *_figures(estimate)] for name, estimate in found.features.items()]
    _print_top(f"Features that shift most between {i} and {j}", ["feature", *figures], lines)
    lines = [
        [flow.title(state), *(f"{100 * s:.1f}" for s in own.shares), *_figures(own.estimate)]
        for state, own in found.states.items()
    ]
    header = ["state", f"% of {i}", f"% of {j}", *figures]
    _print_top(f"States that shift most between {i} and {j}", header, lines)


def _print_top(title: str, header: list[str], lines: list[Any], labels: int = 1) -> None:
    which = f", {_MOST_LINES} of {len(lines)}" if len(lines) > _MOST_LINES else ""
    print_blocks(Table(title + which, header, lines[:_MOST_LINES], labels=labels))


def _figures(estimate: "Estimate | None") -> list[str]:
    from algolearn.shift.estimates import shown_distance

    if estimate is None:
        return ["", "too few rows"]
    return [shown_distance(estimate.distance), f"{estimate.low:.2f}-{estimate.high:.2f}"]
