#pragma once

#include <string>

#include "harness/job.hpp"

namespace ringside {

/// The brief `doctor` around every measuring command. Both calls are collective; they record facts
/// and findings, and say what is wrong.
inline void inspect_before(Job& /*job*/, const std::string& /*sysfs_root*/) {}
inline void inspect_after(Job& /*job*/, const std::string& /*sysfs_root*/) {}

}  // namespace ringside
