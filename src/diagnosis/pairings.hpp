#pragma once

#include <random>
#include <vector>

#include "diagnosis/assessment.hpp"

namespace ringside::diagnosis {

/// Disjoint pairs of one rail's ports, to probe at the same time.
using Pairing = std::vector<Pair>;

/// The survey's pairing number `number` among near ports, whose flows meet no others: below one
/// leaf of the topology, or else between neighbours. A few ports meet all the others in turn.
Pairing near_pairing(const Rail& rail, int number, std::mt19937_64& random);

/// Likewise across the switches, with all ports of a leaf sending or all receiving.
Pairing crossing_pairing(const RailAssessment& rail, int number, std::mt19937_64& random);

/// Plans one rail's retests, for a few rounds ahead.
class RetestPlanner {
 public:
  RetestPlanner(const RailAssessment& rail, std::mt19937_64& random);

  [[nodiscard]] bool wants_load() const;
  [[nodiscard]] bool wants_retests() const;

  /// Loads the uplinks that are in doubt, and no others.
  Pairing load();
  /// The ports or the links that are most in doubt. With `favours_links`, links go first.
  Pairing retests(bool favours_links);
  /// A few pairs of ports that nothing speaks against.
  Pairing controls();

 private:
  struct Side {
    const PortFault* fault;
    int planned = 0;  ///< How many retests it has been given here.
  };

  [[nodiscard]] int room() const;
  void start_round();
  void add(Pair pair);
  void add_controls(int count);
  void add_retest(Side& side);
  bool add_lone_retests();
  void add_port_retests();
  void take_turns_with_controls(const PortFault& fault);
  void add_link_retests();
  [[nodiscard]] int meetings(int port, Way way, int partner) const;
  [[nodiscard]] std::optional<int> partner_for(const PortFault& fault, Way way, int turn);
  [[nodiscard]] std::optional<int> proven_partner(int port, Way way, bool needs_choice) const;
  [[nodiscard]] std::optional<int> fellow_suspect(int port, Way way) const;

  const RailAssessment* rail_;
  std::mt19937_64* random_;
  std::vector<Side> sides_;
  std::vector<LinkFault> links_;
  std::vector<bool> is_suspect_;  ///< By port.
  std::vector<bool> is_taken_;    ///< By port, in the round that is being planned.
  Pairing pairs_;
  Pairing earlier_pairs_;  ///< Of the rounds planned here.
};

}  // namespace ringside::diagnosis
