// A random program: a few outputs of one expression DAG, evaluated or assigned.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <deque>
#include <dsl/dsl.hpp>
#include <functional>
#include <vector>

#include "property/draft.hpp"
#include "property/operations.hpp"

namespace sparsefuse_test::property {

const std::vector<Operation>& all_operations();

double flops_in(const dsl::Report& report);
/// A rewritten plan may have at most this many times the arithmetic of the one as written.
inline constexpr double most_growth_in_flops = 4;

class Program {
 public:
  /// The same seed gives the same program on every device.
  Program(std::uint64_t seed, dsl::Device device, double nudge = 0);

  const std::deque<Node>& inputs() const { return draft_.inputs; }

  const std::vector<Node>& outputs() const { return outputs_; }
  Features features() const;
  dsl::Report explain(const dsl::Options& options) const;

  /// The arithmetic of a compiled plan, which counts the entries that `explain` only estimates.
  double arithmetic(const dsl::Options& options) const;

  /// Runs it and gives its outputs. That may overwrite inputs, so call it once.
  std::vector<oracle::Reference> run(const dsl::Options& options) const;
  /// Whether every element of its memory that is no target still holds what it did.
  testing::AssertionResult wrote_only_its_targets() const;

 private:
  void draw_expressions(std::uint64_t seed);
  void draw_dense_target(const Node& value);
  void draw_sparse_target(const Node& value);
  template <class Tensor>
  void add_assignment(const Tensor& target, const Node& value);

  /// Calls `f` on the outputs as one `std::vector` of `Lazy`, if they are evaluated.
  template <class Result, class F>
  Result with_outputs(const F& f) const;

  Draft draft_;
  std::vector<Node> outputs_;
  Features target_features_;
  std::deque<Buffer> target_buffers_;
  std::vector<dsl::Assignment> assignments_;  // none if the outputs are evaluated
  std::vector<std::function<oracle::Reference()>> target_contents_;
};

}  // namespace sparsefuse_test::property
