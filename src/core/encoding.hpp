#pragma once

#include <string>
#include <string_view>

namespace ringside {

/// A text file's bytes as UTF-8 with no byte order mark. UTF-16, which Windows PowerShell saves,
/// is known by its mark, or by the zero byte in a first character that is ASCII.
std::string as_utf8(std::string_view bytes);

}  // namespace ringside
