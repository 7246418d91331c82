#pragma once

#include <span>
#include <string>

#include "results/model/model.hpp"

namespace ringside {

/// `with_residuals` adds a line for each size.
std::string models_table(std::span<const RunModel> models, bool with_residuals);
std::string models_json(std::span<const RunModel> models);

std::string forecast_table(const Forecast& forecast);
std::string forecast_json(const Forecast& forecast);

}  // namespace ringside
