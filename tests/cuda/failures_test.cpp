// Every CUDA call is made to fail in turn, from the first of the process to the last.
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <functional>
#include <optional>
#include <set>
#include <span>

#include "cuda/on_a_gpu.hpp"
#include "cuda/other_stream.hpp"
#include "cuda/solver_operands.hpp"
#include "emulator/emulator.hpp"
#include "fixtures/process.hpp"
#include "runtime/cuda/cuda_backend.hpp"
#include "runtime/cuda/driver/cudss_api.hpp"
#include "runtime/jit/disk_cache.hpp"
#include "support/never_destroyed.hpp"
#include "support/scratch.hpp"

namespace sparsefuse_test {
namespace {

/// Reaches each kind of step, copy and view.
void use_the_whole_backend() {
  {
    const auto S = dsl::Sparse<float>::identity(16, the_gpu);
    const auto M = dsl::Matrix<float>::full(16, 16, 2, the_gpu);
    const auto wider = dsl::Matrix<float>::zeros(16, 20, the_gpu);
    const auto x = dsl::Vector<float>::view(M.data(), 16, 1, the_gpu);
    compile(library_lowering, assign(wider.block(0, 0, 16, 16), (M * M.t()).mask(S) * M)).run();
    const auto B = dsl::Batch<float>::view(M.data(), 2, 16, 16, 0, 16, 1, the_gpu);
    eval(library_lowering, S * x, M * M, B * M, S * S);
    EXPECT_EQ(eval(jit_lowering, sum(wider)).value(), 16 * 16 * 128);
    dsl::detail::wait_for_gpus_in_use();
  }
  dsl::synchronize();
}

/// Reaches the looped and the batched routines. With an `Info`, singular matrices will do.
void factor_one_and_many() {
  {
    const auto M = dsl::Matrix<float>::full(2, 2, 1, the_gpu);
    const auto B = dsl::Batch<float>::view(M.data(), 2, 2, 2, 0, 2, 1, the_gpu);
    dsl::Info first, second, third, fourth;
    eval(library_lowering, cholesky(M, first), inverse(M, second), cholesky(B, third),
         inverse(B, fourth));
  }
  dsl::synchronize();
}

template <class T>
void decompose_one_and_many() {
  {
    const auto M = dsl::Matrix<T>::full(2, 2, 1, the_gpu);
    const auto B = dsl::Batch<T>::view(M.data(), 2, 2, 2, 0, 2, 1, the_gpu);
    eval(library_lowering, std::get<0>(qr(M)), std::get<0>(eigh(M)), std::get<0>(svd(M)),
         std::get<0>(eigh(B)));
  }
  dsl::synchronize();
}

void solve_sparse_systems() {
  {
    const auto a = GpuMatrices<double>::sparse({WideMatrix::identity(2)});
    const auto b = GpuMatrices<double>::dense({WideMatrix(2, 1)});
    const auto x = GpuMatrices<double>::dense({WideMatrix(2, 1)});
    const auto factor = gpu_sparse_factor(
        gpu_queue(),
        {dsl::detail::FactorKind::lu, a.pattern, a.operand.dtype, 1, dsl::detail::MemoryLimit()});
    factor->factor(a.operand, static_cast<int*>(gpu_queue().memory.allocate(sizeof(int)).get()));
    const std::array operands{a.operand, b.operand, x.operand};
    gpu_substitution(gpu_queue(), operands, false, false)->run();
  }
  dsl::synchronize();
}

/// With the pool and the pinned buffers given up, memory that is not freed shows.
void finish_and_free() {
  dsl::synchronize();
  dsl::detail::release_gpu_pools();
  dsl::synchronize();
}

/// The calls of `work` are the test's own, and so do not fail.
template <class Work>
void as_the_caller(const Work& work) {
  emulator::watch_calls(false);
  work();
  emulator::watch_calls(true);
}

const OtherStream& callers_stream() {
  const OtherStream* stream = nullptr;
  as_the_caller([&] { stream = &dsl::detail::never_destroyed([] { return OtherStream(); }); });
  return *stream;
}

void copy_between_and_within_gpus() {
  EXPECT_EQ(dsl::Scalar<float>(3, the_gpu).to(dsl::cuda(1)).value(), 3);
  {
    const auto memory = gpu_queue().allocate(2, dsl::detail::Contents::zeros);
    gpu_queue().copy_on_device(static_cast<char*>(memory.get()) + 1, memory.get(), 1);
  }
  finish_and_free();
}

/// More than a pinned buffer holds.
void copy_in_nested_scopes() {
  {
    const dsl::StreamScope outer = callers_stream().scope();
    const auto x = dsl::Vector<double>::full((1 << 18) + 1, 3).to(the_gpu);
    const dsl::StreamScope inner(the_gpu, nullptr);
    EXPECT_EQ(x.to(dsl::cpu())(1 << 18), 3);
  }
  finish_and_free();
}

/// With `GpuPatterns` of its own, it is the first of its kind each time.
void transpose_with_cusparse() {
  namespace detail = dsl::detail;
  const auto& full = detail::never_destroyed([] {
    return dsl::Sparse<float>::from_dense(dsl::Matrix<float>::full(128, 256, 1, the_gpu));
  });
  detail::GpuPatterns(gpu_queue())
      .transposition({256, 128, false, detail::MemoryLimit(), &gpu_queue()},
                     *detail::Internals::term(full)->array.pattern, false);
  finish_and_free();
}

/// A recording that fails is no error: the plan has run all the same, and its report names the
/// call. Here that becomes one, to be checked like the rest.
void throw_what_kept_a_graph_from(const dsl::Plan& plan) {
  if (emulator::failed_call().empty()) return;
  const std::string report = plan.explain().text();
  const std::size_t at = report.find("no CUDA graph");
  if (at != std::string::npos) throw dsl::DeviceError(report.substr(at));
}

/// Each run takes a CPU scalar from a count on the GPU.
struct Countdown {
  dsl::Scalar<float> left{5, the_gpu}, step{1};
  dsl::Plan plan = compile(library_lowering, assign(left, left - step));
};

void replay_and_loop() {
  {
    const Countdown count;
    count.plan.run();
    EXPECT_EQ(count.plan.run_while(count.left, 9), 4);
    throw_what_kept_a_graph_from(count.plan);
  }
  finish_and_free();
}

void run_in_the_callers_graph() {
  {
    const Countdown count;
    const OtherStream& stream = callers_stream();
    const dsl::StreamScope scope = stream.scope();
    std::exception_ptr failure;
    const auto run = [&] {
      emulator::watch_calls(true);
      try {
        count.plan.run();
      } catch (const dsl::DeviceError&) {
        failure = std::current_exception();
      }
      emulator::watch_calls(false);
    };
    as_the_caller([&] { stream.launch(stream.capture(run)); });
    if (failure) std::rethrow_exception(failure);
    EXPECT_EQ(count.left.value(), 4);
    throw_what_kept_a_graph_from(count.plan);
  }
  finish_and_free();
}

void solve_in_a_graph() {
  {
    const auto& A =
        dsl::detail::never_destroyed([] { return dsl::Sparse<float>::identity(1, the_gpu); });
    const auto b = dsl::Vector<float>::full(1, 3, the_gpu),
               x = dsl::Vector<float>::zeros(1, the_gpu);
    const dsl::Plan plan =
        compile(library_lowering,
                assign(x, solve(A, b, dsl::Cg{.preconditioner = dsl::Preconditioner::none})));
    plan.run();
    EXPECT_EQ(x.to(dsl::cpu())(0), 3);
    throw_what_kept_a_graph_from(plan);
  }
  finish_and_free();
}

void compile_a_new_kernel() {
  const dsl::detail::ScratchFolder empty_cache({});
  setenv("SPARSEFUSE_CACHE_DIR", empty_cache.path().c_str(), 1);
  explain({.lowering = dsl::Lowering::jit, .target = "sm_90"}, dsl::Scalar<float>(1) + 1);
}

/// Runs in a copy of this process, which has made no CUDA call. Returns its exit status.
int in_a_fresh_process(const std::function<int()>& body) {
  static_cast<void>(std::fflush(nullptr));
  const pid_t child = fork();
  if (child == 0) {
    const int status = body();
    static_cast<void>(std::fflush(nullptr));
    _exit(status);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

enum Outcome { survived, went_wrong, had_no_such_call };

/// What the scenario leaves for the process to reuse is `kept`, with or without a failure.
Outcome fail_one_call(void (*scenario)(), std::size_t index, const emulator::Live& kept) {
  emulator::fail_call(index);
  std::string message;
  try {
    scenario();
  } catch (const dsl::DeviceError& error) {
    message = error.what();
  }
  const std::string failed = emulator::failed_call();
  if (failed.empty()) return had_no_such_call;
  fmt::print("failed {}\n", failed);
  EXPECT_TRUE(mentions(message, {failed})) << "call " << index;

  emulator::clear_calls();
  scenario();
  EXPECT_EQ(emulator::live(), kept) << "after " << failed << ", call " << index;
  EXPECT_EQ(emulator::take_violations(), std::vector<std::string>{})
      << failed << ", call " << index;
  return testing::Test::HasFailure() ? went_wrong : survived;
}

/// Of a scenario that this process has run before.
void fail_each_later_call(void (*scenario)(), const emulator::Live& kept) {
  Outcome outcome = survived;
  for (std::size_t index = 0; outcome == survived; ++index) {
    emulator::clear_calls();
    outcome = fail_one_call(scenario, index, kept);
  }
}

/// For each call of the first run in a process: 'r' if the second run repeats it, with the same
/// calls on either side.
std::string mark_repeated_calls(void (*scenario)()) {
  constexpr std::ptrdiff_t reach = 4;
  const auto calls_of_a_run = [&] {
    emulator::clear_calls();
    scenario();
    return emulator::calls();
  };
  const std::vector<std::string> first = calls_of_a_run(), second = calls_of_a_run();
  std::string marks(first.size(), '-');
  for (std::ptrdiff_t at = reach; at + reach < std::ssize(first); ++at) {
    const std::span around(first.begin() + at - reach, 2 * reach + 1);
    if (!std::ranges::search(second, around).empty()) marks.begin()[at] = 'r';
  }
  return marks;
}

/// A fork is slow, so only the calls that set something up for the process get a fresh one.
void fail_each_call(void (*scenario)(), const emulator::Live& kept) {
  dsl::set_num_threads(1);  // so that the calls come in one order
  const auto warm_the_disk_cache = [&] { return scenario(), 0; };
  ASSERT_EQ(in_a_fresh_process(warm_the_disk_cache), 0);
  // Loading is slow, so the children inherit the libraries.
  for (const auto library :
       {dsl::detail::cuda_api::Library::nvrtc, dsl::detail::cuda_api::Library::cusparse}) {
    ASSERT_EQ(emulator::symbols().open(library), "");
  }
  std::FILE* const marks = std::tmpfile();
  ASSERT_NE(marks, nullptr);
  const auto write_marks = [&] {
    return std::fputs(mark_repeated_calls(scenario).c_str(), marks) < 0 ? 1 : 0;
  };
  ASSERT_EQ(in_a_fresh_process(write_marks), 0);
  for (std::size_t index = 0;; ++index) {
    char mark = '-';
    if (pread(fileno(marks), &mark, 1, static_cast<off_t>(index)) == 1 && mark == 'r') continue;
    const int outcome = in_a_fresh_process([&] { return fail_one_call(scenario, index, kept); });
    if (outcome == had_no_such_call) break;
    ASSERT_EQ(outcome, survived) << "call " << index;
  }
  ASSERT_EQ(std::fclose(marks), 0);
  scenario();
  fail_each_later_call(scenario, kept);
}

// The one allocation that stays is cuBLAS's workspace.

SPARSEFUSE_CHILD_PROGRAM(fail_each_call_of_a_run) {
  fail_each_call(use_the_whole_backend, {.allocations = 1, .modules = 6, .handles = 2});
}

SPARSEFUSE_CHILD_PROGRAM(fail_each_call_of_a_factorization) {
  fail_each_call(factor_one_and_many, {.allocations = 1, .modules = 2, .handles = 3});
}

SPARSEFUSE_CHILD_PROGRAM(fail_each_call_of_a_compile) { fail_each_call(compile_a_new_kernel, {}); }

SPARSEFUSE_CHILD_PROGRAM(fail_each_call_of_a_peer_copy) {
  fail_each_call(copy_between_and_within_gpus, {.modules = 1});
}

/// The others have tried all that these set up for a process.
void fail_each_later_call_of(std::initializer_list<void (*)()> scenarios) {
  dsl::set_num_threads(1);
  for (const auto scenario : scenarios) {
    emulator::clear_calls();
    scenario();
    fail_each_later_call(scenario, emulator::live());
  }
}

SPARSEFUSE_CHILD_PROGRAM(fail_each_call_of_other_solvers) {
  fail_each_later_call_of(
      {solve_sparse_systems, decompose_one_and_many<float>, decompose_one_and_many<double>});
}

SPARSEFUSE_CHILD_PROGRAM(fail_each_call_of_streams_and_graphs) {
  fail_each_later_call_of({copy_in_nested_scopes, transpose_with_cusparse, replay_and_loop,
                           run_in_the_callers_graph, solve_in_a_graph});
}

TEST(GpuEmulatedFailures, EachGivesADeviceErrorThatNamesItAndLeaksNothing) {
  // With no pool, memory that is not freed shows. But then there are no graphs either.
  std::string output;
  for (const ProcessResult& result :
       {fail_each_call_of_a_run.run({{"SPARSEFUSE_SYNC", "1"}}),
        fail_each_call_of_a_factorization.run({{"SPARSEFUSE_SYNC", "1"}}),
        fail_each_call_of_other_solvers.run({{"SPARSEFUSE_SYNC", "1"}}),
        fail_each_call_of_a_compile.run(), fail_each_call_of_a_peer_copy.run(),
        fail_each_call_of_streams_and_graphs.run()}) {
    ASSERT_TRUE(succeeded(result));
    output += result.output;
  }

  // These are made only to clean up, to describe or escape a failure, or in another type or format,
  // or for MPI.
  const std::set<std::string> elsewhere = {"cuGetErrorName",
                                           "cuDeviceGetUuid",
                                           "cuDevicePrimaryCtxRelease",
                                           "cuStreamDestroy",
                                           "cuUserObjectRelease",
                                           "cuModuleUnload",
                                           "cusparseDestroy",
                                           "cublasDestroy",
                                           "cublasDgemm",
                                           "cusparseSpGEMM_estimateMemory",
                                           "cublasDgemmStridedBatched",
                                           "cublasDtrsm",
                                           "cublasDtrsmBatched",
                                           "cublasDgetrfBatched",
                                           "cusolverDnDestroy",
                                           "cusolverDnDpotrfBatched",
                                           "nvrtcGetPTXSize",
                                           "nvrtcGetPTX"};
#define SPARSEFUSE_NAME(function) #function,
  for (const std::string call :
       {SPARSEFUSE_DRIVER_CALLS(SPARSEFUSE_NAME) SPARSEFUSE_NVRTC_CALLS(SPARSEFUSE_NAME)
            SPARSEFUSE_CUSPARSE_CALLS(SPARSEFUSE_NAME) SPARSEFUSE_CUBLAS_CALLS(SPARSEFUSE_NAME)
                SPARSEFUSE_CUSOLVER_CALLS(SPARSEFUSE_NAME)}) {
    const bool was_failed = output.find(fmt::format("failed {}\n", call)) != std::string::npos;
    EXPECT_NE(was_failed, elsewhere.contains(call)) << call;
  }
#undef SPARSEFUSE_NAME
#define SPARSEFUSE_EXPECT_FAILED(function, ...) \
  EXPECT_TRUE(mentions(output, {"failed " #function "\n"}));
  SPARSEFUSE_CUDSS_CALLS(SPARSEFUSE_EXPECT_FAILED)
#undef SPARSEFUSE_EXPECT_FAILED
}

}  // namespace
}  // namespace sparsefuse_test
