#pragma once

#include <string_view>

namespace ringside {

std::string_view ringside_version();

}  // namespace ringside
