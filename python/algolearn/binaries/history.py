"""Several traces as one table of events and one of frames."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from algolearn.binaries.elf import Image
from algolearn.binaries.signature import Signature
from algolearn.binaries.tracer import Trace

Bits = NDArray[np.uint64]
# A moment is an event's position. A time is its frame's, and then its moment, so that the events of
# a frame are neighbours in time.
FRAME_SHIFT = 32
MOMENT = (1 << FRAME_SHIFT) - 1


def low_bytes(values: Bits, size: int) -> Bits:
    return values & np.uint64(256 ** min(size, 8) - 1)


class History:
    """`run`, `caller`, `depth` and `stack_pointer` have an entry for each frame."""

    def __init__(self, image: Image, signature: Signature, traces: Sequence[Trace]) -> None:
        self.image, self.signature, self.traces = image, signature, traces
        self.frames = [frame for trace in traces for frame in trace.frames]
        self.events = [event for trace in traces for event in trace.events]
        counts, lengths = [len(x.frames) for x in traces], [len(x.events) for x in traces]
        firsts = np.cumsum([0, *counts[:-1]])
        self.run = np.repeat(np.arange(len(traces)), counts)
        callers = np.array([x.caller for x in self.frames])
        self.caller = np.where(callers < 0, -1, callers + firsts[self.run])
        self.depth = np.zeros(len(callers), np.int64)
        for frame in np.flatnonzero(callers >= 0).tolist():
            self.depth[frame] = self.depth[self.caller[frame]] + 1
        self.stack_pointer = np.array([x.stack_pointer for x in self.frames])
        self.first_moment: list[int] = np.cumsum([0, *lengths[:-1]]).tolist()
        frames = np.array([x.frame for x in self.events]) + np.repeat(firsts, lengths)
        self.times = frames << FRAME_SHIFT | np.arange(len(frames))
