#include "overlap/ddp/model.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/arithmetic.hpp"

namespace ringside::overlap {

std::size_t Model::parameters() const {
  std::size_t count = 0;
  for (const Linear& layer : layers) count += layer.weights();
  return count;
}

Model transformer_model(int blocks, std::size_t hidden, std::size_t tokens) {
  Model model{.name = fmt::format("{}x{}", blocks, hidden), .tokens = tokens};
  for (int block = 0; block < blocks; ++block) {
    model.layers.insert(
        model.layers.end(),
        {{4 * hidden, hidden}, {hidden, 4 * hidden}, {hidden, hidden}, {hidden, 3 * hidden}});
  }
  return model;
}

Model preset_model(std::string_view name) {
  Model model;
  if (name == "gpt2") {
    model = transformer_model(12, 768, 8192);
    model.layers.insert(model.layers.begin(), {768, round_up<std::size_t>(50257, width_unit)});
  } else if (name == "7b-layer") {
    constexpr std::size_t hidden = 4096;
    constexpr std::size_t inner = 11008;
    model = {
        .tokens = 8192,
        .layers = {{inner, hidden}, {hidden, 2 * inner}, {hidden, hidden}, {hidden, 3 * hidden}}};
  } else {
    model = transformer_model(2, 128, 32);
  }
  model.name = name;
  return model;
}

Buckets::Buckets(std::size_t parameters, std::uint64_t bucket_bytes, int rank_count)
    : ranks(rank_count) {
  // Every shard then starts on a boundary of 128 bytes or more.
  const std::size_t unit = std::size_t{64} * ranks;
  elements = round_up(parameters, unit);
  bucket_elements =
      round_up(std::clamp<std::size_t>(bucket_bytes / sizeof(float), 1, elements), unit);
}

int Buckets::count() const { return static_cast<int>(divide_up(elements, bucket_elements)); }

}  // namespace ringside::overlap
