// The cost model. Its unit is the time to stream one element through memory.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "graph/graph.hpp"
#include "graph/sizes/matrix_size.hpp"

namespace dsl::detail {

struct Work {
  double cost = 0;
  double flops = 0;

  Work& operator+=(const Work& more) { return *this = {cost + more.cost, flops + more.flops}; }
  Work operator+(Work more) const { return more += *this; }
  Work operator/(double shares) const { return {cost / shares, flops / shares}; }
};

/// A rule adds at most this factor of arithmetic. Estimates of entries are off by up to a half, and
/// plans promise at most 4.
inline constexpr double most_growth_in_flops = 2.5;

/// A sparse product has far more terms than its operands' entries suggest, if full columns of one
/// meet full rows of the other. Estimates ignore that, or allow for what the longest ones could do.
enum class Skew : std::uint8_t { ignored, feared, feared_if_large };

MatrixSize matrix_size(const Graph& graph, NodeId id);
MatrixSize product_of(const MatrixSize& a, const MatrixSize& b, Skew skew = Skew::ignored);

/// The work of `a * b`: whole, or at `mask_entries` positions only.
Work product_work(const MatrixSize& a, const MatrixSize& b, std::optional<double> mask_entries = {},
                  Skew skew = Skew::ignored);

/// Whether a masked product of sparse factors is better computed as one dot product for each entry
/// of the mask, than row by row.
bool dots_pay(const MatrixSize& a, const MatrixSize& b, double mask_entries);

/// A product that is computed whole, not at a mask.
bool is_whole_product(const Graph& graph, const Node& node);

/// A product that only takes a few rows or columns of a sparse matrix. It costs just those, so no
/// other order is better.
bool takes_few_lines(const Graph& graph, const Node& node);

/// A whole product that is larger than its operands together, such as `U * V.t()`.
bool is_expansive_product(const Graph& graph, NodeId id);

/// The arithmetic of one node, given the entries of each pattern.
double flops_of(const Graph& graph, const Node& node, std::span<const double> pattern_entries);

/// The work of one node, by the planner's own estimates.
Work work_of(const Graph& graph, NodeId id, Skew skew = Skew::feared_if_large);

/// How many values a tensor of this shape and pattern stores.
double stored_values(const Extents& shape, PatternId pattern,
                     std::span<const double> pattern_entries);

/// The planner's own estimate of each pattern's entries.
std::vector<double> nominal_entries(const PatternTable& patterns);

}  // namespace dsl::detail
