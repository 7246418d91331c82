#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ringside {

enum class Timing {
  median,  ///< An iteration takes as long as its slowest rank; the median iteration counts.
  batch,   ///< nccl-tests' mean over back-to-back calls.
};

std::string_view name_of(Timing timing);

using TextByName = std::map<std::string, std::string>;

/// What a case is known by. Two measurements are comparable only if their ids are equal.
struct CaseId {
  std::string family;
  std::string name;  ///< Empty for an imported log that does not reveal its collective.
  std::string impl;
  std::uint64_t bytes = 0;
  std::string dtype;
  bool in_place = false;
  Timing timing = Timing::median;
  TextByName parameters;

  /// "family/name/impl", which filters match.
  [[nodiscard]] std::string path() const;
  /// The path, size, type and parameters, for people.
  [[nodiscard]] std::string label() const;
  auto operator<=>(const CaseId&) const = default;
};

/// One stage of one iteration on rank 0, counted from the iteration's start.
struct StageSpan {
  std::string stage;
  int chunk = 0;
  double start_us = 0;
  double end_us = 0;

  bool operator==(const StageSpan&) const = default;
};

struct Measurement {
  CaseId id;
  double time_us = 0;
  std::optional<double> spread_us;  ///< robust_deviation of the samples.
  std::optional<double> algbw_GBps;
  std::optional<double> busbw_GBps;
  /// The least time that the work could take, from ceilings measured apart or given by the user.
  std::optional<double> bound_us;
  std::optional<std::uint64_t> wrong;  ///< Wrong elements; unknown if the data was not checked.
  std::vector<double> samples_us;
  std::vector<double> rank_time_us;       ///< Each rank's own time, by rank. NaN if it sat out.
  std::map<std::string, double> metrics;  ///< Further figures. Names carry units.
  TextByName notes;                       ///< Further facts, such as NCCL's algorithm.
  std::vector<StageSpan> timeline;

  /// bound_us / time_us.
  [[nodiscard]] std::optional<double> efficiency() const;
  [[nodiscard]] std::optional<double> metric(const std::string& name) const;
};

/// Keys of Measurement::metrics that more than one part of the program uses.
namespace metric {
inline constexpr const char* bytes_moved = "bytes_moved";  ///< Read plus written, by one rank.
inline constexpr const char* flops = "flops";
inline constexpr const char* launches = "launches";
inline constexpr const char* predicted_us = "predicted_us";
inline constexpr const char* speedup = "speedup";  ///< Over the impl in note::baseline.
inline constexpr const char* predicted_speedup = "predicted_speedup";
inline constexpr const char* link_GBps = "link_GBps";  ///< The β of a collective's bound.
inline constexpr const char* hop_us = "hop_us";        ///< The α of a collective's bound.
}  // namespace metric

/// Keys of Measurement::notes that more than one part of the program uses.
namespace note {
inline constexpr const char* algorithm = "algorithm";  ///< As NCCL names it: RING, TREE, NVLS...
inline constexpr const char* protocol = "protocol";
inline constexpr const char* baseline = "baseline";
inline constexpr const char* bound = "bound";  ///< Where bound_us came from, or why there is none.
inline constexpr const char* first_wrong = "first_wrong";
inline constexpr const char* time_rounded = "time_rounded";
inline constexpr const char* compute_unit = "compute_unit";
}  // namespace note

}  // namespace ringside
