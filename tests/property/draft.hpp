// A random program while it is being written: its dice, its inputs and the values made so far.
#pragma once

#include <any>
#include <cstdint>
#include <deque>
#include <dsl/dsl.hpp>
#include <string>
#include <vector>

#include "property/memory.hpp"
#include "property/node.hpp"
#include "support/random.hpp"

namespace sparsefuse_test::property {

/// Rows longer than these are cut into pieces by the library.
inline constexpr Index longest_whole_sparse_row = 2048;
inline constexpr Index longest_whole_dense_row = 8192;

struct DenseInput {
  std::string label;  ///< a feature of every node that reads it
  Buffer buffer;
  Placement placement;
  bool is_written = false;
};

struct SparseInput {
  std::any tensor;
  Node node;
  bool is_written = false;
};

class Draft {
 public:
  /// A `nudge` makes it a program in double, and moves its inputs that far in a direction that the
  /// seed fixes.
  Draft(std::uint64_t seed, dsl::Device on_device, double nudge = 0);

  /// An extent that keeps `cells` times it small enough for the oracle.
  Index extent_beside(Index cells);

  /// A new input of one of these kinds and of any shape.
  Node any_input(Kinds kinds);
  /// A new input of one of these kinds that can have this shape.
  Node input(Kinds kinds, const oracle::Shape& shape);
  Node dense_input(Kinds which, const oracle::Shape& shape, Order order);
  Node sparse_input(const oracle::Reference& values);

  /// An earlier value that fits, which makes the program a DAG, or else a new input.
  Node operand(Kinds kinds, const oracle::Shape& shape);
  /// As `operand`, with a batch size that goes with that of `a`.
  Node partner(const Node& a, Kinds kinds, Index rows, Index cols);
  /// Offers a value to later calls of `operand`.
  const Node& remember(const Node& node);

  Order writable_order();

  Dice dice;
  dsl::Device device;
  bool is_double;
  std::deque<Node> inputs;
  std::deque<DenseInput> dense_inputs;
  std::deque<SparseInput> sparse_inputs;

 private:
  double element(bool coarse);
  oracle::Reference random_pattern(Index rows, Index cols);
  Node values_on(const Node& pattern, Kinds which, Index batch);
  template <class Tensor>
  Node add_sparse(const Tensor& tensor, Features features);

  double nudge_;
  Dice direction_;
  std::deque<Node> values_;
  std::deque<std::vector<std::int64_t>> wide_indices_;  // owned here, viewed by sparse inputs
  std::deque<std::any> viewed_values_;
};

/// Whether a value may be an operand. A scalar may be hoisted past absent entries, where the
/// contract leaves 0 / 0 and 0 * inf open, so it must be finite and not 0.
bool is_usable(const Node& node);

}  // namespace sparsefuse_test::property
