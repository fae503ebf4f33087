// Trains a graph isomorphism network with edge features (Xu et al., 2019; Hu et al., 2020) to
// classify small generated molecules. A molecule is active if a double bond joins a carbon to an
// oxygen, which no count of its atoms or its bonds alone can tell.
#include <fmt/core.h>

#include <cmath>
#include <cstdint>
#include <dsl/dsl.hpp>
#include <exception>
#include <iostream>
#include <random>
#include <vector>

namespace {

using dsl::Index;
using dsl::Indices;
using dsl::Lazy;
using Matrix = dsl::Matrix<float>;

enum Atom : std::uint8_t { carbon, oxygen, nitrogen, atom_kinds };
enum Bond : std::uint8_t { single_bond, double_bond, bond_kinds };
constexpr Index hidden = 32, classes = 2;

/// Many molecules as one graph. Each bond is an edge in both directions.
struct Molecules {
  Indices atoms, molecule_of_atom;
  Indices source, target, bonds;
  Indices labels;
};

/// Random trees of 5 to 12 atoms.
Molecules generate(Index count, std::uint32_t seed) {
  std::mt19937 random(seed);
  const auto below = [&](Index limit) { return static_cast<Index>(random() % limit); };
  std::vector<Index> atoms, molecule_of_atom, source, target, bonds, labels(count);
  for (Index molecule = 0; molecule < count; ++molecule) {
    const Index first = std::ssize(atoms), size = 5 + below(8);
    for (Index atom = first; atom < first + size; ++atom) {
      atoms.push_back(below(atom_kinds));
      molecule_of_atom.push_back(molecule);
      if (atom == first) continue;
      const Index other = first + below(atom - first), bond = below(bond_kinds);
      source.insert(source.end(), {atom, other});
      target.insert(target.end(), {other, atom});
      bonds.insert(bonds.end(), 2, bond);
      if (bond == double_bond && atoms[atom] + atoms[other] == carbon + oxygen)
        labels[molecule] = 1;
    }
  }
  return {Indices(atoms),  Indices(molecule_of_atom),
          Indices(source), Indices(target),
          Indices(bonds),  Indices(labels)};
}

class Gin {
 public:
  Lazy<Matrix> logits(const Molecules& graph) const {
    Lazy<Matrix> H = take_rows(of_atoms_, graph.atoms);
    for (const auto& [of_bonds, W1, W2] : layers_) {
      const auto messages = relu(take_rows(H, graph.source) + take_rows(of_bonds, graph.bonds));
      H = relu(layer_norm((H + scatter_rows(messages, graph.target, H.rows())) * W1)) * W2;
    }
    return scatter_rows(H, graph.molecule_of_atom, graph.labels.size(), dsl::Reduce::max) *
           readout_;
  }

  const std::vector<Matrix>& weights() const { return weights_; }

 private:
  struct Layer {
    Matrix of_bonds, W1, W2;
  };

  Matrix new_weight(Index rows, Index cols) {
    const auto normal = Matrix::randn(rows, cols, weights_.size(), dsl::default_device());
    return weights_.emplace_back(normal / std::sqrt(static_cast<double>(rows)));
  }

  Layer new_layer() {
    return {new_weight(bond_kinds, hidden), new_weight(hidden, hidden), new_weight(hidden, hidden)};
  }

  std::vector<Matrix> weights_;
  Matrix of_atoms_ = new_weight(atom_kinds, hidden), readout_ = new_weight(hidden, classes);
  std::vector<Layer> layers_ = {new_layer(), new_layer()};
};

double percent_right(const Gin& model, const Molecules& graph) {
  const std::vector<Index> guesses = row_argmax(model.logits(graph));
  double right = 0;
  for (Index at = 0; at < graph.labels.size(); ++at)
    right += guesses[at] == graph.labels[at] ? 1 : 0;
  return 100 * right / static_cast<double>(guesses.size());
}

}  // namespace

int main() try {
  const Molecules train = generate(600, 1), test = generate(400, 2);
  const Gin model;
  const auto loss = cross_entropy(model.logits(train), train.labels);
  const dsl::Plan step = dsl::compile(dsl::Adam({.rate = 0.01}, model.weights()).step(loss));
  for (int epoch = 0; epoch < 150; ++epoch) step.run();

  const double right = percent_right(model, test);
  fmt::print("{} atoms and {} edges; {:.1f}% of new molecules are classified right\n",
             train.atoms.size(), train.bonds.size(), right);
  if (right >= 97) return 0;
  std::cerr << "error: the model has not learnt the rule\n";
  return 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
