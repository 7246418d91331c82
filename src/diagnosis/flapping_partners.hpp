#pragma once

#include <optional>

#include "diagnosis/port_evidence.hpp"

namespace ringside::diagnosis {

inline constexpr double least_flapping_share = 0.1;

struct PartnersWord {
  bool blames_port = false;
  std::optional<int> wanted;  ///< A partner with which the port has yet to be slow.
};

/// In a small cluster a port has so few partners that one or two which flap, or one cable on the
/// way to them, make it look guilty. So it must be slow below its leaf, or without a known leaf
/// with every partner, and its slow flows must not all be one partner's.
PartnersWord ask_partners(const PortEvidence& evidence, const RailAssessment& rail,
                          const Weighed& found);

}  // namespace ringside::diagnosis
