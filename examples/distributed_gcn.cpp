// Trains the network of distributed_gcn.hpp on a graph whose nodes are divided among ranks. Each
// rank makes and holds only its own rows, and a copy of the weights. As a check, the first rank
// then trains on all of it alone, with the same code.
//
//   mpirun -n 3 distributed_gcn
#include "distributed_gcn.hpp"

#include <fmt/core.h>

#include <cmath>
#include <dsl/mpi.hpp>
#include <iostream>
#include <vector>

#include "ranks.hpp"

namespace {

constexpr communities::Sizes sizes{
    .papers = 4000, .community = 150, .features = 32, .topics = 4, .far = 0.05};
constexpr dsl::Index hidden = 16;
constexpr int epochs = 40;

/// Returns the loss of each epoch.
std::vector<float> train(const communities::Graph& graph, bool shows_plan) {
  const dsl::Scalar<float> loss(0);
  const dsl::Plan step = training_step(graph, hidden, loss);
  if (shows_plan) fmt::print("{}\n", step.explain());
  std::vector<float> losses;
  for (int epoch = 0; epoch < epochs; ++epoch) {
    step.run();
    losses.push_back(loss.value());
  }
  return losses;
}

/// Sums are taken in another order, so the last digits may differ.
bool print_and_compare(const std::vector<float>& shared, const std::vector<float>& alone) {
  fmt::print("epoch{:>6} ranks{:>12}\n", ranks::count(), "alone");
  bool same = true;
  for (int epoch = 0; epoch < epochs; ++epoch) {
    same &= std::abs(shared[epoch] - alone[epoch]) <= 1e-4 * alone[epoch];
    if (epoch == 0 || epoch % 10 == 9)
      fmt::print("{:5}{:12.6f}{:12.6f}\n", epoch + 1, shared[epoch], alone[epoch]);
  }
  return same;
}

}  // namespace

int main() {
  return ranks::run([] {
    const dsl::Partition rows(MPI_COMM_WORLD, sizes.papers);
    const communities::Graph graph = distribute(generate(sizes, rows.begin(), rows.end()), rows);
    const std::vector<float> shared = train(graph, ranks::is_first());
    if (!ranks::is_first()) return 0;

    const std::vector<float> alone = train(generate(sizes, 0, sizes.papers), false);
    if (print_and_compare(shared, alone) && shared.back() < shared.front() / 3) return 0;
    std::cerr << "error: the losses should fall to a third, and be those of one process\n";
    return 1;
  });
}
