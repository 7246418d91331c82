#pragma once

#include "kernels/probes/probe_workload.hpp"

namespace ringside::probes {

using Made = std::unique_ptr<ProbeWorkload>;

Made make(const Copy& probe, const Context& context);
Made make(const L2Read& probe, const Context& context);
Made make(const Launch& probe, const Context& context);
Made make(const VectorAdd& probe, const Context& context);
Made make(const Access& probe, const Context& context);
Made make(const BankConflicts& probe, const Context& context);
Made make(const Divergence& probe, const Context& context);
Made make(const Occupancy& probe, const Context& context);
Made make(const Sum& probe, const Context& context);
Made make(const Transpose& probe, const Context& context);
Made make(const Softmax& probe, const Context& context);
Made make(const Matmul& probe, const Context& context);
Made make(const Attention& probe, const Context& context);
Made make(const Decode& probe, const Context& context);

}  // namespace ringside::probes
