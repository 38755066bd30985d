"""Runs programs on the inputs of domains, and gives their traces."""

from algolearn.sampling.domains import PRESETS, Domain, Preset
from algolearn.sampling.sampler import sample, sample_runs, trace

__all__ = ["PRESETS", "Domain", "Preset", "sample", "sample_runs", "trace"]
