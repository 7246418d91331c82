#pragma once

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "results/judge/judge.hpp"
#include "results/store/result_file.hpp"
#include "support/made_up_node.hpp"
#include "support/made_up_run.hpp"

namespace ringside::test {

/// The verdict, then each failure and each sweep that was not judged.
inline std::string outcome_of(std::span<const Run> runs, const judge::Standard& standard = {}) {
  const judge::Judgement judgement = judge::judge(runs, standard);
  std::string text(name_of(judgement.verdict));
  for (const Finding& finding : judgement.findings) {
    if (finding.severity != Severity::failure && finding.code != "not_judged") continue;
    text += fmt::format("\n{}: {} {}", finding.code, finding.message, finding.advice);
  }
  return text;
}

inline std::string outcome_of(const Run& run, const judge::Standard& standard = {}) {
  return outcome_of({&run, 1}, standard);
}

inline const auto passes = testing::StartsWith("pass");
inline const auto is_open = testing::StartsWith("unknown");
inline auto fails_with(const std::string& words) {
  return testing::AllOf(testing::StartsWith("fail"), testing::HasSubstr(words));
}

inline judge::Standard expecting(const std::string& presets, const machine::Stated& stated = {}) {
  judge::Standard standard;
  standard.expect(presets, store::read_runs);
  standard.stated = stated;
  return standard;
}

inline Run logged(int nodes, int gpus, double GBps,
                  const std::string& gpu = "NVIDIA H100 80GB HBM3") {
  Run run = with_made_up_sweep(made_up_cluster(nodes, gpus, gpu), GBps);
  run.command = "import";
  return run;
}

/// As the importer stores NCCL's debug lines.
inline Run saying(Run run, const std::vector<std::string>& messages) {
  for (const std::string& message : messages) {
    const std::string line = fmt::format("line{}", run.facts.size());
    run.facts.push_back({"node1", line, fact_key::nccl_line, message});
    for (const auto& [key, value] : machine::statements_in(message)) {
      run.facts.push_back({"node1", line, key, value});
    }
  }
  return run;
}

}  // namespace ringside::test
