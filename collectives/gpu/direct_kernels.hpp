#pragma once

#include <array>

#include "collectives/engines.hpp"
#include "collectives/gpu/reduction.hpp"
#include "collectives/gpu/spin_guard.hpp"

namespace ringside {

inline constexpr int most_direct_ranks = 16;

/// Eight bytes of data in two words, each with the call's number in its upper half. A word arrives
/// whole, so the data needs no flag and no fence.
struct alignas(16) Packet {
  std::uint64_t low;
  std::uint64_t high;
};

/// The start of each rank's PeerMemory. It begins as zeros. Each block of a kernel deals only with
/// the same block of the other ranks, and counts its own calls, so that a graph can replay them.
struct DirectControl {
  static constexpr int one_step_threads = 256;
  static constexpr int one_step_blocks = EngineTuning::most_blocks;
  static constexpr int two_step_threads = 1024;

  std::array<unsigned, one_step_blocks> one_step_calls;
  std::array<std::uint64_t, EngineTuning::most_blocks> barriers_passed;
  std::array<std::array<Flag, most_direct_ranks>, EngineTuning::most_blocks> arrivals;
};

/// The packets that follow DirectControl: for each block, each parity of its calls and each sender.
constexpr std::size_t inbox_bytes(int ranks) {
  return sizeof(Packet) * DirectControl::one_step_threads * DirectControl::one_step_blocks * 2 *
         ranks;
}

struct DirectLaunch {
  std::array<std::byte*, most_direct_ranks> peers;  ///< Each rank's PeerMemory, its own too.
  int rank;
  int ranks;
  Collective collective;
  bool in_place;
  std::size_t bytes;  ///< The whole buffer for all-reduce, and otherwise one share.
  std::size_t input_offset;
  std::size_t output_offset;
  Reduction reduction;
  SpinLimit limit;
};

/// The most that launch_one_step carries, with one packet for each thread.
constexpr std::size_t most_one_step_bytes(int blocks) {
  return std::size_t{8} * DirectControl::one_step_threads * blocks;
}

/// Each rank writes its input to all the others, and reduces what they wrote to it.
void launch_one_step(const DirectLaunch& launch, int blocks, cudaStream_t stream);
/// Each rank reads its share of all the inputs, and writes the result to all the outputs.
void launch_two_step(const DirectLaunch& launch, int blocks, cudaStream_t stream);
/// Loading a kernel at its first launch could wait for one that spins.
void load_direct_kernels();

}  // namespace ringside
