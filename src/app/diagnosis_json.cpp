#include "app/diagnosis_output.hpp"
#include "core/host_list.hpp"
#include "diagnosis/figures.hpp"
#include "diagnosis/inside.hpp"
#include "results/show/findings.hpp"
#include "results/show/json_text.hpp"

namespace ringside {
namespace {

Json suspects_json(const Diagnosis& diagnosis) {
  Json list = Json::array();
  for (const Suspect& suspect : diagnosis.suspects) {
    Json& item = list.emplace_back();
    item["kind"] = name_of(suspect.kind);
    item["hosts"] = suspect.hosts;
    item["direction"] = name_of(suspect.direction);
    item["measured_GBps"] = or_null(suspect.measured_GBps);
    item["expected_GBps"] = or_null(suspect.expected_GBps);
    item["code"] = suspect.finding.code;
    item["part"] = text_or_null(suspect.part);
    item["ranks"] = suspect.ranks;
    item["alternative"] = text_or_null(suspect.alternative);
    item["excluded"] = suspect.excluded;
  }
  return list;
}

Json& add_rank(const Run& run, int rank, Json& list) {
  Json& item = list.emplace_back();
  item["host"] = run.placement[rank].host;
  item["rank"] = rank;
  item["local_rank"] = run.placement[rank].local_rank;
  return item;
}

Json network_json(const Run& run, const Standard& standard, const Diagnosis& diagnosis) {
  Json network;
  network["port_GBps"] = or_null(diagnosis.network_GBps);
  network["expected_GBps"] = or_null(standard.network_GBps);
  network["rounds"] = diagnosis.network_rounds;
  network["rails"] = diagnosis.rails;
  network["link_coverage"] = or_null(diagnosis.link_coverage);
  Json& ports = network["ports"] = Json::array();
  for (const PortFigures& port : port_figures(run)) {
    Json& item = add_rank(run, port.rank, ports);
    item["adapter"] = text_or_null(port.adapter);
    item["send_GBps"] = or_null(port.send_GBps);
    item["receive_GBps"] = or_null(port.receive_GBps);
    item["latency_us"] = or_null(port.latency_us);
  }
  return network;
}

Json inside_json(const Run& run, const Standard& standard, const Diagnosis& diagnosis) {
  const auto if_seen = [](double figure) { return figure > 0 ? Json(figure) : Json(nullptr); };
  Json inside;
  inside["pair_GBps"] = or_null(diagnosis.inside_GBps);
  inside["expected_GBps"] = or_null(standard.inside_GBps);
  Json& pairs = inside["pairs"] = Json::array();
  for (const InsideMatrix& matrix : inside_matrices(run.placement, run.links)) {
    for (const auto& [pair, link] : matrix.links) {
      Json& item = pairs.emplace_back();
      item["host"] = matrix.host;
      item["source_local_rank"] = pair.source;
      item["target_local_rank"] = pair.target;
      item["bandwidth_GBps"] = if_seen(link.GBps);
      item["latency_us"] = if_seen(link.latency_us);
    }
  }
  return inside;
}

Json gpus_json(const Run& run) {
  Json list = Json::array();
  for (const GpuFigures& gpu : gpu_figures(run)) {
    Json& item = add_rank(run, gpu.rank, list);
    item["memory_GBps"] = or_null(gpu.rates[0]);
    item["tensor_TFLOPS"] = or_null(gpu.rates[1]);
    item["launches_per_ms"] = or_null(gpu.rates[2]);
  }
  return list;
}

}  // namespace

std::string diagnosis_json(const Run& run, const Standard& standard, const Diagnosis& diagnosis) {
  Json document;
  document["verdict"] = name_of(diagnosis.judgement.verdict);
  document["exclude"] = compress_host_list(diagnosis.excluded_hosts);
  document["suspects"] = suspects_json(diagnosis);
  document["findings"] = findings_json(diagnosis.judgement.findings);
  document["shared_gpu"] = run.shared_gpu;
  document["network"] = network_json(run, standard, diagnosis);
  document["inside"] = inside_json(run, standard, diagnosis);
  document["gpus"] = gpus_json(run);
  return json_text(document);
}

}  // namespace ringside
