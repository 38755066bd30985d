"""Pairs of distributions whose distances quadrature gives."""

import numpy as np
from scipy import integrate, signal, stats

# Half the gap between the modes of a column that keeps mean 0 and variance 1.
MODE = 0.95


def true_distance(p, q, low=-14, high=18, metric="js"):
    """From two densities on a line."""
    x = np.linspace(low, high, 200_001)
    p, q = p(x) + 1e-300, q(x) + 1e-300
    if metric == "tv":
        return integrate.simpson(abs(p - q), x=x) / 2
    if metric == "hellinger":
        return np.sqrt(integrate.simpson((p**0.5 - q**0.5) ** 2, x=x) / 2)
    terms = p * np.log2(2 * p / (p + q)) + q * np.log2(2 * q / (p + q))
    return np.sqrt(max(integrate.simpson(terms, x=x) / 2, 0))


def moved(rng, rows, width, gap):
    """The means lie `gap` apart along the diagonal, so that no one column shows it all."""
    a, b = rng.standard_normal((2, rows, width))
    return a, b + gap / np.sqrt(width), true_distance(stats.norm().pdf, stats.norm(gap).pdf)


def widened(rng, rows, width, std):
    """The radius holds all that tells the two apart."""
    a, b = rng.standard_normal((2, rows, width))
    radii = stats.chi(width), stats.chi(width, scale=std)
    return a, b * std, true_distance(radii[0].pdf, radii[1].pdf, 0, 30)


def autoregressive(rng, rows, width, correlation):
    """An AR(1) process whose rows are standard normal."""
    steps = rng.standard_normal((rows, width))
    steps[1:] *= np.sqrt(1 - correlation**2)
    return signal.lfilter([1], [1, -correlation], steps, axis=0)


def bimodal(rng, rows, width, mode=MODE):
    a, b = rng.standard_normal((2, rows, width))
    std = np.sqrt(1 - mode**2)
    b[:, width // 2] = b[:, width // 2] * std + rng.choice([-mode, mode], rows)
    modes = stats.norm(-mode, std), stats.norm(mode, std)
    return a, b, true_distance(stats.norm().pdf, lambda x: (modes[0].pdf(x) + modes[1].pdf(x)) / 2)
