// The operations that scenarios are written in, on values whose kinds are chosen at run time. Each
// is compiled once, here, so a formula may be as long or as random as it likes.
#pragma once

#include "property/node.hpp"

namespace sparsefuse_test::property {

Node operator+(const Node& a, const Node& b);
Node operator-(const Node& a, const Node& b);
Node operator*(const Node& a, const Node& b);
Node operator/(const Node& a, const Node& b);
Node hadamard(const Node& a, const Node& b);

// These take scalars, matrices and sparse matrices. They give dense results, which all fuse alike.
inline constexpr Kinds plain_kinds = kind::scalar | kind::matrix | kind::sparse;
Node maximum(const Node& a, const Node& b);
Node minimum(const Node& a, const Node& b);
Node operator<(const Node& a, const Node& b);
Node operator<(const Node& a, double number);
Node pow(const Node& a, double number);
/// Only `otherwise` may be a scalar.
Node where(const Node& condition, const Node& a, const Node& otherwise);

Node operator*(double number, const Node& a);
Node operator/(const Node& a, double number);
Node operator-(double number, const Node& a);
Node operator+(const Node& a, double number);

Node abs(const Node& a);
Node square(const Node& a);
Node sqrt(const Node& a);
Node rsqrt(const Node& a);
Node log(const Node& a);
Node exp(const Node& a);
Node tanh(const Node& a);
Node relu(const Node& a);
Node as_written(const Node& a);

Node transposed(const Node& a);
Node masked(const Node& a, const Node& pattern);
Node block(const Node& a, Index top, Index left, Index m, Index n);
Node tril(const Node& a, Index diagonal);
Node diag(const Node& a);

Node sum(const Node& a);
Node mean(const Node& a);
Node max(const Node& a);
Node norm(const Node& a);
Node row_sum(const Node& a);
Node row_norm(const Node& a);
Node col_sum(const Node& a);

}  // namespace sparsefuse_test::property
