#pragma once

#include <span>

namespace ringside {

// Each gives NaN for no values.

double mean(std::span<const double> values);
double median(std::span<const double> values);

/// Interpolates between the two nearest values. `share` lies in [0, 1].
double quantile(std::span<const double> values, double share);

/// The median absolute deviation, scaled to equal the standard deviation of normal noise. A few
/// outliers do not move it.
double robust_deviation(std::span<const double> values);

}  // namespace ringside
