#include <algorithm>

#include "core/arithmetic.hpp"
#include "cuda/gpu/grid.cuh"
#include "harness/gpu/mismatch_log.cuh"
#include "overlap/gpu/words.hpp"

namespace ringside::overlap {
namespace {

constexpr std::size_t staging_words = std::size_t{1} << 23U;

/// Any number of rounds is one such map too, so a result is checked without repeating the work.
struct Affine {
  Word factor = 1;
  Word offset = 0;

  __host__ __device__ Word operator()(Word word) const { return factor * word + offset; }
};

/// A generator of full period: no two round counts give the same word.
constexpr Affine one_round{1664525, 1013904223};

__global__ void churn(uint4* words, std::size_t count, int rounds, Affine round) {
  const std::size_t i = grid_thread();
  if (i >= count) return;
  uint4 own = words[i];
#pragma unroll 16
  for (int done = 0; done < rounds; ++done) {
    own = {round(own.x), round(own.y), round(own.z), round(own.w)};
  }
  words[i] = own;
}

struct Expected {
  std::uint64_t seed;
  Affine churned;

  Expected(std::uint64_t data_seed, int rounds) : seed(scramble(data_seed)) {
    for (int done = 0; done < rounds; ++done) {
      churned = {one_round.factor * churned.factor, one_round(churned.offset)};
    }
  }
  __device__ Word at(std::size_t position) const {
    return churned(static_cast<Word>(scramble(seed + position)));
  }
};

struct WriteWord {
  Word* words;
  std::size_t first;
  Expected expected;
  Word flipped_bits;

  __device__ void operator()(std::size_t i) const {
    words[i] = expected.at(first + i) ^ flipped_bits;
  }
};

struct CheckWord {
  const Word* words;
  std::size_t first;
  Expected expected;
  MismatchLog::Writer log;

  __device__ void operator()(std::size_t i) const {
    const Word word = words[i];
    if (word != expected.at(first + i)) log.add(first + i, expected.at(first + i), word);
  }
};

}  // namespace

void churn_words(Word* words, std::size_t count, int rounds, cudaStream_t stream) {
  constexpr unsigned threads = 128;
  const std::size_t packs = divide_up(count, 4);
  if (packs == 0) return;
  churn<<<divide_up(packs, threads), threads, 0, stream>>>(reinterpret_cast<uint4*>(words), packs,
                                                           rounds, one_round);
  check_launch("churn words");
}

Words Words::on_device(std::size_t count, cudaStream_t stream) {
  Words words;
  words.device_ = DeviceBuffer<Word>(round_up(count, 4));
  words.data_ = words.device_.data();
  words.count_ = count;
  words.stream_ = stream;
  return words;
}

Words Words::on_host(HostMemory memory, std::size_t count, cudaStream_t stream) {
  Words words;
  if (memory == HostMemory::pinned) {
    words.pinned_ = PinnedBuffer<Word>(count);
    words.data_ = words.pinned_.data();
  } else {
    words.device_ = DeviceBuffer<Word>(std::min(count, staging_words));
    words.pageable_.resize(count);
    words.data_ = words.pageable_.data();
  }
  words.count_ = count;
  words.stream_ = stream;
  return words;
}

void Words::fill(std::uint64_t seed) const { write(seed, 0, 0); }

void Words::poison(std::uint64_t seed, int rounds) const { write(seed, rounds, ~Word{0}); }

void Words::write(std::uint64_t seed, int rounds, Word flipped_bits) const {
  const Expected expected(seed, rounds);
  if (pageable_.empty()) {
    for_each_index(count_, stream_, WriteWord{data_, 0, expected, flipped_bits});
    return;
  }
  for (std::size_t first = 0; first < count_; first += staging_words) {
    const std::size_t count = std::min(staging_words, count_ - first);
    for_each_index(count, stream_, WriteWord{device_.data(), first, expected, flipped_bits});
    copy_bytes(data_ + first, device_.data(), count * sizeof(Word), stream_);
  }
}

Verification Words::check(std::uint64_t seed, int rounds) const {
  if (count_ == 0) return {};
  const Expected expected(seed, rounds);
  const MismatchLog log;
  const MismatchLog::Writer writer = log.begin(stream_);
  if (pageable_.empty()) for_each_index(count_, stream_, CheckWord{data_, 0, expected, writer});
  for (std::size_t first = 0; first < pageable_.size(); first += staging_words) {
    const std::size_t count = std::min(staging_words, count_ - first);
    copy_bytes(device_.data(), data_ + first, count * sizeof(Word), stream_);
    for_each_index(count, stream_, CheckWord{device_.data(), first, expected, writer});
  }
  return log.end(stream_);
}

}  // namespace ringside::overlap
