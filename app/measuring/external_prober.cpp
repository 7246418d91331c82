#include "app/measuring/external_prober.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <numeric>
#include <set>

#include "app/measuring/line_program.hpp"
#include "app/measuring/result_saver.hpp"
#include "app/measuring/setup_record.hpp"
#include "core/host_list.hpp"
#include "core/output_claim.hpp"
#include "core/text.hpp"
#include "core/units.hpp"
#include "diagnosis/diagnosis.hpp"
#include "diagnosis/network_plan.hpp"
#include "harness/status_line.hpp"
#include "mpi/launcher.hpp"
#include "results/judge/judge.hpp"

namespace ringside::app {
namespace {

using ProberJson = nlohmann::json;

/// Ports times rounds, so that every probe fits in a result file.
constexpr std::size_t most_port_rounds = 10'485'760;

std::vector<RankPlace> ports_of(const ProberOptions& prober) {
  std::vector<std::string> hosts = expand_host_list(prober.hosts);
  std::set<std::string> seen;
  std::erase_if(hosts, [&](const std::string& host) { return !seen.insert(host).second; });
  if (hosts.size() < 2) throw InputError("--prober needs --hosts with two hosts or more");
  const int rounds = prober.rounds.value_or(diagnosis::usual_rounds);
  const std::size_t most_ports = most_port_rounds / rounds;
  if (hosts.size() * prober.rails > most_ports) {
    throw InputError(fmt::format("--hosts and --rails make more than {} ports", most_ports));
  }
  std::vector<RankPlace> ports;
  for (const std::string& host : hosts) {
    if (printable(host) != host) throw InputError(in_quotes(host) + " is not a host's name");
    for (int rail = 0; rail < prober.rails; ++rail) {
      ports.push_back({.rank = static_cast<int>(ports.size()), .host = host, .local_rank = rail});
    }
  }
  return ports;
}

/// One of an answer's lists, with 0 for null. Only "GBps" must be there.
std::vector<double> figures_in(const ProberJson& answer, const std::string& key,
                               std::size_t count) {
  const auto list = answer.find(key);
  if (key != "GBps" && (list == answer.end() || list->is_null())) return std::vector<double>(count);
  if (list == answer.end() || !list->is_array() || list->size() != count) {
    throw SetupError(
        fmt::format("gave no list \"{}\" with one entry for each of the {} pairs", key, count));
  }
  std::vector<double> figures;
  figures.reserve(count);
  for (const ProberJson& entry : *list) {
    if (!entry.is_null() && (!entry.is_number() || entry < 0 || entry > 1e12)) {
      throw SetupError(
          fmt::format("gave an entry of \"{}\" that is neither null nor a number from "
                      "0 to 1e12, for pair {}",
                      key, figures.size()));
    }
    figures.push_back(entry.is_null() ? 0 : entry.get<double>());
  }
  return figures;
}

class ExternalProber {
 public:
  ExternalProber(const std::string& command, const std::vector<RankPlace>& ports, double timeout_s)
      : program_(command), ports_(&ports), timeout_s_(timeout_s) {
    for (const RankPlace& port : ports) quoted_hosts_.push_back(ProberJson(port.host).dump());
  }

  [[nodiscard]] bool reads_counters() const { return reads_counters_; }

  std::vector<LinkProbe> run(const diagnosis::Round& round, std::uint64_t bytes) {
    std::vector<diagnosis::Pair> pairs = round.pairs;
    pairs.insert(pairs.end(), round.canaries.begin(), round.canaries.end());
    try {
      const std::string line = program_.ask(question(pairs, round.pairs.size(), bytes), timeout_s_,
                                            MiB + KiB * pairs.size());
      const ProberJson answer = ProberJson::parse(line, nullptr, false);
      if (!answer.is_object()) {
        throw SetupError("wrote a line that is not a JSON object: " + in_quotes(line));
      }
      return probes_in(answer, round, pairs, bytes);
    } catch (const Error& error) {
      throw Error(error.status(),
                  fmt::format("in round {}, the prober {}", round_ + 1, error.what()));
    }
  }

 private:
  [[nodiscard]] std::string question(const std::vector<diagnosis::Pair>& pairs,
                                     std::size_t first_canary, std::uint64_t bytes) const {
    std::vector<std::string> entries;
    std::vector<std::string> canaries;
    for (const diagnosis::Pair pair : pairs) {
      if (entries.size() >= first_canary) canaries.push_back(std::to_string(entries.size()));
      entries.push_back(fmt::format("[{}, {}, {}]", quoted_hosts_[pair.source],
                                    quoted_hosts_[pair.target], (*ports_)[pair.source].local_rank));
    }
    return fmt::format(
        "{{\"bytes\": {}, \"pairs\": [{}]{}}}\n", bytes, join(entries, ", "),
        canaries.empty() ? "" : ", \"latency_only\": [" + join(canaries, ", ") + "]");
  }

