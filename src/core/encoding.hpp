#pragma once

#include <string>
#include <string_view>

namespace ringside {

/// A text file's bytes as UTF-8 with no byte order mark. UTF-16, which Windows PowerShell saves,
/// is known by its mark, or by the zero byte in a first character that is ASCII.
std::string as_utf8(std::string_view bytes);

/// as_utf8, with plain spaces for the no-break ones that a paste from a web page brings.
std::string as_typed_text(std::string_view bytes);

}  // namespace ringside
