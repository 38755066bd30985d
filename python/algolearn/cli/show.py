"""`algolearn show`"""

from algolearn.cli.output import print_table
from algolearn.programs import ALL


def show() -> None:
    """List the built-in programs."""
    rows = [
        (name, program.lines, program.graph.cyclomatic_complexity, len(program.graph.feature_names))
        for name, program in ALL.items()
    ]
    print_table(
        "Built-in programs", ["program", "lines", "cyclomatic complexity", "features"], rows
    )
