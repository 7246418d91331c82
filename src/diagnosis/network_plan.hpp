#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <random>
#include <vector>

#include "diagnosis/fabric.hpp"

namespace ringside::diagnosis {

/// Probes a round's pairs at the same time, and gives one probe for each, numbered with the round.
/// A note of other traffic follows the probe that it is about.
using RoundRunner = std::function<std::vector<LinkProbe>(const Round&, std::uint64_t bytes)>;

inline constexpr std::uint64_t most_probe_bytes = std::uint64_t{256} << 20U;
inline constexpr int usual_rounds = 80;
/// A small cluster probes few pairs in a round, so it may need these too for a port that flaps.
inline constexpr int spare_rounds = 120;
inline constexpr int least_rounds = 20;
inline constexpr int most_rounds_allowed = 400;

/// Adds `probe`, and after it a note for each end, by Way, at which other traffic was seen.
void add_probe(const LinkProbe& probe, std::array<double, 2> others_GBps,
               std::vector<LinkProbe>& probes);

/// How many rounds a soak has time for, and its file has room for. A short one gets none.
int soak_rounds(double duration_s, int ranks);

/// Small probes in `rounds`, and from them a size that takes long enough to time on any link.
std::uint64_t choose_probe_bytes(std::vector<Round> rounds, const RoundRunner& run);

/// Chooses each round from the probes so far. The survey takes half of the rounds, and the rest go
/// to whatever is in doubt. No rank sends and receives in one round: a sender's acknowledgements
/// would queue behind its data, and a slow direction would drag the other down.
class NetworkPlan {
 public:
  /// Without `most_rounds`, it has the usual rounds, and a small cluster has the spare ones too.
  /// With `keeps_watch`, the survey is resumed between retests until the rounds are spent, so that
  /// a fault which sets in late is seen too.
  NetworkPlan(Fabric fabric, std::optional<double> oversubscription, std::optional<int> most_rounds,
              bool keeps_watch = false);

  /// Runs the next round, or the first few. Gives false once there is nothing left to learn.
  bool advance(const RoundRunner& run);

 private:
  [[nodiscard]] bool has_rounds_left() const;
  void plan_survey();
  void plan_retests();
  void plan_more_survey();

  Fabric fabric_;
  std::optional<double> oversubscription_;
  int most_rounds_;
  int spare_rounds_;
  int rounds_left_;  ///< With the spare ones.
  bool keeps_watch_;
  int stage_ = 0;
  int canary_rounds_left_ = 8;  ///< After the survey's own.
  std::uint64_t bytes_ = 0;
  std::vector<Round> planned_;  ///< The next is the last.
  /// The seed is fixed: partners must be irregular, not secret.
  std::mt19937_64 random_{0x72696e67};  // NOLINT(bugprone-random-generator-seed)
};

void probe_network(Fabric fabric, std::optional<double> oversubscription, const RoundRunner& run,
                   std::optional<int> most_rounds = {});

}  // namespace ringside::diagnosis
