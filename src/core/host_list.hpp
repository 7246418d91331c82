#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace ringside {

inline constexpr std::size_t most_listed_hosts = 1U << 20U;

/// The hosts of a Slurm host list, such as "a,n[01-04,7],r[0-3]_b[0-9]". Throws InputError if it
/// is malformed, or names more than most_listed_hosts.
std::vector<std::string> expand_host_list(std::string_view list);

/// A sorted Slurm host list without repeats, such as "node[3,7]", for --exclude.
std::string compress_host_list(const std::vector<std::string>& hosts);

}  // namespace ringside
