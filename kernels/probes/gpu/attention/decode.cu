// Decoding over a KV cache, contiguous or paged. Every cached byte is read once and used by only a
// few heads, so memory is the limit, and all that matters is to keep enough loads in flight.

#include <numeric>
#include <random>

#include "kernels/probes/gpu/attention/split_kv.cuh"
#include "kernels/probes/gpu/attention/warp_products.cuh"
#include "kernels/probes/gpu/parts/launch.hpp"

namespace ringside::probes {
namespace {

constexpr int stages = 4;

using Stage = KeysAndValues<page_tokens>;

constexpr std::size_t shared_bytes = stages * sizeof(Stage);

/// A cache says in which row a token of a KV head lies. Heads are counted through the batch.
struct ContiguousCache {
  int keys;

  [[nodiscard]] __device__ std::size_t row_of(int kv_head, int token) const {
    return static_cast<std::size_t>(kv_head) * keys + token;
  }
};

/// Pages are [kv_heads][page_tokens][head_size], and lie anywhere in a pool.
struct PagedCache {
  const int* table;  ///< [batch][sequence_pages]
  int sequence_pages;
  int kv_heads;

  [[nodiscard]] __device__ std::size_t row_of(int kv_head, int token) const {
    const std::size_t page = table[kv_head / kv_heads * sequence_pages + token / page_tokens];
    return (page * kv_heads + kv_head % kv_heads) * page_tokens + token % page_tokens;
  }
};

/// One warp takes one split of one KV head. The heads of its group are the rows of the products,
/// so they share each load.
template <typename Cache>
__global__ void __launch_bounds__(warp_size)
    decode_split(AttentionTensors tensors, Cache cache, Splits splits) {
  const int kv_head = blockIdx.y;
  const int group = tensors.shape.group();
  const KeyRange own = splits.own_keys(tensors.shape.keys);
  const WarpQueries<head_size> queries(tensors.queries + kv_head * group * head_size, head_size,
                                       group);
  RunningAttention running(tensors.scale);

  // Looking up each row a step early hides the wait for the page table.
  std::size_t next_row = cache.row_of(kv_head, own.first);
  const auto start_load = [&](int step, Stage& stage) {
    const int token = own.first + step * page_tokens;
    stage.start_load<warp_size>(tensors, next_row, own.end - token);
    next_row = cache.row_of(kv_head, token + page_tokens < own.end ? token + page_tokens : token);
  };
  const auto attend = [&](int step, const Stage& stage) {
    Sums scores[page_tokens / 8] = {};
    queries.add_scores(scores, stage.keys);
    mask(scores, own.first + step * page_tokens, own, own);
    add_values(running, scores, stage.values);
  };
  pipeline<Stage, stages>(divide_up(own.end - own.first, page_tokens), start_load, attend);
  splits.store(running, kv_head * group, group);
}

template <typename Cache>
class CacheDecode : public SplitKvWorkload {
 public:
  CacheDecode(const Decode& probe, const Context& context)
      : SplitKvWorkload(probe, context, most_splits(probe), page_tokens) {}

 protected:
  void decode(const AttentionTensors& stored, const Cache& cache) const {
    const dim3 grid(splits().count, stored.shape.batch * stored.shape.kv_heads);
    decode_split<<<grid, warp_size, shared_bytes, stream()>>>(stored, cache, splits());
    check_launch("decode");
    merge_splits();
  }

 private:
  /// As many as the GPU can run at once, so that none is left to run alone at the end.
  static int most_splits(const Decode& probe) {
    if (probe.form == Decode::Form::unsplit) return 1;
    return resident_blocks(decode_split<Cache>, warp_size, shared_bytes) /
           (probe.shape.batch * probe.shape.kv_heads);
  }
};

class ContiguousDecode : public CacheDecode<ContiguousCache> {
 public:
  using CacheDecode::CacheDecode;
  void run() override { decode(tensors(), {tensors().shape.keys}); }
};

class PagedDecode : public CacheDecode<PagedCache> {
 public:
  PagedDecode(const Decode& probe, const Context& context)
      : CacheDecode(probe, context),
        table_(probe.shape.batch * divide_up(probe.shape.keys, page_tokens)),
        cache_{table_.data(), divide_up(probe.shape.keys, page_tokens), probe.shape.kv_heads},
        keys_(table_.size() * probe.shape.kv_heads * page_tokens * head_size),
        values_(keys_.size()) {}

  /// Deals the contiguous cache, which the reference reads, into shuffled pages. The unused end of
  /// a sequence's last page is poison.
  void fill_inputs(std::uint64_t seed) override {
    CacheDecode::fill_inputs(seed);
    std::vector<int> pages(table_.size());
    std::iota(pages.begin(), pages.end(), 0);
    std::shuffle(pages.begin(), pages.end(), std::mt19937_64(seed));
    upload(table_.data(), pages, stream());
    deal(keys_, tensors().keys);
    deal(values_, tensors().values);
  }

  void deal(const DeviceBuffer<bf16>& pool, const bf16* contiguous) const {
    constexpr int row_chunks = head_size / Eight::count;
    poison(pool, stream());
    for_each_index(tensors().shape.key_rows() * row_chunks, stream(),
                   [target = reinterpret_cast<uint4*>(pool.data()),
                    source = reinterpret_cast<const uint4*>(contiguous), cache = cache_,
                    keys = tensors().shape.keys] __device__(std::size_t i) {
                     const std::size_t row = i / row_chunks;
                     target[cache.row_of(row / keys, row % keys) * row_chunks + i % row_chunks] =
                         source[i];
                   });
  }

  void run() override {
    AttentionTensors paged = tensors();
    paged.keys = keys_.data();
    paged.values = values_.data();
    decode(paged, cache_);
  }

 private:
  DeviceBuffer<int> table_;
  PagedCache cache_;
  DeviceBuffer<bf16> keys_;
  DeviceBuffer<bf16> values_;
};

}  // namespace

Made make(const Decode& probe, const Context& context) {
  if (probe.shape.latent) return make_latent_decode(probe, context);
  if (probe.form == Decode::Form::paged) return std::make_unique<PagedDecode>(probe, context);
  return std::make_unique<ContiguousDecode>(probe, context);
}

}  // namespace ringside::probes
