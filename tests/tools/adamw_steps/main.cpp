// Trains with the fused AdamW kernel, so that scripts/benchmarks/gpu-training can hold it against
// PyTorch. Standard input has the count as 8 bytes, that many floats as the parameters, and then
// one gradient for each step. Standard output gets the parameters after the last step.

#include <cstdint>
#include <iostream>
#include <vector>

#include "core/error.hpp"
#include "cuda/gpu/memory.hpp"
#include "kernels/steps/step_data.hpp"

namespace ringside {
namespace {

void train() {
  std::uint64_t count = 0;
  std::cin.read(reinterpret_cast<char*>(&count), sizeof count);
  if (!std::cin || count == 0 || count > (1U << 30U)) throw InputError("no count from 1 to 2^30");
  const DeviceBuffer<float> gradient(count);
  const DeviceBuffer<float> master(count);
  const DeviceBuffer<float> first(count);
  const DeviceBuffer<float> second(count);
  fill_bytes(first.data(), 0, first.bytes(), nullptr);
  fill_bytes(second.data(), 0, second.bytes(), nullptr);

  std::vector<float> values(count);
  const auto bytes = static_cast<std::streamsize>(master.bytes());
  int step = 0;
  for (; std::cin.read(reinterpret_cast<char*>(values.data()), bytes); ++step) {
    upload(step == 0 ? master.data() : gradient.data(), values, nullptr);
    if (step == 0) continue;
    steps::gpu_fused_adamw(nullptr, {}, step,
                           {count, gradient.data(), master.data(), first.data(), second.data()});
  }
  if (step == 0 || std::cin.gcount() != 0) throw InputError("the input ends inside an array");
  values = download(master.data(), count, nullptr);
  std::cout.write(reinterpret_cast<const char*>(values.data()), bytes);
}

}  // namespace
}  // namespace ringside

int main() {
  try {
    ringside::train();
  } catch (const std::exception& error) {
    std::cerr << "adamw_steps: " << error.what() << '\n';
    return 1;
  }
}
