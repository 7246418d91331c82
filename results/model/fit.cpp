#include "results/model/fit.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "core/statistics.hpp"
#include "core/units.hpp"
#include "results/model/segments.hpp"

namespace ringside {
namespace {

using Points = std::span<const SweepPoint>;

double algbw_GBps(const SweepPoint& point) {
  return rate_GBps(static_cast<double>(point.bytes), point.time_us);
}

/// The largest point of at most `bytes`, or else the first.
const SweepPoint& point_at_most(Points points, std::uint64_t bytes) {
  const auto above = std::partition_point(points.begin(), points.end(),
                                          [&](const auto& point) { return point.bytes <= bytes; });
  return above == points.begin() ? *above : *(above - 1);
}

/// The last line's residuals, as logarithms, the largest size first.
std::vector<double> large_size_errors(const Fit& fit) {
  std::vector<double> errors;
  for (std::size_t i = fit.residuals.size(); i-- > 0;) {
    if (fit.sweep.points[i].bytes < fit.segments.back().first_bytes) break;
    errors.push_back(std::log1p(fit.residuals[i]));
  }
  return errors;
}

/// From the steps between neighbours, which a slow bend of the curve does not widen.
double noise_of(std::span<const double> errors) {
  constexpr double widest_step = 0.1;
  double squares = 0;
  for (std::size_t i = 1; i < errors.size(); ++i) {
    squares += std::pow(std::min(std::abs(errors[i] - errors[i - 1]), widest_step), 2);
  }
  return std::sqrt(squares / static_cast<double>(2 * (errors.size() - 1)));
}

CurveEnd end_of(const Fit& fit, std::span<const double> errors) {
  const Points points = fit.sweep.points;
  const SweepPoint& last = points.back();
  const double earlier_GBps = algbw_GBps(point_at_most(points, last.bytes / 4));
  if (algbw_GBps(last) < 0.75 * earlier_GBps &&
      algbw_GBps(points[points.size() - 2]) < 0.85 * earlier_GBps) {
    return CurveEnd::falling;
  }
  const Segment& line = fit.segments.back();
  const double latency_share = line.latency_us / line.time_us(static_cast<double>(last.bytes));
  const bool leaves_the_line = errors.front() < -std::max(0.1, 3 * noise_of(errors));
  // Over a narrow range any curve looks straight.
  const bool narrow = last.bytes < 2 * points.front().bytes;
  return latency_share > 0.1 || leaves_the_line || narrow ? CurveEnd::rising : CurveEnd::flat;
}

/// The last line's rate, corrected by the largest sizes: by as many as it takes to average the
/// noise down to half a percent.
double large_size_algbw_GBps(const Fit& fit, std::vector<double> errors) {
  const double noise = noise_of(errors);
  const auto wanted = static_cast<std::size_t>(std::pow(noise / 0.005, 2));
  errors.resize(std::clamp(wanted, least_fitted_sizes, errors.size()));
  const double centre = median(errors);
  std::erase_if(errors, [&](double error) { return std::abs(error - centre) > 0.12; });
  const double correction = errors.empty() ? centre : mean(errors);
  return rate_GBps(1, fit.segments.back().us_per_byte * std::exp(correction));
}

/// Where the model first reaches `GBps`, unless that lies outside the sweep.
std::optional<double> size_reaching(const Fit& fit, double GBps) {
  const double us_per_byte = transfer_us(1, GBps);
  for (const Segment& line : fit.segments) {
    if (line.us_per_byte >= us_per_byte) continue;
    const double bytes = line.latency_us / (us_per_byte - line.us_per_byte);
    const auto first_bytes = static_cast<double>(line.first_bytes);
    const bool is_first = &line == fit.segments.data();
    if (bytes < first_bytes) return is_first ? std::nullopt : std::optional(first_bytes);
    const bool is_last = &line == &fit.segments.back();
    if (bytes <= static_cast<double>(is_last ? line.last_bytes : (&line + 1)->first_bytes)) {
      return bytes;
    }
  }
  return std::nullopt;
}

std::vector<Dip> dips_in(Points points, CurveEnd end) {
  constexpr double least_depth = 0.2;
  std::vector<double> best_after_GBps(points.size());
  // The largest size has nothing after it, so it is held to the one before.
  best_after_GBps.back() = end == CurveEnd::falling ? 0 : algbw_GBps(points[points.size() - 2]);
  double best_GBps = 0;
  for (std::size_t i = points.size() - 1; i > 0; --i) {
    best_GBps = best_after_GBps[i - 1] = std::max(best_GBps, algbw_GBps(points[i]));
  }
  std::vector<Dip> dips;
  double best_before_GBps = 0;
  for (std::size_t i = 0; i < points.size(); ++i) {
    const double GBps = algbw_GBps(points[i]);
    const double rim_GBps = std::min(best_before_GBps, best_after_GBps[i]);
    if (GBps < (1 - least_depth) * rim_GBps) dips.push_back({points[i].bytes, 1 - GBps / rim_GBps});
    best_before_GBps = std::max(best_before_GBps, GBps);
  }
  return dips;
}

void add_residuals(Fit& fit) {
  std::vector<double> magnitudes;
  for (const SweepPoint& point : fit.sweep.points) {
    fit.residuals.push_back(point.time_us / fit.time_us(static_cast<double>(point.bytes)) - 1);
    magnitudes.push_back(std::abs(fit.residuals.back()));
  }
  fit.median_residual = median(magnitudes);
}

}  // namespace

std::string_view name_of(CurveEnd end) {
  constexpr std::array names{"flat", "rising", "falling"};
  return names.at(static_cast<std::size_t>(end));
}

double Fit::time_us(double bytes) const {
  const Segment* holder = segments.data();
  for (const Segment& line : segments) {
    if (static_cast<double>(line.first_bytes) <= bytes) holder = &line;
  }
  return holder->time_us(bytes);
}

std::optional<Fit> fit_sweep(Sweep sweep) {
  if (sweep.points.size() < least_fitted_sizes) return std::nullopt;
  Fit fit{.sweep = std::move(sweep)};
  fit.segments = fit_segments(fit.sweep.points);
  add_residuals(fit);
  // Times too large or small for arithmetic come only from a damaged file.
  if (!std::isfinite(fit.median_residual)) return std::nullopt;

  const Segment& first = fit.segments.front();
  if (first.latency_us > 0) fit.latency_us = first.latency_us;
  fit.latency_extrapolated =
      first.latency_us < first.time_us(static_cast<double>(first.first_bytes)) * 0.9;

  const std::vector<double> errors = large_size_errors(fit);
  fit.end = end_of(fit, errors);
  fit.dips = dips_in(fit.sweep.points, fit.end);
  if (fit.end == CurveEnd::flat) {
    const double peak_GBps = large_size_algbw_GBps(fit, errors);
    fit.half_peak_bytes = size_reaching(fit, peak_GBps / 2);
    if (fit.sweep.ranks != 1 && fit.sweep.bus_factor > 0) {
      fit.link_GBps = peak_GBps * *fit.sweep.bus_factor;
    }
  }
  return fit;
}

std::vector<Fit> fits_of(const Run& run) {
  std::vector<Fit> fits;
  for (Sweep& sweep : sweeps_of(run)) {
    if (auto fit = fit_sweep(std::move(sweep))) fits.push_back(std::move(*fit));
  }
  return fits;
}

}  // namespace ringside
