#pragma once

// What the searches for faults on the way out of a switch share. Flows that share a cable are slow
// together, so the unit of evidence there is a round, not a flow.

#include "diagnosis/assessment.hpp"

namespace ringside::diagnosis {

inline constexpr int least_slow_rounds = 4;

/// The flows that left a group, or entered it, in one round.
struct Passage {
  int flows = 0;
  double sum = 0;
  double worst = 0;
  int worst_flow = 0;
  int fast = 0;    ///< How many reached the share that was asked about.
  int gentle = 0;  ///< How many had a slow kind of port at an end.
  bool is_load = false;

  [[nodiscard]] double figure(bool of_worst) const { return of_worst ? worst : sum / flows; }
  /// More and faster flows collide more, so passages are compared only with others of their class.
  [[nodiscard]] int size_class() const {
    return static_cast<int>(4 * std::lround(std::log2(flows)) + std::lround(2.0 * gentle / flows));
  }
};

std::vector<Passage> passages_of(const RailAssessment& rail, const Group& group, Way way,
                                 double fast_share = 0);
bool has_outside(const RailAssessment& rail, const Group& group);
/// Whether a guessed block overlaps a group that is accused already, or in doubt.
bool is_superseded(const RailAssessment& rail, const Group& group, Way way);
/// Sets aside the flows through the uplink that are as slow as it makes them.
void convict_uplink(UplinkFault fault, double below_share, RailAssessment& rail);

/// Whether `share` is what two flows get on one cable. A small cluster's flows have few ways to
/// pair up, and a fixed hash may do that in each of them.
bool may_have_collided(const RailAssessment& rail, double share);

}  // namespace ringside::diagnosis
