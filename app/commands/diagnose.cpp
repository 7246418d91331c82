#include "app/judging.hpp"
#include "app/measuring/diagnosis_probes.hpp"
#include "app/measuring/external_prober.hpp"
#include "app/measuring/measuring.hpp"
#include "diagnosis/network_plan.hpp"
#include "results/output/diagnosis_output.hpp"

namespace ringside::app {
namespace {

class DiagnoseCommand final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.texts("FILE", "FILE.h5", paths_, "Stored results to judge, in place of measuring");
    judging_.declare_standard(flags);
    flags.integer("--rails", rails_, 1, 1024,
                  "How many ranks of each host probe the network (one for each adapter; 1 with "
                  "--prober)");
    flags.integer("--rounds", rounds_, diagnosis::least_rounds, diagnosis::most_rounds_allowed,
                  "The most rounds of probes between hosts (80; up to 8 hosts get 200 while a port "
                  "seems to flap)");
    flags.text("--prober", "COMMAND", prober_.command,
               "A program that does the transfers, in place of a launcher");
    flags.text("--hosts", "LIST", prober_.hosts, "The hosts that --prober reaches, as node[1-64]");
    judging_.declare_output(flags);
    measuring_.declare(flags);
  }

  ExitStatus execute() override {
    judging_.standard.link_GBps = measuring_.job.link_GBps;
    if (prober_.command.empty() != prober_.hosts.empty()) {
      throw InputError("--prober and --hosts go together");
    }
    if (paths_.empty()) return measure();
    return judging_.guard([this] {
      if (!measuring_.output.empty() || rails_ || rounds_ || !prober_.command.empty()) {
        throw InputError(
            "--output, --rails, --rounds and --prober are for measuring: leave them out, or the "
            "stored run");
      }
      return conclude(read_results(paths_).results);
    });
  }

 private:
  ExitStatus measure() {
    const auto probe = [this](Job& job) {
      const judge::Standard& standard = judging_.standard;
      // First, so that a run that is cut short still has its switches.
      job.record([&](Run& run) { judge::record_standard(standard, run); });
      probe_between_hosts(job, standard, {rails_, rounds_, measuring_.sysfs_root});
      probe_inside_hosts(job);
      probe_between_trays(job);
      probe_gpus(job);
    };
    MeasuringSteps steps{.measure = probe,
                         .conclude = [this](const Run& run) { return conclude(Results::of(run)); }};
    judging_.attach(steps);
    if (prober_.command.empty()) return run_measuring("diagnose", measuring_, steps);
    prober_.rails = rails_.value_or(1);
    prober_.rounds = rounds_;
    return run_prober(prober_, judging_.standard, measuring_, steps);
  }

  [[nodiscard]] ExitStatus conclude(const Results& results) const {
    const judge::Judgement judgement = judge::judge(results, judging_.standard);
    return judging_.give(output::diagnosis_answer(judgement, results), results);
  }

  std::vector<std::string> paths_;
  std::optional<int> rails_;
  std::optional<int> rounds_;
  ProberOptions prober_;
  Judging judging_{"diagnose"};
  MeasuringOptions measuring_;
};

const bool diagnose_added = add_command<DiagnoseCommand>(
    "diagnose", "Probe the links and GPUs and name the slow parts; or judge a stored run", 50);

}  // namespace
}  // namespace ringside::app
