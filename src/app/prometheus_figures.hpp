#pragma once

#include "core/run.hpp"
#include "results/prometheus/textfile.hpp"

namespace ringside {

/// Adds a run's figures by case, host, GPU and adapter, in Prometheus's base units.
void add_figures(const Run& run, Textfile& file);

}  // namespace ringside
