"""The encoder of a study that names none."""

from pathlib import Path

from algolearn.models.encoders import DEFAULT_ENCODER, Comparison
from algolearn.storage import PathLike
from algolearn.sweeps.store import reading


def default_encoder(results: PathLike) -> str:
    """The default, unless the result file was begun when that was the comparison encoder."""
    if Path(results).is_file():
        with reading(results) as store:
            if store.description.get("encoders") == [Comparison.name]:
                return Comparison.name
    return DEFAULT_ENCODER
