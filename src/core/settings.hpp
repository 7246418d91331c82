#pragma once

#include <string_view>

#include "core/measurement.hpp"

namespace ringside {

/// Whether an environment variable may be stored in a result. Results get sent to vendors, so
/// only tuning settings pass: never a launcher's keys, addresses or anything that names a secret.
bool is_recorded_setting(std::string_view name);

/// This process's environment, less all that is_recorded_setting refuses.
TextByName recorded_settings();

}  // namespace ringside
