#include "kernels/probes/catalog.hpp"

#include <initializer_list>

namespace ringside::probes {
namespace {

/// Enough to fill any GPU several times over, for probes that hardly touch memory.
constexpr std::size_t many_threads = std::size_t{1} << 21U;

class Catalog {
 public:
  Catalog(Suite suite, std::uint64_t array_bytes)
      : suite_(suite), floats_(array_bytes / sizeof(float)) {
    add_ceilings();
    add_access_effects();
    add_execution_effects();
    add_memory_classics();
    add_products();
    add_attention();
    add_decoding();
  }

  std::vector<Entry> entries;

 private:
  /// The values of a sweep: a few in the quick suite, and all in the others.
  [[nodiscard]] std::vector<int> sweep(std::initializer_list<int> few,
                                       std::initializer_list<int> all) const {
    return suite_ == Suite::quick ? few : all;
  }

  /// Adds `baseline`, and then the same work in other forms.
  template <typename Kind>
  void add_forms(const Kind& baseline, std::initializer_list<typename Kind::Form> forms) {
    entries.push_back({baseline});
    add_beside(baseline, forms);
  }

  template <typename Kind>
  void add_beside(const Kind& baseline, std::initializer_list<typename Kind::Form> forms) {
    for (const auto form : forms) {
      Kind other = baseline;
      other.form = form;
      entries.push_back({other, baseline});
    }
  }

  void add_ceilings() {
    using enum BlasType;
    add_forms(Copy{Copy::Form::scalar, floats_}, {Copy::Form::tuned});
    entries.push_back({.probe = L2Read{}, .is_ceiling = true});
    entries.push_back({.probe = Launch{}, .is_ceiling = true});
    entries.push_back(
        {.probe = Launch{.as_graph = true}, .baseline = Launch{}, .is_ceiling = true});
    for (const BlasType type : {fp32, tf32, fp16, fp8, bf16}) {
      entries.push_back({.probe = ceiling_product(type), .is_ceiling = true});
    }
    // Straight after its peer, so that both meet the card at the same temperature.
    add_beside(ceiling_product(bf16), {Matmul::Form::tuned, Matmul::Form::mma});
  }

  void add_access_effects() {
    using enum VectorAdd::Form;
    add_forms(VectorAdd{per_element, floats_ / 2}, {grid_stride, tuned});

    const Access coalesced{.count = floats_ / 4};
    entries.push_back({coalesced});
    for (const int offset : sweep({1}, {1, 8, 16})) {
      entries.push_back({Access{.count = coalesced.count, .offset = offset}, coalesced});
    }
    for (const int stride : sweep({2, 8}, {2, 4, 8, 16, 32})) {
      entries.push_back({Access{.count = coalesced.count, .stride = stride}, coalesced});
    }

    for (const int pitch : sweep({32}, {2, 4, 8, 16, 32})) {
      const BankConflicts unpadded{many_threads / 2, pitch};
      const BankConflicts padded{unpadded.threads, pitch + 1};
      entries.push_back({.probe = unpadded, .ideal = padded});
      entries.push_back({.probe = padded, .baseline = unpadded, .is_ceiling = true});
    }
  }

  void add_execution_effects() {
    for (const int paths : sweep({4}, {2, 4, 8})) {
      const Divergence by_warp{many_threads, paths};
      const Divergence by_lane{many_threads, paths, true};
      entries.push_back({.probe = by_warp, .is_ceiling = true});
      entries.push_back({.probe = by_lane, .baseline = by_warp, .ideal = by_warp});
    }

    const Occupancy starved{floats_ / 2, 1, 96 * 1024};
    for (const int shared_KiB : sweep({96, 0}, {96, 48, 0})) {
      for (const int loads : sweep({1, 16}, {1, 4, 16, 64})) {
        const Occupancy copy{starved.count, loads, shared_KiB * 1024};
        const bool is_starved = loads == 1 && copy.shared_bytes == starved.shared_bytes;
        entries.push_back(is_starved ? Entry{copy} : Entry{copy, starved});
      }
    }
  }

  void add_memory_classics() {
    using Adding = Sum::Form;
    add_forms(Sum{Adding::library, floats_},
              {Adding::shared_memory, Adding::shuffles, Adding::tuned});
    // Atomics alone would take most of a second over the whole array.
    add_forms(Sum{Adding::library, floats_ / 128}, {Adding::atomics});

    using Turning = Transpose::Form;
    constexpr int side = 16384;
    add_forms(Transpose{Turning::naive, static_cast<int>(floats_ / side), side},
              {Turning::tiled, Turning::padded, Turning::tuned});

    using enum Softmax::Form;
    for (const int columns : sweep({8192}, {1024, 8192, 32768})) {
      add_forms(Softmax{three_pass, static_cast<int>(floats_ / columns), columns}, {online, tuned});
    }
  }

  void add_products() {
    using enum Matmul::Form;
    add_forms(Matmul{library, 2048, 2048, 2048}, {naive, tiled, mma, tuned});
    for (const int side : sweep({}, {1024, 4096})) {
      add_forms(Matmul{library, side, side, side}, {tiled, mma, tuned});
    }
    if (suite_ == Suite::full) add_forms(Matmul{library, 16384, 16384, 16384}, {mma, tuned});

    // The first layer of a transformer's feed-forward block.
    Matmul layer{tuned, 16384, 8192, 2048, BlasType::bf16, Matmul::BiasGelu::second_pass};
    const Matmul unfused = layer;
    entries.push_back({unfused});
    layer.bias_gelu = Matmul::BiasGelu::fused;
    for (const auto form : {tuned, library}) {
      layer.form = form;
      entries.push_back({layer, unfused});
    }
  }

  void add_attention() {
    using enum Attention::Form;
    AttentionShape shape{.batch = 4, .heads = 16, .kv_heads = 16, .queries = 4096, .keys = 4096};
    add_forms(Attention{standard, shape}, {flash_mma, tuned});
    shape.causal = true;
    entries.push_back({Attention{tuned, shape}});
    shape.kv_heads = 4;
    if (suite_ != Suite::quick) add_forms(Attention{standard, shape}, {flash_mma});
    entries.push_back({Attention{tuned, shape}});
    shape.window = 1024;
    entries.push_back({Attention{tuned, shape}});

    // The standard form's scores would take 192 GiB for the longest.
    for (const int tokens : sweep({}, {32768, 65536, 131072})) {
      entries.push_back(
          {Attention{tuned, {.heads = 2, .kv_heads = 2, .queries = tokens, .keys = tokens}}});
    }
  }

  void add_decoding() {
    using enum Decode::Form;
    const AttentionShape many{.batch = 32, .heads = 32, .kv_heads = 8, .keys = 8192};
    const AttentionShape one_long{.heads = 32, .kv_heads = 8, .keys = 131072};
    add_forms(Decode{tuned, many}, {paged});
    add_forms(Decode{tuned, one_long}, {unsplit, paged});
    for (const int heads : sweep({16}, {16, 128})) {
      entries.push_back(
          {Decode{tuned, {.batch = 32, .heads = heads, .keys = 32768, .latent = true}}});
    }
  }

  Suite suite_;
  std::size_t floats_;
};

}  // namespace

Matmul ceiling_product(BlasType type) {
  const int side = type == BlasType::fp32 ? 4096 : 8192;
  return {Matmul::Form::library, side, side, side, type};
}

std::vector<Entry> catalog(Suite suite, std::uint64_t array_bytes) {
  return Catalog(suite, array_bytes).entries;
}

}  // namespace ringside::probes
