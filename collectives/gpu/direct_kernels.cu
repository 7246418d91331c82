#include "collectives/gpu/direct_kernels.hpp"
#include "collectives/gpu/flags.cuh"
#include "collectives/gpu/vectors.cuh"

namespace ringside {
namespace {

__device__ DirectControl& control_of(const DirectLaunch& launch, int rank) {
  return *reinterpret_cast<DirectControl*>(launch.peers[rank]);
}

/// Where this thread's packet from `sender` to `receiver` lies in call number `call`.
__device__ Packet* packet_between(const DirectLaunch& launch, int sender, int receiver,
                                  unsigned call) {
  auto* const inbox = reinterpret_cast<Packet*>(launch.peers[receiver] + sizeof(DirectControl));
  return inbox + ((blockIdx.x * 2 + call % 2) * launch.ranks + sender) * blockDim.x + threadIdx.x;
}

__device__ void send(Packet* target, Vector piece, unsigned call) {
  const std::uint64_t stamp = std::uint64_t{call} << 32U;
  asm volatile("st.relaxed.sys.global.v2.u64 [%0], {%1, %2};" ::"l"(target), "l"(stamp | piece.x),
               "l"(stamp | piece.y)
               : "memory");
}

__device__ Packet peek(const Packet* source) {
  Packet packet{};
  asm volatile("ld.relaxed.sys.global.v2.u64 {%0, %1}, [%2];"
               : "=l"(packet.low), "=l"(packet.high)
               : "l"(source)
               : "memory");
  return packet;
}

/// Waits for the pieces of `group` senders from `first` on, polling them all at once.
template <int group>
__device__ bool receive(const DirectLaunch& launch, int first, unsigned call, Vector own,
                        Vector (&pieces)[group]) {
  return spin_until(launch.limit, [&] {
    bool all_came = true;
#pragma unroll
    for (int i = 0; i < group; ++i) {
      pieces[i] = own;
      if (first + i >= launch.ranks || first + i == launch.rank) continue;
      const Packet packet = peek(packet_between(launch, first + i, launch.rank, call));
      all_came &= packet.low >> 32U == call && packet.high >> 32U == call;
      pieces[i] = {static_cast<unsigned>(packet.low), static_cast<unsigned>(packet.high), 0, 0};
    }
    return all_came;
  });
}

/// Bytes over the links: twice the input, to each of N-1 peers.
/// Reuse: calls alternate between two inboxes. A rank that begins call c + 2 has had every peer's
/// packets of call c + 1, so each of them has finished reading those of call c.
__global__ void __launch_bounds__(DirectControl::one_step_threads)
    one_step_kernel(const __grid_constant__ DirectLaunch launch) {
  unsigned& calls = control_of(launch, launch.rank).one_step_calls[blockIdx.x];
  const unsigned call = calls + 1;
  const std::size_t at = grid_thread() * piece_bytes;
  const bool gathers = launch.collective == Collective::all_gather;
  const bool scatters = launch.collective == Collective::reduce_scatter;
  const std::size_t own_share = launch.rank * launch.bytes;
  const std::byte* const input = launch.peers[launch.rank] + launch.input_offset + at +
                                 (gathers && launch.in_place ? own_share : 0);
  std::byte* const output = launch.peers[launch.rank] + launch.output_offset + at +
                            (scatters && launch.in_place ? own_share : 0);
  const std::size_t left = at < launch.bytes ? launch.bytes - at : 0;
  const Vector own = load_piece(input + (scatters ? own_share : 0), left);
  // Threads past the end send too, or a stale number of theirs could come round again.
  for (int step = 1; step < launch.ranks; ++step) {
    const int peer = launch.rank + step - (launch.rank + step < launch.ranks ? 0 : launch.ranks);
    const Vector piece = scatters ? load_piece(input + peer * launch.bytes, left) : own;
    send(packet_between(launch, launch.rank, peer, call), piece, call);
  }
  __syncthreads();
  if (threadIdx.x == 0) calls = call;

  // In the order of the ranks, so that all of them round alike.
  constexpr int group = 4;
  Vector total{};
  for (int first = 0; first < launch.ranks; first += group) {
    Vector pieces[group];
    if (!receive(launch, first, call, own, pieces)) return;
#pragma unroll
    for (int i = 0; i < group; ++i) {
      if (first + i >= launch.ranks) break;
      if (gathers) {
        store_piece(output + (first + i) * launch.bytes, left, pieces[i]);
      } else {
        total = first + i == 0 ? pieces[i] : combine(launch.reduction, total, pieces[i]);
      }
    }
  }
  if (!gathers) store_piece(output, left, finish(launch.reduction, total));
}

/// This block and the same block of every other rank meet, for the `count`th time.
__device__ bool meet_peers(const DirectLaunch& launch, std::uint64_t count) {
  __syncthreads();
  const auto peer = static_cast<int>(threadIdx.x);
  bool fine = true;
  if (peer < launch.ranks && peer != launch.rank) {
    release();
    raise_flag(control_of(launch, peer).arrivals[blockIdx.x][launch.rank], count);
    fine = await(launch.limit, control_of(launch, launch.rank).arrivals[blockIdx.x][peer], count);
  }
  return __syncthreads_and(static_cast<int>(fine)) != 0;
}

/// This rank's part of a call: `bytes` from some ranks' inputs to some ranks' outputs, counting
/// from itself, so that the ranks do not all turn to the same peer at once.
struct Share {
  std::size_t input_offset;
  std::size_t output_offset;
  std::size_t bytes;
  int sources;
  int targets;

