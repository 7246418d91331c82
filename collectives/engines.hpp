#pragma once

#include "harness/collective_engine.hpp"

namespace ringside {

/// The EngineFactory for "ring", "direct", "nccl", "nccl_ring", "nccl_registered" and "mpi", with
/// default tuning.
std::unique_ptr<CollectiveEngine> make_engine(Job& job, const std::string& impl, std::size_t bytes);

}  // namespace ringside
