// What the backend assumes about captures and graphs. Where a capture fails it falls back to plain
// launches, so the probes that go through the library also ask its report.
#include <fmt/core.h>

#include <array>
#include <atomic>
#include <bit>
#include <chrono>
#include <dsl/dsl.hpp>
#include <functional>
#include <future>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "driver.hpp"
#include "graphs.hpp"
#include "probe.hpp"

namespace bundle {
namespace {

/// Adds nodes to a graph after `last`, and returns the last of them.
using AddNodes = std::function<CUgraphNode(CUgraph graph, CUgraphNode last)>;

/// Loops as the library makes them: a kernel sets the condition before the node and at the end of
/// its body, and the capture pauses between the graphs.
class LoopMaker {
 public:
  /// Runs `body` and counts, for as long as `*count < *limit`.
  CUgraphNode add(CUgraph graph, CUgraphNode last, float* count, const float* limit,
                  const AddNodes& body) const {
    CUgraphNodeParams parameters = {};
    parameters.type = CU_GRAPH_NODE_TYPE_CONDITIONAL;
    CUDA_CONDITIONAL_NODE_PARAMS& loop = parameters.conditional;
    loop.type = CU_GRAPH_COND_TYPE_WHILE;
    loop.size = 1;
    DRIVER(cuStreamGetCtx, stream.get(), &loop.ctx);
    DRIVER(cuGraphConditionalHandleCreate, &loop.handle, graph, loop.ctx, 0, 0);
    const auto test = [&] { go_on_below_(stream.get(), loop.handle, count, limit); };

    last = capture_into(graph, last, stream, [&] {
      DRIVER(cuMemsetD8Async, std::bit_cast<CUdeviceptr>(count), 0, sizeof(float), stream.get());
      test();
    });
    CUgraphNode node = nullptr;
    DRIVER(cuGraphAddNode, &node, graph, &last, nullptr, 1, &parameters);
    capture_into(loop.phGraph_out[0], body(loop.phGraph_out[0], nullptr), stream, [&] {
      add_term_(stream.get(), count, 1.0F);
      test();
    });
    return node;
  }

  AddNodes adding(float* total, float term) const {
    return [=, this](CUgraph graph, CUgraphNode last) {
      return capture_into(graph, last, stream, [&] { add_term_(stream.get(), total, term); });
    };
  }

  Stream stream;