  std::vector<LinkProbe> probes_in(const ProberJson& answer, const diagnosis::Round& round,
                                   const std::vector<diagnosis::Pair>& pairs, std::uint64_t bytes) {
    const std::vector<double> rates = figures_in(answer, "GBps", pairs.size());
    const std::vector<double> latencies = figures_in(answer, "latency_us", pairs.size());
    const std::array others{figures_in(answer, "others_at_sender_GBps", pairs.size()),
                            figures_in(answer, "others_at_receiver_GBps", pairs.size())};
    for (const char* const key : {"others_at_sender_GBps", "others_at_receiver_GBps"}) {
      const ProberJson list = answer.value(key, ProberJson());
      reads_counters_ = reads_counters_ || std::ranges::any_of(list, &ProberJson::is_number);
    }
    std::vector<LinkProbe> probes;
    for (std::size_t at = 0; at < pairs.size(); ++at) {
      const bool is_canary = at >= round.pairs.size();
      const LinkProbe probe{is_canary ? diagnosis::purpose::canary : round.purpose,
                            round_,
                            pairs[at].source,
                            pairs[at].target,
                            "prober",
                            is_canary ? 0 : bytes,
                            latencies[at],
                            is_canary ? 0 : rates[at]};
      diagnosis::add_probe(probe, {others[0][at], others[1][at]}, probes);
    }
    ++round_;
    return probes;
  }

  LineProgram program_;
  const std::vector<RankPlace>* ports_;
  std::vector<std::string> quoted_hosts_;  ///< By port.
  double timeout_s_;
  int round_ = 0;
  bool reads_counters_ = false;
};

void probe_through(const ProberOptions& prober, const judge::Standard& standard, double timeout_s,
                   RunRecord& record) {
  const Run start = record.snapshot();
  std::vector<int> ranks(start.placement.size());
  std::iota(ranks.begin(), ranks.end(), 0);
  ExternalProber program(prober.command, start.placement, timeout_s);
  const auto run_round = [&](const diagnosis::Round& round, std::uint64_t bytes) {
    std::vector<LinkProbe> probes = program.run(round, bytes);
    record.change([&](Run& run) {
      run.links.insert(run.links.end(), probes.begin(), probes.end());
      if (program.reads_counters()) run.setup.erase(diagnosis::lacks_counters_key);
    });
    return probes;
  };
  diagnosis::probe_network(diagnosis::Fabric(start, ranks, standard.topology),
                           standard.oversubscription, run_round, prober.rounds);
}

}  // namespace

ExitStatus run_prober(const ProberOptions& prober, const judge::Standard& standard,
                      const MeasuringOptions& options, const MeasuringSteps& steps) {
  if (launcher_task_count() > 1 && launcher_rank()) {
    throw InputError("--prober reaches the hosts itself: start ringside once, without a launcher");
  }
  const std::vector<RankPlace> ports = ports_of(prober);
  std::optional<OutputClaim> claim;
  if (!options.output.empty()) claim.emplace(options.output, options.force);
  steps.prepare();
  RunRecord record;
  record.change([&](Run& run) {
    describe_launch("diagnose", run);
    run.backend = "prober";
    run.setup[diagnosis::lacks_counters_key] = "true";
    run.placement = ports;
    run.ranks = static_cast<int>(ports.size());
    judge::record_standard(standard, run);
  });
  std::optional<ResultSaver> saver;
  if (claim) saver.emplace(record, options.output);
  try {
    probe_through(prober, standard, options.job.timeout_s, record);
  } catch (const Error& error) {
    record.change([&](Run& run) { run.findings.push_back(judge::failed_run(error.what())); });
    if (saver) saver->save();
    steps.fail(record.snapshot(), error.what());
    throw;
  }
  record.change([](Run& run) { run.complete = true; });
  const bool is_saved = !saver || saver->save();
  const ExitStatus verdict = steps.conclude(record.snapshot());
  std::fflush(stdout);
  if (saver) {
    print_message(is_saved ? "results are in " + options.output
                           : options.output + " lacks the latest results: see above");
  }
  return is_saved ? verdict : ExitStatus::cannot_run;
}

}  // namespace ringside::app