  __device__ explicit Share(const DirectLaunch& launch)
      : input_offset(launch.input_offset),
        output_offset(launch.output_offset),
        bytes(launch.bytes),
        sources(launch.collective == Collective::all_gather ? 1 : launch.ranks),
        targets(launch.collective == Collective::reduce_scatter ? 1 : launch.ranks) {
    std::size_t start = launch.rank * bytes;
    if (launch.collective == Collective::all_reduce) {
      const std::size_t chunk_bytes = round_up(divide_up(bytes, launch.ranks), 512);
      start = launch.rank * chunk_bytes;
      bytes = start < bytes ? min(chunk_bytes, bytes - start) : 0;
    }
    if (launch.in_place || launch.collective != Collective::all_gather) input_offset += start;
    if (launch.in_place || launch.collective != Collective::reduce_scatter) output_offset += start;
  }
};

__device__ std::byte* peer_after(const DirectLaunch& launch, int steps) {
  const int peer = launch.rank + steps;
  return launch.peers[peer < launch.ranks ? peer : peer - launch.ranks];
}

/// Each thread keeps `group` sources of `depth` vectors in flight.
template <int group, int depth>
__device__ void carry_vectors(const DirectLaunch& launch, const Share& share, std::size_t bytes) {
  const std::size_t stride = grid_threads() * sizeof(Vector);
  for (std::size_t base = grid_thread() * sizeof(Vector); base < bytes; base += depth * stride) {
    Vector totals[depth];
    for (int first = 0; first < share.sources; first += group) {
      Vector loaded[group][depth];
#pragma unroll
      for (int i = 0; i < group; ++i) {
        if (first + i >= share.sources) break;
        const std::byte* const source = peer_after(launch, first + i) + share.input_offset + base;
#pragma unroll
        for (int d = 0; d < depth; ++d) {
          if (base + d * stride < bytes) loaded[i][d] = load_vector(source + d * stride);
        }
      }
#pragma unroll
      for (int i = 0; i < group; ++i) {
        if (first + i >= share.sources) break;
#pragma unroll
        for (int d = 0; d < depth; ++d) {
          totals[d] =
              first + i == 0 ? loaded[i][d] : combine(launch.reduction, totals[d], loaded[i][d]);
        }
      }
    }
#pragma unroll
    for (int d = 0; d < depth; ++d) totals[d] = finish(launch.reduction, totals[d]);
    for (int i = 0; i < share.targets; ++i) {
      std::byte* const target = peer_after(launch, i) + share.output_offset + base;
#pragma unroll
      for (int d = 0; d < depth; ++d) {
        if (base + d * stride < bytes) store_vector(target + d * stride, totals[d]);
      }
    }
  }
}

__device__ void carry_pieces(const DirectLaunch& launch, const Share& share, std::size_t start) {
  for (std::size_t at = start + grid_thread() * piece_bytes; at < share.bytes;
       at += grid_threads() * piece_bytes) {
    Vector total{};
    for (int i = 0; i < share.sources; ++i) {
      const Vector piece =
          load_piece(peer_after(launch, i) + share.input_offset + at, share.bytes - at);
      total = i == 0 ? piece : combine(launch.reduction, total, piece);
    }
    total = finish(launch.reduction, total);
    for (int i = 0; i < share.targets; ++i) {
      store_piece(peer_after(launch, i) + share.output_offset + at, share.bytes - at, total);
    }
  }
}

/// Bytes over the links, for all-reduce: (N-1)/N of the buffer read, and as much written.
/// Ordering: after the first meeting every rank has entered the call, so its input is ready and
/// its output free. After the second, every rank is done with this one's buffers.
template <int group, int depth>
__global__ void __launch_bounds__(DirectControl::two_step_threads, 1)
    two_step_kernel(const __grid_constant__ DirectLaunch launch) {
  std::uint64_t& passed = control_of(launch, launch.rank).barriers_passed[blockIdx.x];
  const std::uint64_t before = passed;
  const Share share(launch);
  if (!meet_peers(launch, before + 1)) return;
  const bool by_vectors = (share.input_offset | share.output_offset) % sizeof(Vector) == 0;
  const std::size_t vector_bytes = by_vectors ? share.bytes / sizeof(Vector) * sizeof(Vector) : 0;
  carry_vectors<group, depth>(launch, share, vector_bytes);
  carry_pieces(launch, share, vector_bytes);
  if (threadIdx.x == 0) passed = before + 2;
  meet_peers(launch, before + 2);
}

constexpr auto for_few_sources = two_step_kernel<2, 3>;
constexpr auto for_many_sources = two_step_kernel<4, 2>;

}  // namespace

void launch_one_step(const DirectLaunch& launch, int blocks, cudaStream_t stream) {
  one_step_kernel<<<blocks, DirectControl::one_step_threads, 0, stream>>>(launch);
  check_launch("start a direct collective");
}

void launch_two_step(const DirectLaunch& launch, int blocks, cudaStream_t stream) {
  const bool has_few = launch.ranks <= 2 || launch.collective == Collective::all_gather;
  const auto kernel = has_few ? for_few_sources : for_many_sources;
  kernel<<<blocks, DirectControl::two_step_threads, 0, stream>>>(launch);
  check_launch("start a direct collective");
}

void load_direct_kernels() {
  for (const auto kernel : {&one_step_kernel, for_few_sources, for_many_sources}) {
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, kernel), "load the direct kernels");
  }
}

}  // namespace ringside
