// Strict stand-ins for the CUDA driver, NVRTC and NVIDIA's libraries, which need no GPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "runtime/cuda/driver/api.hpp"

namespace sparsefuse_test::emulator {

/// Makes the library load the emulator. Calling it again changes nothing.
void install();
dsl::detail::cuda_api::SymbolSource& symbols();

enum class ThreadOrder { forward, reversed, shuffled };

/// The order in which the blocks of a grid, and the threads of a block, get to run.
void set_thread_order(ThreadOrder order);
ThreadOrder thread_order();
/// Whether a kernel has reached a `__syncthreads` or a `__syncwarp` since the last call.
bool take_barrier_seen();

/// When queued work runs, and which goes first of the streams or graph nodes that are ready.
enum class StreamOrder {
  latest,    ///< only when a wait needs it, and the host's last first; the default
  earliest,  ///< as soon as it is queued
  shuffled,
};

void set_stream_order(StreamOrder order, std::uint64_t seed = 0);
/// Runs whatever is still queued, so that its faults show, and counts it as waited for.
void finish_all_work();

/// The computer that the emulator pretends to be.
struct Machine {
  bool driver_installed = true;
  bool stub_driver = false;
  int driver_version = 13000;
  int devices = 2;
  int major = 9;
  int minor = 0;
  bool has_nvrtc = true;
  bool has_cusparse = true;
  bool has_cublas = true;
  bool has_cusolver = true;
  bool has_cudss = true;
  /// Only a program that can reach other processes has one, from `provide_nccl`.
  bool has_nccl = false;
  /// Bytes on each device.
  std::size_t memory = std::size_t{16} << 30;
};

void set_machine(Machine machine);

/// The first million calls since `clear_calls`, named as in the manuals. `cuGetErrorName` is left
/// out.
std::vector<std::string> calls();
/// Also forgets `failed_call`, `completed_spgemms`, and every failure that was asked for.
void clear_calls();
/// The call with this index in `calls` returns an error and has no effect, except that a call
/// which releases something still does so.
void fail_call(std::size_t index);
/// While this is off, calls are neither listed, counted nor made to fail: they are a test's own.
void watch_calls(bool watches);
/// The name of the call that `fail_call` hit, or "" if it has not been reached.
std::string failed_call();
/// The next launch succeeds. The synchronize after it returns CUDA_ERROR_ILLEGAL_ADDRESS, and all
/// later calls fail too, except NVRTC's and those that push or pop a context.
void fail_next_launch_asynchronously();
/// Counting from 0 at `clear_calls`, this `cuMemAlloc` answers CUDA_ERROR_OUT_OF_MEMORY.
void refuse_allocation(std::size_t index);
/// Counting from 0 at `clear_calls`, this `cuStreamWaitEvent` succeeds and orders nothing.
void ignore_event_wait(std::size_t index);
/// Until `clear_calls`, cuSOLVER's queries answer less than its routines need on the device.
void understate_solver_workspaces();
/// Until `clear_calls`, `cusparseCsr2cscEx2` lists each row of its result backwards.
void reverse_transposed_rows();

/// Since `clear_calls`: whether a `potrf` has been asked for its slower, upper mode.
bool upper_cholesky_seen();

/// What has passed between the host and the devices.
struct Traffic {
  long bytes_to_device = 0;
  long bytes_to_host = 0;
  /// Calls that block the host on a device: each synchronize and free, copies from or to pageable
  /// memory, and the vendors' routines that are known to wait.
  long waits = 0;
  /// Kernels, fills, copies between device arrays, vendors' routines and graphs that the host
  /// starts. The nodes of a graph add only their bytes.
  long launches = 0;

  Traffic& operator+=(const Traffic& more);
  bool operator==(const Traffic&) const = default;
};

/// Since `clear_calls`.
Traffic traffic();

/// The calls of one SpGEMM, in order. ALG1 has no `memory_query` or `memory`, and the other
/// algorithms have no `compute_query`.
enum class SpgemmStage {
  create,
  work_query,
  work,
  memory_query,
  memory,
  compute_query,
  compute,
  get_size,
  set_pointers,
  copy
};

enum class SpgemmFault {
  // At any stage.
  insufficient_resources,
  alloc_failed,
  // Where a buffer's size is answered: at the three queries, and at `memory`.
  huge_buffer,
  negative_buffer,
  // At `get_size`.
  negative_nnz,
  nnz_past_the_shape,
  one_entry_more,
  one_entry_fewer,
  wrong_rows,
  wrong_cols,
  // At `copy`.
  offsets_from_one,
  offsets_out_of_order,
  negative_column,
  column_past_the_end,
  unsorted_rows
};

struct SpgemmMisbehaviour {
  SpgemmFault fault;
  SpgemmStage stage;
  /// 1, 2 or 3, or 0 for all. At `create`, neither this nor the rows are known, and both count as
  /// 0.
  int algorithm = 0;
  /// It spares products whose A has no more rows than this.
  std::int64_t above_rows = -1;
  int times = std::numeric_limits<int>::max();
};

/// Adds to those asked for before.
void misbehave(const SpgemmMisbehaviour& misbehaviour);

/// A product that `cusparseSpGEMM_copy` delivered with the right entries, in order.
struct CompletedSpgemm {
  int algorithm;
  std::int64_t rows;

  bool operator==(const CompletedSpgemm&) const = default;
};

std::vector<CompletedSpgemm> completed_spgemms();

enum class CudssFault {
  none,
  always_perturbs,         ///< it replaces pivots below its default epsilon, whatever was set
  spoils_the_last_factor,  ///< by a few digits, in one pivot
  has_no_memory_to_factor,
  gives_one_diagonal,  ///< for a whole batch
};

/// Until `clear_calls`.
void misbehave(CudssFault fault);

enum class GraphFault {
  none,
  captures_fail,            ///< each turns out at its end to have been invalidated
  routines_break_captures,  ///< a vendor's routine fails in one, and invalidates it
  has_no_conditionals,
  has_no_memory_to_instantiate,
};

/// Until `clear_calls`.
void misbehave(GraphFault fault);

/// What has been acquired and not yet released.
struct Live {
  long allocations = 0;
  long modules = 0;
  long programs = 0;
  long descriptors = 0;
  long handles = 0;
  long pushed_contexts = 0;
  /// With their bodies, executables and user objects.
  long graphs = 0;

  bool operator==(const Live&) const = default;
};

Live live();

/// What is live and may be kept for reuse, but must not grow without end.
struct Reusable {
  long streams = 0;
  long events = 0;
  long pinned_bytes = 0;

  bool operator==(const Reusable&) const = default;
};

Reusable reusable();

/// What the real NVRTC makes of a source, which the emulator itself never looks at.
std::string real_ptx(const std::string& source, int architecture);

/// Describes each broken protocol and kernel fault since the last call. The offending call
/// returned an error status too, or the next wait did if the fault lay in queued work.
std::vector<std::string> take_violations();

}  // namespace sparsefuse_test::emulator
