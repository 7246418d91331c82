// Stands in for NCCL with all ranks in one thread, on floats in host memory, and only adds. Calls
// take effect when their outermost group ends. Where NCCL would hang, waiting for a rank that the
// same thread has yet to start, this gives an error.

#include <algorithm>
#include <array>
#include <cstddef>
#include <deque>
#include <map>
#include <utility>
#include <vector>

namespace {

constexpr int invalid_usage = 5;
constexpr int float_type = 7;

struct Comm {
  int rank;
  int ranks;
};

enum class Kind { start, all_reduce, reduce_scatter, all_gather, broadcast, reduce };

struct Call {
  Kind kind;
  const float* input;
  float* output;
  std::size_t count;
  int root;
};

std::deque<Comm> comms;
int depth = 0;
std::map<int, std::vector<Call>> calls_by_rank;
std::map<std::pair<int, int>, std::vector<std::vector<float>>> sent;
std::map<std::pair<int, int>, std::vector<std::pair<float*, std::size_t>>> awaited;

/// What all ranks' `number`th calls make together, before each takes its part.
std::vector<float> whole_result(std::size_t number) {
  const Call& first = calls_by_rank[0][number];
  const bool has_shares = first.kind == Kind::all_gather || first.kind == Kind::reduce_scatter;
  std::vector<float> whole(first.count * (has_shares ? calls_by_rank.size() : 1));
  for (const auto& [rank, calls] : calls_by_rank) {
    if (first.kind == Kind::all_gather) {
      std::copy_n(calls[number].input, first.count, whole.data() + rank * first.count);
    } else if (first.kind != Kind::broadcast || rank == first.root) {
      for (std::size_t i = 0; i < whole.size(); ++i) whole[i] += calls[number].input[i];
    }
  }
  return whole;
}

bool run_collectives() {
  if (calls_by_rank.empty()) return true;
  if (std::cmp_not_equal(calls_by_rank.size(), comms.back().ranks)) return false;
  for (std::size_t number = 0; number < calls_by_rank[0].size(); ++number) {
    const std::vector<float> whole = whole_result(number);
    for (const auto& [rank, calls] : calls_by_rank) {
      const Call& call = calls.at(number);
      if (call.kind == Kind::reduce_scatter) {
        std::copy_n(whole.data() + rank * call.count, call.count, call.output);
      } else if (call.kind != Kind::reduce || rank == call.root) {
        std::copy(whole.begin(), whole.end(), call.output);
      }
    }
  }
  return true;
}

bool run_exchanges() {
  if (sent.size() != awaited.size()) return false;
  for (const auto& [pair, messages] : sent) {
    const auto& targets = awaited[pair];
    if (targets.size() != messages.size()) return false;
    for (std::size_t i = 0; i < messages.size(); ++i) {
      if (targets[i].second != messages[i].size()) return false;
      std::copy(messages[i].begin(), messages[i].end(), targets[i].first);
    }
  }
  return true;
}

int settle() {
  if (depth > 0) return 0;
  const bool is_whole = run_collectives() && run_exchanges();
  calls_by_rank.clear();
  sent.clear();
  awaited.clear();
  return is_whole ? 0 : invalid_usage;
}

/// A rank's stream must be its own: the tests number them from 1.
bool fits(int type, const Comm* comm, std::size_t stream) {
  return type == float_type && std::cmp_equal(stream, comm->rank + 1);
}

int add(const Call& call, int type, const Comm* comm, std::size_t stream) {
  if (!fits(type, comm, stream)) return invalid_usage;
  calls_by_rank[comm->rank].push_back(call);
  return settle();
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, misc-use-internal-linkage): NCCL's own interface.
extern "C" {

int ncclGetVersion(int* version) {
  *version = 21803;
  return 0;
}
const char* ncclGetErrorString(int /*result*/) { return "invalid usage"; }
const char* ncclGetLastError(Comm* /*comm*/) { return "a call has no partner"; }
int ncclGetUniqueId(void* /*id*/) { return 0; }
int ncclCommInitRank(Comm** comm, int ranks, std::array<char, 128> /*id*/, int rank) {
  *comm = &comms.emplace_back(Comm{rank, ranks});
  calls_by_rank[rank].push_back({.kind = Kind::start});
  return settle();
}
int ncclCommDestroy(Comm* /*comm*/) { return 0; }
int ncclCommAbort(Comm* /*comm*/) { return 0; }
int ncclCommGetAsyncError(Comm* /*comm*/, int* /*result*/) { return 0; }
int ncclRedOpCreatePreMulSum() { return invalid_usage; }
int ncclRedOpDestroy() { return invalid_usage; }

int ncclGroupStart() {
  ++depth;
  return 0;
}
int ncclGroupEnd() {
  --depth;
  return settle();
}

int ncclAllReduce(const float* input, float* output, std::size_t count, int type, int /*op*/,
                  Comm* comm, std::size_t stream) {
  return add({Kind::all_reduce, input, output, count}, type, comm, stream);
}
int ncclReduceScatter(const float* input, float* output, std::size_t count, int type, int /*op*/,
                      Comm* comm, std::size_t stream) {
  return add({Kind::reduce_scatter, input, output, count}, type, comm, stream);
}
int ncclAllGather(const float* input, float* output, std::size_t count, int type, Comm* comm,
                  std::size_t stream) {
  return add({Kind::all_gather, input, output, count}, type, comm, stream);
}
int ncclBroadcast(const float* input, float* output, std::size_t count, int type, int root,
                  Comm* comm, std::size_t stream) {
  return add({Kind::broadcast, input, output, count, root}, type, comm, stream);
}
int ncclReduce(const float* input, float* output, std::size_t count, int type, int /*op*/, int root,
               Comm* comm, std::size_t stream) {
  return add({Kind::reduce, input, output, count, root}, type, comm, stream);
}
int ncclSend(const float* input, std::size_t count, int type, int peer, Comm* comm,
             std::size_t stream) {
  sent[{comm->rank, peer}].emplace_back(input, input + count);
  return fits(type, comm, stream) ? settle() : invalid_usage;
}
int ncclRecv(float* output, std::size_t count, int type, int peer, Comm* comm, std::size_t stream) {
  awaited[{peer, comm->rank}].emplace_back(output, count);
  return fits(type, comm, stream) ? settle() : invalid_usage;
}
}
// NOLINTEND(readability-identifier-naming, misc-use-internal-linkage)
