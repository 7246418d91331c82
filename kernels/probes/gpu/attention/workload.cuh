#pragma once

#include "kernels/probes/gpu/attention/tensors.cuh"
#include "kernels/probes/gpu/parts/test_data.cuh"
#include "kernels/probes/gpu/workloads.hpp"

namespace ringside::probes {

/// Feeds and checks every form of attention. Each adds its own `run`.
class AttentionWorkload : public ProbeWorkload {
 public:
  AttentionWorkload(const AttentionShape& shape, float logit_deviation, const Context& context);

  void fill_inputs(std::uint64_t seed) override;
  void poison_outputs() override { poison(output_, stream()); }
  Verification verify() final;
  void describe(Measurement& measurement) override;

 protected:
  [[nodiscard]] const AttentionTensors& tensors() const { return tensors_; }
  /// What the form allocates besides inputs and outputs.
  [[nodiscard]] virtual std::size_t workspace_bytes() const { return 0; }

 private:
  DeviceBuffer<bf16> queries_;
  DeviceBuffer<bf16> keys_;
  DeviceBuffer<bf16> values_;
  DeviceBuffer<bf16> output_;
  AttentionTensors tensors_;
  float logit_deviation_;
  MismatchLog log_;
  std::uint64_t seed_ = 0;
};

Made make_standard_attention(const Attention& probe, const Context& context);
Made make_latent_decode(const Decode& probe, const Context& context);

}  // namespace ringside::probes
