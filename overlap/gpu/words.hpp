#pragma once

// The data of the copies and the pipeline: 32-bit words that depend on a seed and their position.

#include <cstddef>
#include <cstdint>
#include <vector>

#include "cuda/gpu/memory.hpp"
#include "harness/workload.hpp"
#include "overlap/transfers.hpp"

namespace ringside::overlap {

using Word = std::uint32_t;

/// Queues `rounds` dependent multiply-adds on each word. The memory must be aligned to, and reach
/// to, a multiple of 16 bytes.
void churn_words(Word* words, std::size_t count, int rounds, cudaStream_t stream);

/// Words on the GPU or on the host. The GPU fills and checks them all, being quicker even across
/// the bus. These calls queue their work on the stream, and `check` waits for it.
class Words {
 public:
  Words() = default;
  static Words on_device(std::size_t count, cudaStream_t stream);
  static Words on_host(HostMemory memory, std::size_t count, cudaStream_t stream);

  [[nodiscard]] Word* data() const { return data_; }
  [[nodiscard]] std::size_t bytes() const { return count_ * sizeof(Word); }

  void fill(std::uint64_t seed) const;
  /// Sets words that differ from those which `check` expects, at every position.
  void poison(std::uint64_t seed, int rounds = 0) const;
  /// Whether these are the words of `seed`, churned for `rounds`.
  [[nodiscard]] Verification check(std::uint64_t seed, int rounds = 0) const;

 private:
  void write(std::uint64_t seed, int rounds, Word flipped_bits) const;

  DeviceBuffer<Word> device_;  ///< The words, or a staging area for pageable ones.
  PinnedBuffer<Word> pinned_;
  std::vector<Word> pageable_;
  Word* data_ = nullptr;
  std::size_t count_ = 0;
  cudaStream_t stream_ = nullptr;
};

}  // namespace ringside::overlap
