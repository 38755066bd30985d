"""`recover`: from a log, or from a function that can be logged, to Python source."""

from dataclasses import replace

from algolearn.recovery.explanation import Explainer, Sample
from algolearn.recovery.fitting import Memory
from algolearn.recovery.logs import as_log, check_recoverable
from algolearn.recovery.recovery import Recovery, recovery_of
from algolearn.traces import Traces
from algolearn.traces.log import Log


def recover(source: Log | Traces, *, test: Log | Traces | None = None) -> Recovery:
    log = as_log(source)
    check_recoverable(log)
    found = Explainer(Memory()).explain(Sample.of(log, test and as_log(test)))
    return recovery_of(found, lambda x: x, True)
