#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/measurement.hpp"

// Lists and maps in one cell: "node1,node2" and "op=sum,root=0". A backslash goes before a comma,
// an equals sign or a backslash that is part of a name or a value.

namespace ringside::store {

std::string pack(const std::vector<std::string>& list);
std::string pack(const TextByName& map);

std::vector<std::string> unpack_list(std::string_view text);
/// Nothing if a name lacks its value.
std::optional<TextByName> unpack_map(std::string_view text);

}  // namespace ringside::store
