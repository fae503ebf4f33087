#include "property/algebra.hpp"

namespace sparsefuse_test::property {

Node operator+(const Node& a, const Node& b) {
  return write<kind::any, kind::any>([](const auto& x, const auto& y) { return x + y; }, a, b);
}

Node operator-(const Node& a, const Node& b) {
  return write<kind::any, kind::any>([](const auto& x, const auto& y) { return x - y; }, a, b);
}

Node operator*(const Node& a, const Node& b) {
  return write<kind::any, kind::any>([](const auto& x, const auto& y) { return x * y; }, a, b);
}

Node operator/(const Node& a, const Node& b) {
  return write<kind::any, kind::any>([](const auto& x, const auto& y) { return x / y; }, a, b);
}

Node hadamard(const Node& a, const Node& b) {
  return write<kind::any, kind::any>([](const auto& x, const auto& y) { return hadamard(x, y); }, a,
                                     b);
}

Node maximum(const Node& a, const Node& b) {
  return write<plain_kinds, plain_kinds>([](const auto& x, const auto& y) { return maximum(x, y); },
                                         a, b);
}

Node minimum(const Node& a, const Node& b) {
  return write<plain_kinds, plain_kinds>([](const auto& x, const auto& y) { return minimum(x, y); },
                                         a, b);
}

Node operator<(const Node& a, const Node& b) {
  return write<plain_kinds, plain_kinds>([](const auto& x, const auto& y) { return x < y; }, a, b);
}

Node operator<(const Node& a, double number) {
  return write<plain_kinds>([=](const auto& x) { return x < number; }, a);
}

Node pow(const Node& a, double number) {
  return write<plain_kinds>([=](const auto& x) { return pow(x, number); }, a);
}

Node where(const Node& condition, const Node& a, const Node& otherwise) {
  constexpr Kinds either = kind::matrix | kind::sparse;
  return write<either, either, plain_kinds>(
      [](const auto& c, const auto& x, const auto& y) { return where(c, x, y); }, condition, a,
      otherwise);
}

Node operator*(double number, const Node& a) {
  return write<kind::any>([=](const auto& x) { return number * x; }, a);
}

Node operator/(const Node& a, double number) {
  return write<kind::any>([=](const auto& x) { return x / number; }, a);
}

Node operator-(double number, const Node& a) {
  return write<kind::any>([=](const auto& x) { return number - x; }, a);
}

Node operator+(const Node& a, double number) {
  return write<kind::any>([=](const auto& x) { return x + number; }, a);
}

Node abs(const Node& a) {
  return write<kind::any>([](const auto& x) { return abs(x); }, a);
}

Node square(const Node& a) {
  return write<kind::any>([](const auto& x) { return square(x); }, a);
}

Node sqrt(const Node& a) {
  return write<kind::any>([](const auto& x) { return sqrt(x); }, a);
}

Node rsqrt(const Node& a) {
  return write<kind::any>([](const auto& x) { return rsqrt(x); }, a);
}

Node log(const Node& a) {
  return write<kind::any>([](const auto& x) { return log(x); }, a);
}

Node exp(const Node& a) {
  return write<kind::any>([](const auto& x) { return exp(x); }, a);
}

Node tanh(const Node& a) {
  return write<kind::any>([](const auto& x) { return tanh(x); }, a);
}

Node relu(const Node& a) {
  return write<kind::any>([](const auto& x) { return relu(x); }, a);
}

Node as_written(const Node& a) {
  return write<kind::any>([](const auto& x) { return as_written(x); }, a);
}

Node transposed(const Node& a) {
  return write<kind::arrays>([](const auto& x) { return x.t(); }, a);
}

Node masked(const Node& a, const Node& pattern) {
  return write<kind::arrays, kind::sparse>([](const auto& x, const auto& S) { return x.mask(S); },
                                           a, pattern);
}

Node block(const Node& a, Index top, Index left, Index m, Index n) {
  return write<kind::matrices>([=](const auto& x) { return x.block(top, left, m, n); }, a);
}

Node tril(const Node& a, Index diagonal) {
  return write<kind::arrays>([=](const auto& x) { return tril(x, diagonal); }, a);
}

Node diag(const Node& a) {
  return write < kind::vector | kind::batch > ([](const auto& x) { return diag(x); }, a);
}

Node sum(const Node& a) {
  return write<kind::arrays>([](const auto& x) { return sum(x); }, a);
}

Node mean(const Node& a) {
  return write<kind::arrays>([](const auto& x) { return mean(x); }, a);
}

Node max(const Node& a) {
  return write<kind::arrays>([](const auto& x) { return max(x); }, a);
}

Node norm(const Node& a) {
  return write<kind::arrays>([](const auto& x) { return norm(x); }, a);
}

Node row_sum(const Node& a) {
  return write<kind::arrays>([](const auto& x) { return row_sum(x); }, a);
}

Node row_norm(const Node& a) {
  return write<kind::arrays>([](const auto& x) { return row_norm(x); }, a);
}

Node col_sum(const Node& a) {
  return write<kind::arrays>([](const auto& x) { return col_sum(x); }, a);
}

}  // namespace sparsefuse_test::property
