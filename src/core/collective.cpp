#include "core/collective.hpp"

#include <algorithm>

namespace ringside {
namespace {

template <typename Enum, typename Names>
std::optional<Enum> named(const Names& names, std::string_view name) {
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

}  // namespace

std::string_view name_of(Collective collective) {
  return collective_names.at(static_cast<std::size_t>(collective));
}
std::string_view name_of(DataType type) {
  return data_type_names.at(static_cast<std::size_t>(type));
}
std::string_view name_of(ReduceOp op) { return reduce_op_names.at(static_cast<std::size_t>(op)); }

std::optional<Collective> collective_named(std::string_view name) {
  return named<Collective>(collective_names, name);
}
std::optional<DataType> data_type_named(std::string_view name) {
  return named<DataType>(data_type_names, name);
}
std::optional<ReduceOp> reduce_op_named(std::string_view name) {
  return named<ReduceOp>(reduce_op_names, name);
}

std::size_t element_bytes(DataType type) {
  constexpr std::array<std::size_t, data_type_names.size()> bytes{1, 1, 4, 4, 8, 8,
                                                                  2, 4, 8, 2, 1, 1};
  return bytes.at(static_cast<std::size_t>(type));
}

bool reduces(Collective collective) {
  using enum Collective;
  return collective == all_reduce || collective == reduce_scatter || collective == reduce;
}

bool has_root(Collective collective) {
  using enum Collective;
  return collective == broadcast || collective == reduce || collective == gather ||
         collective == scatter;
}

bool counts_one_share(Collective collective) {
  using enum Collective;
  return collective == all_gather || collective == reduce_scatter || collective == alltoall ||
         collective == gather || collective == scatter;
}

}  // namespace ringside
