#pragma once

#include <string>

#include "core/measurement.hpp"
#include "health/fact_writer.hpp"

namespace ringside {

/// The settings that NCCL will read from its files, as "NAME=value NAME=value", or "none".
std::string nccl_conf_text();

/// Adds the settings in which `own` departs from `at_rank_0`, less those that are meant to differ.
void add_differing_settings(const FactWriter& out, const TextByName& own,
                            const TextByName& at_rank_0);

}  // namespace ringside
