// What ordinary work may ask of the host, with its inputs on the device. Each is measured the
// second time, on new operands, so that kernels are loaded and the pool has blocks.
#include "cuda/on_a_gpu.hpp"
#include "cuda/traffic.hpp"
#include "fixtures/systems.hpp"
#include "gcn.hpp"
#include "graphsage.hpp"
#include "support/sanitizers.hpp"

namespace sparsefuse_test {
namespace {

void expect_under_a_kibibyte(const emulator::Traffic& traffic, long most_waits) {
  EXPECT_LT(traffic.bytes_to_device + traffic.bytes_to_host, 1024);
  // A sanitized build has no pool, and each free waits.
  if (!dsl::detail::allocations_are_exact) {
    EXPECT_LE(traffic.waits, most_waits);
  }
}

/// CSR arrays in the GPU's memory, of which the library knows nothing.
class ArraysOnTheGpu {
 public:
  explicit ArraysOnTheGpu(const dsl::Sparse<float>& on_host)
      : rows_(on_host.rows()),
        cols_(on_host.cols()),
        offsets_(uploaded(on_host.row_offsets())),
        columns_(uploaded(on_host.col_indices())),
        values_(dsl::Vector<float>::view(on_host.data(), on_host.nnz()).to(the_gpu)) {}

  dsl::Sparse<float> view() const {
    return dsl::Sparse<float>::view_csr(rows_, cols_, indices_in(offsets_), indices_in(columns_),
                                        values_.data(), the_gpu);
  }

 private:
  static dsl::Vector<float> uploaded(const dsl::Indices& indices) {
    const std::vector<dsl::Index> wide = indices.to_vector();
    const std::vector<std::int32_t> narrow(wide.begin(), wide.end());
    return dsl::Vector<float>::view(reinterpret_cast<const float*>(narrow.data()), indices.size())
        .to(the_gpu);
  }
  static const std::int32_t* indices_in(const dsl::Vector<float>& memory) {
    return reinterpret_cast<const std::int32_t*>(memory.data());
  }

