// SparseFuse's worker for the distributed workloads. With "alone" before the operation, it is one
// ordinary process, which never starts MPI.
#include <fmt/format.h>

#include <algorithm>
#include <dsl/mpi.hpp>
#include <memory>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "distributed_gcn.hpp"
#include "mpi/on_ranks.hpp"
#include "mpi/poisson.hpp"
#include "workers/peak_memory.hpp"
#include "workers/plan_forms.hpp"

namespace {

using bench::Form;
using bench::Forms;
using bench::Parameters;
using dsl::Index;
using Sparse = dsl::Sparse<double>;
using Vector = dsl::Vector<double>;

/// The generators' own arrays are gone by now. Counted, they would hide what the library needs.
void start_counting_memory() {
  dsl::release_memory();
  if (!bench::restart_peak_memory()) throw std::runtime_error("cannot measure the peak memory");
}

struct System {
  System(int side, Index begin, Index end) {
    const bench::PoissonRows rows(side, static_cast<int>(begin), static_cast<int>(end));
    A = Sparse::from_csr(rows.A.n, Index{side} * side, rows.A.offsets, rows.A.cols, rows.A.values);
    b = Vector::view(rows.b.data(), rows.A.n).clone();
  }

  Sparse A;
  Vector b;
};

/// The tolerance is out of reach, so each run takes all its iterations.
Form iterating(const Sparse& A, const Vector& b, const Vector& x, Index iterations) {
  const dsl::Cg cg{1e-14, iterations, dsl::Preconditioner::jacobi};
  const dsl::Convergence convergence;
  const dsl::Plan plan = dsl::compile(assign(x, solve(A, b, cg, convergence)));
  return {fmt::format("a plan: {} iterations", iterations), [plan] { plan.run(); },
          [x] { return bench::elements_of(x); }};
}

Forms cg_alone(const Parameters& parameters) {
  const int side = parameters.number("size");
  const System whole(side, 0, Index{side} * side);
  start_counting_memory();
  return {
      iterating(whole.A, whole.b, Vector::zeros(whole.b.size()), parameters.number("iterations"))};
}

Forms cg_on_ranks(const Parameters& parameters) {
  const int side = parameters.number("size");
  const dsl::Partition rows(MPI_COMM_WORLD, Index{side} * side);
  System system(side, rows.begin(), rows.end());
  start_counting_memory();
  system.A = distribute(system.A, rows);
  system.b = distribute(system.b, rows);
  const auto x = Vector::zeros(rows.size());
  Form form = iterating(system.A, system.b, distribute(x, rows), parameters.number("iterations"));
  form.result = [x] { return bench::gathered(x.data(), static_cast<int>(x.size())); };
  return {bench::in_step(form)};
}

communities::Sizes sizes_of(const Parameters& parameters) {
  return {.papers = parameters.number("nodes"),
          .community = 1000,
          .features = parameters.number("k"),
          .topics = 16,
          .far = parameters.number("percent_far") / 100.0};
}

/// The most rows that a rank needs from the others, over those that it has.
double largest_halo(const communities::Sizes& sizes, const dsl::Partition& rows) {
  std::vector<Index> cols = generate(sizes, rows.begin(), rows.end()).cites.to_coo().cols;
  std::erase_if(cols, [&](Index col) { return col >= rows.begin() && col < rows.end(); });
  std::ranges::sort(cols);
  const auto needed = std::ranges::unique(cols).begin() - cols.begin();
  double halo = static_cast<double>(needed) / static_cast<double>(rows.size());
  MPI_Allreduce(MPI_IN_PLACE, &halo, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return halo;
}

/// Its result is the loss of every step so far.
Form training(const communities::Graph& graph, const std::string& description) {
  const dsl::Scalar<float> loss(0);
  const dsl::Plan step = training_step(graph, graph.features.cols(), loss);
  const auto losses = std::make_shared<std::vector<double>>();
  return {fmt::format("{}; peak_bytes {}", description, step.explain().peak_bytes()),
          [=] {
            step.run();
            losses->push_back(loss.value());
          },
          [losses] { return *losses; }};
}

Forms gcn_alone(const Parameters& parameters) {
  const communities::Sizes sizes = sizes_of(parameters);
  const communities::Graph whole = generate(sizes, 0, sizes.papers);
  start_counting_memory();
  return {training(whole, fmt::format("{} entries", whole.cites.nnz()))};
}

Forms gcn_on_ranks(const Parameters& parameters) {
  const communities::Sizes sizes = sizes_of(parameters);
  const dsl::Partition rows(MPI_COMM_WORLD, sizes.papers);
  const std::string halo = fmt::format("a halo of {:.1f}%", 100 * largest_halo(sizes, rows));
  communities::Graph graph = generate(sizes, rows.begin(), rows.end());
  start_counting_memory();
  graph = distribute(graph, rows);
  return {bench::in_step(training(graph, halo))};
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 1 && argv[1] == std::string_view("alone"))
    return bench::serve(argc - 1, argv + 1, {{"jacobi_cg", cg_alone}, {"gcn_step", gcn_alone}});
  return ranks::run([&] {
    return bench::serve_on_ranks(argc, argv,
                                 {{"jacobi_cg", cg_on_ranks}, {"gcn_step", gcn_on_ranks}});
  });
}
