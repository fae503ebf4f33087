#include "mpi/gpu_nccl.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <memory>
#include <thread>

#include "emulator/device_memory.hpp"
#include "emulator/exports.hpp"
#include "emulator/streams.hpp"
#include "mpi/world.hpp"

namespace sparsefuse_test {
namespace emulator {
namespace {

namespace nccl = dsl::detail::cuda_api::nccl;

struct NcclRanks {
  int tag, rank, device;
  bool is_aborted = false;
};

struct NcclCall {
  bool is_send;
  Bytes place;
  int peer;
  std::vector<std::byte> parcel = {};  ///< the bytes, and then the sender's card
  MPI_Request request = MPI_REQUEST_NULL;
  bool is_done = false;
};

/// The calls between `ncclGroupStart` and `ncclGroupEnd`, which advance together.
struct NcclGroup {
  bool advance();
  void complete();

  std::shared_ptr<NcclRanks> ranks;
  CUstream stream = nullptr;
  std::vector<NcclCall> calls;
  std::vector<Resource> uses;
  bool has_begun = false;

 private:
  void begin(NcclCall& call) const;
  void try_to_receive(NcclCall& call) const;
};

struct NcclState {
  Registry<nccl::Communicator, std::shared_ptr<NcclRanks>> communicators;
  std::shared_ptr<NcclGroup> open_group;
  /// MPI may still read their parcels.
  std::vector<std::shared_ptr<NcclGroup>> aborted_groups;
  int world_rank = 0, world_size = 0, last_tag = 100;
  std::atomic<bool> stalls_joins = false, fails_join = false;
  NcclUse use;
};

NcclState& nccl_state() { return immortal<NcclState>(); }

/// A send is not done before its receive has begun, as nothing promises a buffer between them.
void NcclGroup::begin(NcclCall& call) const {
  const DeviceAccess access{call.place};
  if (!call.is_send)
    return fill_with_garbage(const_cast<std::byte*>(call.place.data()), call.place.size());
  call.parcel.assign(call.place.begin(), call.place.end());
  call.parcel.push_back(static_cast<std::byte>(ranks->device));
  PMPI_Issend(call.parcel.data(), static_cast<int>(call.parcel.size()), MPI_BYTE, call.peer,
              ranks->tag, MPI_COMM_WORLD, &call.request);
}

void NcclGroup::try_to_receive(NcclCall& call) const {
  int has_come = 0, bytes = 0;
  MPI_Status status = {};
  PMPI_Iprobe(call.peer, ranks->tag, MPI_COMM_WORLD, &has_come, &status);
  if (has_come == 0) return;
  PMPI_Get_count(&status, MPI_BYTE, &bytes);
  call.parcel.resize(bytes);
  PMPI_Irecv(call.parcel.data(), bytes, MPI_BYTE, call.peer, ranks->tag, MPI_COMM_WORLD,
             &call.request);
}

bool NcclGroup::advance() {
  if (ranks->is_aborted) return true;
  if (!std::exchange(has_begun, true)) {
    for (NcclCall& call : calls) begin(call);
  }
  std::set<int> awaited_peers;  // each one's messages come in order
  for (NcclCall& call : calls) {
    if (call.parcel.empty() && !awaited_peers.contains(call.peer)) try_to_receive(call);
    if (call.parcel.empty()) {
      awaited_peers.insert(call.peer);
      continue;
    }
    int is_done = 0;
    PMPI_Test(&call.request, &is_done, MPI_STATUS_IGNORE);
    call.is_done = is_done != 0;
  }
  return std::ranges::all_of(calls, &NcclCall::is_done);
}

void NcclGroup::complete() {
  while (!advance()) std::this_thread::yield();
  if (ranks->is_aborted) return;
  for (const NcclCall& call : calls) {
    const Bytes carried = Bytes(call.parcel).first(call.parcel.size() - 1);
    const DeviceAccess access{call.place};
    if (call.is_send) {
      require(std::ranges::equal(carried, call.place), "what is sent changed on its way");
      continue;
    }
    require(call.parcel.back() != static_cast<std::byte>(ranks->device), "two ranks share a card");
    require(carried.size() == call.place.size(), "rank {} sends {} bytes, and {} are expected",
            call.peer, carried.size(), call.place.size());
    std::memcpy(const_cast<std::byte*>(call.place.data()), carried.data(), carried.size());
  }
}

nccl::Status ncclGetUniqueId(nccl::UniqueId* id) {
  require(nccl_state().world_rank == 0, "the emulator takes addresses only from rank 0");
  *id = std::bit_cast<nccl::UniqueId>(std::array<int, 32>{++nccl_state().last_tag});
  return nccl::Status::success;
}

/// It may be called on any thread, and so makes no call of MPI's.
nccl::Status ncclCommInitRank(nccl::Communicator* made, int size, nccl::UniqueId id, int rank) {
  NcclState& now = nccl_state();
  const int tag = std::bit_cast<std::array<int, 32>>(id)[0];
  require(tag != 0, "the address is not one from ncclGetUniqueId");
  require(size == now.world_size && rank == now.world_rank, "the ranks are not the world's");
  require_unsafe_calls_allowed();
  if (now.fails_join.exchange(false)) return nccl::Status::system_error;
  *made =
      now.communicators.add(std::make_shared<NcclRanks>(NcclRanks{tag, rank, current_device()}));
  ++now.use.communicators;
  return nccl::Status::success;
}

nccl::Status ncclCommAbort(nccl::Communicator handle) {
  NcclState& now = nccl_state();
  now.communicators.at(handle, "the communicator")->is_aborted = true;
  now.communicators.remove(handle, "the communicator");
  --now.use.communicators;
  return nccl::Status::success;
}

nccl::Status ncclCommGetAsyncError(nccl::Communicator handle, nccl::Status* status) {
  nccl_state().communicators.at(handle, "the communicator");
  *status = nccl::Status::success;
  return nccl::Status::success;
}

nccl::Status ncclGroupStart() {
  require(nccl_state().open_group == nullptr, "an earlier group was never ended");
  nccl_state().open_group = std::make_shared<NcclGroup>();
  return nccl::Status::success;
}

nccl::Status ncclGroupEnd() {
  const std::shared_ptr<NcclGroup> group = std::exchange(nccl_state().open_group, nullptr);
  require(group != nullptr, "no group was started");
  if (group->calls.empty() || state().call_fails) return nccl::Status::success;
  const auto complete = [group] {
    group->complete();
    if (group->ranks->is_aborted) nccl_state().aborted_groups.push_back(group);
  };
  Work work{WorkKind::routine, complete, Capturable::never, {.launches = 1}};
  work.uses = group->uses;
  work.advance = [group] { return group->advance(); };
  submit(stream_of(group->stream), std::move(work));
  return nccl::Status::success;
}

nccl::Status add_to_group(bool is_send, const void* data, std::size_t count, nccl::Type type,
                          int peer, nccl::Communicator handle, CUstream stream) {
  NcclState& now = nccl_state();
  const auto& ranks = now.communicators.at(handle, "the communicator");
  require(now.open_group != nullptr, "outside a group, it would wait for a peer that waits too");
  require(type == nccl::Type::uint8, "the emulator sends only bytes");
  require(peer >= 0 && peer < now.world_size && peer != ranks->rank, "{} is no peer", peer);
  require_current(ranks->device, "the communicator");

  NcclGroup& group = *now.open_group;
  require(group.calls.empty() || (group.ranks == ranks && group.stream == stream),
          "the emulator's groups have one communicator and one stream");
  const Bytes place = device_bytes(data, count, "the buffer");
  for (const NcclCall& other : group.calls)
    require((is_send && other.is_send) || !overlap(place, other.place), "two buffers overlap");
  group.ranks = ranks;
  group.stream = stream;
  group.calls.push_back({is_send, place, peer});
  group.uses.insert(group.uses.end(), state().noted_uses.begin(), state().noted_uses.end());
  if (is_send) now.use.sent_bytes += static_cast<std::int64_t>(count);
  return nccl::Status::success;
}

nccl::Status ncclSend(const void* data, std::size_t count, nccl::Type type, int peer,
                      nccl::Communicator handle, CUstream stream) {
  return add_to_group(true, data, count, type, peer, handle, stream);
}

nccl::Status ncclRecv(void* data, std::size_t count, nccl::Type type, int peer,
                      nccl::Communicator handle, CUstream stream) {
  return add_to_group(false, data, count, type, peer, handle, stream);
}

/// It waits outside the emulator's lock.
nccl::Status join_or_stall(nccl::Communicator* made, int size, nccl::UniqueId id, int rank) {
  if (!nccl_state().stalls_joins)
    return Doubled<&ncclCommInitRank, decltype(ncclCommInitRank)>::call(made, size, id, rank);
  nccl_state().stalls_joins.wait(true);
  return nccl::Status::remote_error;
}

Exports nccl_exports() {
#define SPARSEFUSE_EMULATED_NCCL(function, ...) \
  Doubled<&(function), nccl::Status(__VA_ARGS__)>::exported(#function, #function),
  Exports exports = {SPARSEFUSE_NCCL_CALLS(SPARSEFUSE_EMULATED_NCCL)};
#undef SPARSEFUSE_EMULATED_NCCL
  exports["ncclCommInitRank"] = reinterpret_cast<void*>(&join_or_stall);
  return exports;
}

}  // namespace

void set_up_node(bool has_nccl) {
  nccl_state().world_rank = world_rank();
  nccl_state().world_size = world_size();
  provide_nccl(nccl_exports());
  set_machine({.devices = std::max(2, world_size()), .has_nccl = has_nccl});
}

void stall_nccl_joins(bool stalls) {
  nccl_state().stalls_joins = stalls;
  nccl_state().stalls_joins.notify_all();
}

void fail_nccl_join() { nccl_state().fails_join = true; }

NcclUse nccl_use() {
  const std::lock_guard lock(state().mutex);
  return nccl_state().use;
}

}  // namespace emulator

std::ostream& operator<<(std::ostream& out, GpuWiring wiring) {
  return out << std::array{"shared_card", "no_nccl", "nccl"}.at(static_cast<std::size_t>(wiring));
}

dsl::Device wire_gpus(GpuWiring wiring) {
  emulator::set_up_node(wiring != GpuWiring::no_nccl);
  return dsl::cuda(wiring == GpuWiring::shared_card ? 0 : world_rank());
}

}  // namespace sparsefuse_test
