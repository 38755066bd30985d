#include "standardize.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <vector>

namespace algolearn::kernels {

void standardize(const StandardizeProblem& problem) {
  const auto [points, shares, rows, width, correction, mean, scale, deviations, weighted] = problem;
  // Starting from a point of the sample, a constant column comes out as exact zeros. Starting from
  // the heaviest, that point's tiny deviation is not lost if its share is nearly 1.
  const double* const start = points + (std::max_element(shares, shares + rows) - shares) * width;
  std::vector<double> offset(width), peak(width), spread(width);
  for (Index row = 0; row < rows; ++row) {
    for (Index k = 0; k < width; ++k) {
      const double difference = points[row * width + k] - start[k];
      offset[k] += shares[row] * difference;
      peak[k] = std::max(peak[k], std::abs(difference));
    }
  }

  // Dividing in two steps keeps the squares of huge and tiny values in range.
  std::replace(peak.begin(), peak.end(), 0.0, 1.0);
  for (Index row = 0; row < rows; ++row) {
    // A sample of one point has no correction, and no deviations either.
    const double weight = correction > 0 ? shares[row] / correction : 0;
    for (Index k = 0; k < width; ++k) {
      const double deviation = (points[row * width + k] - start[k] - offset[k]) / peak[k];
      deviations[row * width + k] = deviation;
      spread[k] += weight * deviation * deviation;
    }
  }
  for (Index k = 0; k < width; ++k) {
    spread[k] = spread[k] == 0 ? 1 : std::sqrt(spread[k]);
    mean[k] = start[k] + offset[k];
    scale[k] = peak[k] * spread[k];
    if (!std::isfinite(scale[k]) || scale[k] == 0) throw std::overflow_error("a column's scale");
  }
  for (Index row = 0; row < rows; ++row) {
    const double root = correction > 0 ? std::sqrt(shares[row] / correction) : 0;
    for (Index k = 0; k < width; ++k) {
      deviations[row * width + k] /= spread[k];
      weighted[row * width + k] = root * deviations[row * width + k];
    }
  }
}

}  // namespace algolearn::kernels
