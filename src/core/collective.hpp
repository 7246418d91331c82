#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

namespace ringside {

enum class Collective {
  all_reduce,
  all_gather,
  reduce_scatter,
  broadcast,
  reduce,
  alltoall,
  gather,
  scatter,
  sendrecv,
};

enum class DataType {
  int8,
  uint8,
  int32,
  uint32,
  int64,
  uint64,
  float16,
  float32,
  float64,
  bfloat16,
  f8e4m3,
  f8e5m2,
};

/// `mulsum` scales each rank's input by a factor of its own, then sums.
enum class ReduceOp { sum, prod, max, min, avg, mulsum };

// nccl-tests' names, in the order of the enumerators.
inline constexpr std::array<std::string_view, 9> collective_names{
    "all_reduce", "all_gather", "reduce_scatter", "broadcast", "reduce",
    "alltoall",   "gather",     "scatter",        "sendrecv"};
inline constexpr std::array<std::string_view, 12> data_type_names{
    "int8", "uint8", "int32",  "uint32",   "int64",  "uint64",
    "half", "float", "double", "bfloat16", "f8e4m3", "f8e5m2"};
inline constexpr std::array<std::string_view, 6> reduce_op_names{"sum", "prod", "max",
                                                                 "min", "avg",  "mulsum"};

std::string_view name_of(Collective collective);
std::string_view name_of(DataType type);
std::string_view name_of(ReduceOp op);
std::optional<Collective> collective_named(std::string_view name);
std::optional<DataType> data_type_named(std::string_view name);
std::optional<ReduceOp> reduce_op_named(std::string_view name);

std::size_t element_bytes(DataType type);

/// Whether it takes an operation.
bool reduces(Collective collective);
bool has_root(Collective collective);
/// Whether its size is N shares, of which its `count` is one.
bool counts_one_share(Collective collective);

}  // namespace ringside
