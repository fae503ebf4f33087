// A random program while it is being written: its dice, its inputs and the values made so far.
#pragma once

#include <any>
#include <cstdint>
#include <deque>
#include <dsl/dsl.hpp>
#include <optional>
#include <string>
#include <vector>

#include "fixtures/random.hpp"
#include "property/memory.hpp"
#include "property/node.hpp"

namespace sparsefuse_test::property {

/// Rows longer than these are cut into pieces by the library.
inline constexpr Index longest_whole_sparse_row = 2048;
inline constexpr Index longest_whole_dense_row = 8192;

/// What an input holds: `offset` plus `scale` times a number from -1 to 1.
struct Numbers {
  double offset = 0;
  double scale = 1;
  bool coarse = false;  ///< in steps of a half, so that they tie and cancel exactly, and some are 0
};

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
  Node input(Kinds kinds, const oracle::Shape& shape, const Numbers& numbers);
  Node dense_input(Kinds which, const oracle::Shape& shape, Order order);
  /// A new matrix that holds NaN or an infinity wherever `reads` is 0.
  Node input_read_at(const oracle::Reference& reads);
  /// A new sparse input with the entries that `pattern` stores.
  Node sparse_input(const oracle::Reference& pattern, const Numbers& numbers = {});
  /// A matrix that is no input: it gets no gradient, and is never a target.
  Node constant(const oracle::Reference& values) const;

  /// An earlier value that fits, which makes the program a DAG, or else a new input.
  Node operand(Kinds kinds, const oracle::Shape& shape);
  /// As `operand`, with a batch size that goes with that of `a`.
  Node partner(const Node& a, Kinds kinds, Index rows, Index cols);
  /// Offers a value to later calls of `operand`.
  const Node& remember(const Node& node);

  Order writable_order();
  bool is_nudged() const { return nudge_ != 0; }
  /// An offset that takes up between a third and nearly all of the type's digits.
  double large_offset();
  /// A number in the type's range whose square is not. A nudged program gets a milder one.
  double huge_scale();

  Dice dice;
  dsl::Device device;
  bool is_double;
  std::deque<Node> inputs;
  std::deque<DenseInput> dense_inputs;
  std::deque<SparseInput> sparse_inputs;
  /// Set by a scenario that is the whole program, and whose value goes to this dense input.
  std::optional<std::size_t> updated_input;

 private:
  Numbers draw_numbers();
  double element(const Numbers& numbers);
  oracle::Reference random_pattern(Index rows, Index cols);
  Node add_dense(Kinds which, const oracle::Reference& values, Order order, Features features);
  Node add_dense(Kinds which, const oracle::Shape& shape, Order order, const Numbers& numbers);
  template <class Narrow>
  Node narrow_constant(Kinds which, const oracle::Shape& shape);
  Node values_on(const Node& pattern, Kinds which, Index batch);
  template <class Tensor>
  Node add_sparse(const Tensor& tensor, Features features);

  double nudge_;
  Dice direction_;
  bool stores_16_bits_;
  double common_offset_ = 0;
  std::vector<double> unused_scales_;
  std::deque<Node> values_;
  std::deque<std::vector<std::int64_t>> wide_indices_;  // owned here, viewed by sparse inputs
  std::deque<std::any> viewed_values_;
};

/// Whether a value may be an operand. A scalar may be hoisted past absent entries, where the
/// contract leaves 0 / 0 and 0 * inf open, so it must be finite and not 0.
bool is_usable(const Node& node);

}  // namespace sparsefuse_test::property