 private:
  DriverKernel go_on_below_{"kernels/loop_probes.cu", "go_on_below"}, add_term_ = add_term();
};

/// Each of two launches runs an inner loop `outer` times, and then adds 1000.
bool nested_loops_count(float outer, float inner) {
  const DeviceArray total(std::vector{0.0F}), counts(std::vector{0.0F, 0.0F}),
      limits(std::vector{outer, inner});
  const LoopMaker loops;
  const Graph graph = new_graph();
  const auto inner_loop = [&](CUgraph body, CUgraphNode last) {
    return loops.add(body, last, counts.data() + 1, limits.data() + 1,
                     loops.adding(total.data(), 1));
  };
  loops.adding(total.data(), 1000)(
      graph.get(), loops.add(graph.get(), nullptr, counts.data(), limits.data(), inner_loop));
  const Executable executable = instantiate(graph);
  for (int run = 0; run < 2; ++run) DRIVER(cuGraphLaunch, executable.get(), loops.stream.get());
  loops.stream.wait();
  return total.read().front() == 2 * (outer * inner + 1000);
}

bool queued_launches_keep_their_parameters() {
  const DriverKernel& set = set_late();
  const DeviceArray total(std::vector{0.0F}), count(std::vector{0.0F}), limit(std::vector{3.0F});
  const LoopMaker loops;
  const Graph graph = new_graph();
  CUgraphNode changing = loops.adding(total.data(), 0)(graph.get(), nullptr);
  loops.add(graph.get(), changing, count.data(), limit.data(), loops.adding(total.data(), 1000));
  const Executable executable = instantiate(graph);

  float* address = total.data();
  float term = 0;
  std::array<void*, 2> arguments{static_cast<void*>(&address), &term};
  const CUDA_KERNEL_NODE_PARAMS node{add_term().function(), 1,       1,       1,      1, 1, 1, 0,
                                     arguments.data(),      nullptr, nullptr, nullptr};
  set(loops.stream.get(), address, 0.0F);
  for (int run = 1; run <= 100; ++run) {
    term = static_cast<float>(run);
    DRIVER(cuGraphExecKernelNodeSetParams, executable.get(), changing, &node);
    DRIVER(cuGraphLaunch, executable.get(), loops.stream.get());
  }
  loops.stream.wait();
  return total.read().front() == 5050 + 100 * 3000;
}

bool a_broken_capture_frees_its_stream() {
  const DriverKernel& add = add_term();
  const DeviceArray total(std::vector{0.0F});
  const Stream stream;
  try {
    const Graph graph = new_graph();
    capture_into(graph.get(), nullptr, stream, [&] {
      add(stream.get(), total.data(), 10.0F);
      stream.wait();
    });
    return false;
  } catch (const std::runtime_error&) {
    add(stream.get(), total.data(), 1.0F);
  }
  stream.wait();
  return total.read().front() == 1;
}

bool a_relaxed_capture_lets_threads_allocate_and_wait() {
  const DriverKernel& add = add_term();
  const DeviceArray total(std::vector{0.0F});
  const Stream stream;
  const auto use_the_library = [] {
    const float sum_of_ones = sum(dsl::Vector<float>::full(1 << 20, 1, dsl::cuda())).value();
    dsl::release_memory();
    return sum_of_ones;
  };
  float found = 0;
  const Graph graph = new_graph();
  capture_into(graph.get(), nullptr, stream, [&] {
    found = std::async(std::launch::async, use_the_library).get();
    add(stream.get(), total.data(), 1.0F);
  });
  DRIVER(cuGraphLaunch, instantiate(graph).get(), stream.get());
  stream.wait();
  return found == 1 << 20 && total.read().front() == 1;
}

bool a_user_object_outlasts_the_last_launch() {
  static std::atomic<bool> released = false;
  const DriverKernel& set = set_late();
  const DeviceArray number(std::vector{0.0F});
  const Stream stream;
  {
    const Graph graph =
        capture_as_a_caller(stream, [&] { set(stream.get(), number.data(), 1.0F); });
    CUuserObject object = nullptr;
    DRIVER(
        cuUserObjectCreate, &object, &released, [](void*) { released = true; }, 1,
        CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    DRIVER(cuGraphRetainUserObject, graph.get(), object, 1, CU_GRAPH_USER_OBJECT_MOVE);
    DRIVER(cuGraphLaunch, instantiate(graph).get(), stream.get());
  }
  constexpr std::chrono::milliseconds pause(10);
  std::this_thread::sleep_for(pause);
  const bool was_released = released;
  const bool was_running = UNCHECKED_DRIVER(cuStreamQuery)(stream.get()) == CUDA_ERROR_NOT_READY;
  stream.wait();
  for (int waited = 0; waited < 200 && !released; ++waited) std::this_thread::sleep_for(pause);
  return released && !(was_released && was_running);
}

/// A plan that changes `X` through a vendor's routine, and counts its runs down in `left`.
struct Recurrence {
  using Step = dsl::Lazy<dsl::Matrix<double>> (*)(const dsl::Sparse<double>& S,
                                                  const dsl::Matrix<double>& X);
  static constexpr dsl::Index side = 8, n = side * side;

  Recurrence(Step step, dsl::Index columns, dsl::Device device)
      : X(dsl::Matrix<double>::random(n, columns, 1, device)),
        left(5, device),
        plan(compile(
            {.lowering = dsl::Lowering::library},
            assign(X,
                   weight *
                       step(graphs::to<dsl::Sparse>(graphs::stencil<double>(side)).to(device), X)),
            assign(left, left - 1))) {}

  bool agrees_with(const Recurrence& on_cpu) const {
    return (norm(X.to(dsl::cpu()) - on_cpu.X) / norm(on_cpu.X)).value() < 1e-10;
  }

  dsl::Matrix<double> X;
  dsl::Scalar<double> left, weight{0.5};
  dsl::Plan plan;
};

struct RecordedRoutine {
  const char* name;  ///< as the report has it
  dsl::Index columns;
  Recurrence::Step step;
};

std::vector<RecordedRoutine> recorded_routines() {
  using Lazy = dsl::Lazy<dsl::Matrix<double>>;
  static constexpr dsl::Index n = Recurrence::n;
  return {{"cusparseSpMV", 1, [](const auto& S, const auto& X) -> Lazy { return S * X; }},
          {"cusparseSpMM", n, [](const auto& S, const auto& X) -> Lazy { return S * X; }},
          {"cusparseSDDMM", n,
           [](const auto& S, const auto& X) -> Lazy { return X + (X * X.t() / n).mask(S) / n; }},
          {"gemm", n, [](const auto& /*S*/, const auto& X) -> Lazy { return X + X * X.t() / n; }},
          {"trsm", n, [](const auto& /*S*/, const auto& X) -> Lazy {
             return solve_triangular(X / n + dsl::Matrix<double>::identity(n, X.device()), X);
           }}};
}

/// Throws with the report, which says why, unless that has the words.
void require_in(const std::string& report, const char* words) {
  if (report.find(words) == std::string::npos || report.find("no CUDA graph") != std::string::npos)
    throw std::runtime_error(fmt::format("expected '{}' and graphs in:\n{}", words, report));
}

bool replays_and_loops(const RecordedRoutine& routine) {
  Recurrence on_gpu(routine.step, routine.columns, dsl::cuda());
  Recurrence on_cpu(routine.step, routine.columns, dsl::cpu());
  for (Recurrence* each : {&on_gpu, &on_cpu}) {
    each->plan.run();
    each->weight.set(0.75);
    each->plan.run();
    if (each->plan.run_while(each->left, 10) != 3) return false;
  }
  const std::string report = on_gpu.plan.explain().text();
  for (const char* words : {routine.name, "one CUDA graph replays"}) require_in(report, words);
  return on_gpu.agrees_with(on_cpu);
}

/// The graph gets a host node and a pinned copy, for the weight.
bool joins_a_callers_capture(const RecordedRoutine& routine) {
  Recurrence on_gpu(routine.step, routine.columns, dsl::cuda());
  Recurrence on_cpu(routine.step, routine.columns, dsl::cpu());
  const Stream stream;
  const dsl::StreamScope scope(dsl::cuda(), stream.get());
  const Executable executable =
      instantiate(capture_as_a_caller(stream, [&] { on_gpu.plan.run(); }));
  for (const double weight : {0.25, 0.75}) {
    for (Recurrence* each : {&on_gpu, &on_cpu}) each->weight.set(weight);
    DRIVER(cuGraphLaunch, executable.get(), stream.get());
    stream.wait();
    on_cpu.plan.run();
  }
  return on_gpu.agrees_with(on_cpu);
}

}  // namespace

std::vector<Probe> graph_probes() {
  std::vector<Probe> probes{
      {"a conditional node can run no times", [] { return nested_loops_count(0, 4); }},
      {"conditional nodes nest, and a module sets them with no link step",
       [] { return nested_loops_count(3, 4); }},
      {"new parameters of a kernel node leave queued launches alone",
       queued_launches_keep_their_parameters},
      {"a user object lasts until its graph's last launch is done",
       a_user_object_outlasts_the_last_launch},
      {"during a relaxed capture, other threads may allocate, wait and free",
       a_relaxed_capture_lets_threads_allocate_and_wait}};
  for (const RecordedRoutine& routine : recorded_routines()) {
    probes.push_back({fmt::format("{} replays in a graph, and in a loop's body", routine.name),
                      [routine] { return replays_and_loops(routine); }});
    probes.push_back({fmt::format("{} and a host node replay in a caller's graph", routine.name),
                      [routine] { return joins_a_callers_capture(routine); }});
  }
  probes.push_back(
      {"a stream works again after its capture broke", a_broken_capture_frees_its_stream});
  return probes;
}

}  // namespace bundle