  dsl::Index rows_, cols_;
  dsl::Vector<float> offsets_, columns_, values_;
};

/// Its row offsets alone are over the budget, and node 0 is a hub.
dsl::Sparse<float> graph_with_a_hub(std::int32_t stride) {
  constexpr std::int32_t nodes = 600;
  std::vector<std::int32_t> from, to;
  for (std::int32_t node = 1; node < nodes; ++node) {
    from.insert(from.end(), {0, node, node});
    to.insert(to.end(), {node, node, node * stride % nodes});
  }
  return dsl::Sparse<float>::from_coo(nodes, nodes, from, to, std::vector<float>(to.size(), 0.25F));
}

citations::Graph labelled(const dsl::Sparse<float>& links) {
  citations::Graph graph{
      links, ring_graph(links.rows(), 2).block(0, 0, links.rows(), 8), {}, {}, {}, {}};
  for (dsl::Index node = 0; node < links.rows(); ++node) {
    graph.labels.push_back(node % 3);
    if (node % 2 == 0) graph.train.push_back(node);
  }
  return graph;
}

TEST(GpuEmulatedBudgets, ACompiledTrainingStepIsOneLaunch) {
  const citations::Graph graph = labelled(ring_graph(40, 3));
  const dsl::Scalar<float> loss(0, the_gpu), expected(0);
  const dsl::Plan step = classification::Gcn(graph.to(the_gpu), 1).epoch(loss),
                  on_the_cpu = classification::Gcn(graph, 1).epoch(expected);
  for (int epoch = 0; epoch < 3; ++epoch) {
    EXPECT_EQ(traffic_during([&] { step.run(); }), emulator::Traffic{.launches = 1});
    on_the_cpu.run();
    EXPECT_NEAR(loss.value(), expected.value(), 1e-5);
  }
}

TEST(GpuEmulatedBudgets, AGraphSageStepOnANewPattern) {
  const citations::Graph graph = labelled(graph_with_a_hub(2));
  struct Trainer {
    explicit Trainer(const citations::Graph& graph)
        : model(graph, 1),
          features(dsl::Matrix<float>::random(graph.links.rows(), 8, 1, graph.links.device())),
          labels(graph.labels, graph.links.device()) {}

    void step(const dsl::Sparse<float>& S) const {
      const dsl::Sparse<float> means = S / maximum(row_sum(S), 1);
      const dsl::Lazy hidden = relu(model.first(means, features));
      const dsl::Lazy objective = cross_entropy(model.second(means, hidden), labels);
      std::vector<dsl::Assignment> assignments = model.optimizer.step(objective);
      assignments.push_back(assign(model.loss, objective));
      dsl::run(assignments);
    }

    classification::GraphSage model;
    dsl::Matrix<float> features;
    dsl::Indices labels;
  };
  const Trainer on_gpu(graph.to(the_gpu)), on_cpu(graph);
  for (const std::int32_t stride : {7, 11, 13}) {
    const dsl::Sparse<float> S = graph_with_a_hub(stride);
    const ArraysOnTheGpu arrays(S);
    const emulator::Traffic traffic = traffic_during([&] { on_gpu.step(arrays.view()); });
    if (stride != 7) expect_under_a_kibibyte(traffic, 3);
    on_cpu.step(S);
    EXPECT_NEAR(on_gpu.model.loss.value(), on_cpu.model.loss.value(), 1e-4);
  }
}

TEST(GpuEmulatedBudgets, TheExamplesGraphSageStepOnEachMiniBatch) {
  citations::Graph graph = labelled(graph_with_a_hub(2));
  graph.features = ring_graph(600, 2).block(0, 0, 600, 300);  // wider than the hidden layer
  const citations::Graph on_device = graph.to(the_gpu);
  const classification::GraphSage on_gpu(on_device, 1), on_cpu(graph, 1);
  std::vector<sampling::MiniBatch> batches = sampling::NeighbourSampler(on_device, 1).epoch(),
                                   the_same = sampling::NeighbourSampler(graph, 1).epoch();
  for (const int index : {0, 1}) {
    sampling::MiniBatch& batch = batches[index];
    batch.labels = batch.labels.to(the_gpu);
    const emulator::Traffic traffic = traffic_during([&] { dsl::run(on_gpu.step(batch)); });
    if (index > 0) expect_under_a_kibibyte(traffic, 3);
    dsl::run(on_cpu.step(the_same[index]));
    EXPECT_NEAR(on_gpu.loss.value(), on_cpu.loss.value(), 1e-4);
  }
}

TEST(GpuEmulatedBudgets, AFreshSparseProduct) {
  for (const std::int32_t stride : {7, 11}) {
    const dsl::Sparse<float> A = graph_with_a_hub(stride), B = ring_graph(600, 2);
    const ArraysOnTheGpu a(A), b(B);
    const dsl::Sparse<float> left = a.view(), right = b.view();
    dsl::Sparse<float> C = left;
    const emulator::Traffic traffic = traffic_during([&] { C = eval(left * right); });
    if (stride != 7) expect_under_a_kibibyte(traffic, 3);
    const auto found = C.to_coo(), expected = eval(A * B).to_coo();
    EXPECT_EQ(found.rows, expected.rows);
    EXPECT_EQ(found.cols, expected.cols);
    EXPECT_EQ(found.values, expected.values);  // sums of quarters are exact
  }
}

TEST(GpuEmulatedBudgets, ASolveByConjugateGradients) {
  for (const auto preconditioner : {dsl::Preconditioner::none, dsl::Preconditioner::jacobi}) {
    for (const bool is_warm : {false, true}) {
      const dsl::Sparse<float> A = diffusion<float>(17);
      const ArraysOnTheGpu arrays(A);
      const dsl::Sparse<float> on_gpu = arrays.view();
      const auto b = dsl::Vector<float>::random(A.rows(), 1, the_gpu);
      const dsl::Convergence convergence;
      dsl::Vector<float> x = b;
      const emulator::Traffic traffic = traffic_during([&] {
        x = eval(solve(on_gpu, b, dsl::Cg{.tolerance = 1e-4, .preconditioner = preconditioner},
                       convergence));
      });
      if (is_warm) expect_under_a_kibibyte(traffic, 2);
      EXPECT_GT(convergence.iterations(), 20);
      EXPECT_LE(relative_residual(A, x, b), 1e-4);
    }
  }
}

TEST(GpuEmulatedBudgets, ASolveOfSeveralColumnsWithAFormulaOfACpuScalar) {
  const dsl::Sparse<double> A = diffusion(8), on_gpu = A.to(the_gpu);
  const auto U = dsl::Matrix<double>::random(A.rows(), 2, 1), V = U.to(the_gpu);
  const auto X = dsl::Matrix<double>::random(A.rows(), 3, 2);
  for (const double weight : {0.5, 2.0}) {
    const dsl::Scalar<double> t(weight);
    const dsl::Matrix<double> B = eval(A * X + t * (U * (U.t() * X))).to(the_gpu);
    dsl::Matrix<double> found = B;
    const emulator::Traffic traffic = traffic_during([&] {
      found =
          eval(library_lowering, solve(on_gpu + t * (V * V.t()), B, dsl::Cg{.tolerance = 1e-12}));
    });
    if (weight > 1) expect_under_a_kibibyte(traffic, 2);
    EXPECT_LE(eval(norm(found.to(dsl::cpu()) - X)).value(), 1e-7);
  }
}

}  // namespace
}  // namespace sparsefuse_test
