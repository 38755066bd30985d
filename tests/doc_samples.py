"""Runs the Python samples of a page of the manual, and gives what each one prints."""

import io
import re
import runpy
from contextlib import redirect_stdout
from pathlib import Path

# A sample, and the block of its printed output if one follows at once.
SAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.MULTILINE | re.DOTALL)
_BREAK = "\0"


def printed_by(page):
    """The samples run as one file in the current folder, so each can use those above it."""
    samples = [sample[1] for sample in SAMPLE.finditer(page.read_text())]
    file = Path("samples.py").resolve()
    file.write_text(f"\nprint({_BREAK!r}, end='')\n".join(samples))
    with redirect_stdout(io.StringIO()) as output:
        runpy.run_path(str(file), run_name="__main__")
    return output.getvalue().split(_BREAK)
