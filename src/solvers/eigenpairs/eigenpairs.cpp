// `eigsh`. It works in `double` on the matrix times a signed power of two, so that the wanted
// eigenvalues are the smallest and the norm is near 1.
#include "dsl/solvers/eigenpairs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <dsl/dsl.hpp>
#include <functional>
#include <optional>

#include "api/gradients/history_recorder.hpp"
#include "api/tensors/tensors.hpp"
#include "runtime/solvers/sparse_factor.hpp"
#include "solvers/eigenpairs/block_lanczos.hpp"
#include "solvers/linear_operator.hpp"
#include "solvers/plain_product.hpp"
#include "solvers/tensors.hpp"

namespace dsl::detail {
namespace {

using Block = BlockLanczos::Block;

struct Eigenpairs {
  Matrix<double> values;  ///< a column on the host, ascending
  Block vectors;
  double residual = 0;  ///< the longest of those that are wanted
};

class EigenSearch {
 public:
  EigenSearch(const TermPtr& matrix, Index count, SpectrumEnd end)
      : order_(matrix->type.shape.rows),
        count_(count),
        width_(std::min(order_, std::max<Index>(count, 2))),
        is_double_(matrix->type.dtype == DType::f64) {
    const LinearOperator cut(matrix);
    std::vector<Untyped> parts;
    for (const TermPtr& part : cut.parts()) {
      const Device device = parts.emplace_back(stored({part})).term->array.device;
      if (device.is_cuda()) device_ = device;
    }
    matrix_ = cut.with_parts(parts);
    if (is_sparse(matrix->type.kind) && !cut.is_one_part()) form_if_sparse_enough(parts);
    if (has_entries()) matrix_ = stored(matrix_.as(DType::f64), without_compiling);

    start_ = Block::random(order_, width_, 1, device_);
    measure(end);
  }

  double scale() const { return scale_; }

  Eigenpairs run() {
    if (order_ <= std::max<Index>(2 * BlockLanczos::capacity_for(width_), 100)) return by_eigh();
    // The small end of a mesh's or a graph's matrix is crowded, and its inverse's large end is not.
    if (has_entries() && scale_ > 0 && has_short_rows()) {
      if (auto pairs = by_inverse(std::max(gershgorin_bound(), 0.0))) return *pairs;
    }
    return by_products();
  }

 private:
  /// A product such as `D.t() * D` can be factored once it is formed.
  void form_if_sparse_enough(std::span<const Untyped> parts) {
    constexpr Index most_growth = 32;
    Index bytes = 1 << 20;
    for (const Untyped& part : parts) bytes += most_growth * bytes_of(part);
    try {
      matrix_ = stored(matrix_, {.lowering = Lowering::library, .memory_limit = bytes});
    } catch (const MemoryError&) {
      is_worth_factoring_ = false;
    }
  }

  /// After so many steps, a dense decomposition would have cost no more, if there is room for it.
  Index steps_worth_eigh() const {
    constexpr Index largest_order = 8192, overhead_of_step = 1'500'000;
    if (order_ > largest_order ||
        !MemoryLimit().allows(4 * order_ * order_ * Index{sizeof(double)}))
      return max_index;
    return order_ * order_ * order_ /
           (2 * order_ * width_ * BlockLanczos::capacity_for(width_) + overhead_of_step);
  }

  /// Of the tolerance that is promised.
  double aim() const { return (is_double_ ? 5e-8 : 1e-5) * norm_; }

  /// By `multiply(matrix, x)`, in the matrix's own type.
  template <class Multiply = std::multiplies<>>
  Block times(const Block& x, const Multiply& multiply = {}) const {
    const Untyped product = multiply(matrix_, Untyped{Internals::term(x)}.as(matrix_.type().dtype));
    return Internals::wrap<Block>(stored(product.as(DType::f64) * scale_).term);
  }

  [[noreturn]] void fail(std::string_view cause, double residual) const {
    throw ConvergenceError(
        fmt::format("eigsh: {}: after {} iterations the residual is {:.3g} of the norm", cause,
                    steps_, residual / norm_),
        steps_, residual / norm_);
  }

  /// Sets the scale and a first bound on the norm, and refuses what is plainly not symmetric.
  void measure(SpectrumEnd end) {
    const Block image = times(start_);
    const auto [length, start_length, projection] =
        eval(without_compiling, norm(image), norm(start_), start_.t() * image);
    const double gain = length.value() / start_length.value();
    if (!std::isfinite(gain)) fail("the matrix holds NaN or an infinity", gain);
    scale_ = gain == 0 ? 1 : std::ldexp(1, std::clamp(-std::ilogb(gain), -1022, 1022));
    norm_ = gain == 0 ? 1 : gain * scale_;
    const double skew = eval(without_compiling, norm(projection - projection.t())).value();
    if (skew > (is_double_ ? 1e-6 : 1e-3) * std::sqrt(width_) * length.value())
      fail("the matrix is not symmetric; both of its triangles must be stored",
           skew / length.value());
    if (end == SpectrumEnd::largest) scale_ = -scale_;
  }

  /// Rayleigh and Ritz's pairs from the span of `x`, whose columns are nearly orthonormal.
  Eigenpairs pairs_within(const Block& x) const {
    const Block image = times(x);
    const auto [gram, projected] = eval(without_compiling, x.t() * x, x.t() * image);
    const auto unskew = inverse(cholesky(gram.to(cpu()))).t();
    const auto [lazy_values, turn] = eigh(unskew.t() * projected.to(cpu()) * unskew);
    const auto [values, mix] = eval(without_compiling, lazy_values, unskew * turn);
    const Matrix<double> y = mix.to(device_);
    return judged(Matrix<double>(values), eval(without_compiling, x * y),
                  eval(without_compiling, image * y));
  }

  Eigenpairs judged(const Matrix<double>& values, const Block& vectors, const Block& image) const {
    const auto squares = col_sum(square(image - hadamard(vectors, values.to(device_).t())));
    const auto worst = eval(without_compiling, sqrt(max(squares.block(0, 0, 1, count_))));
    return {values, vectors, worst.value()};
  }

  Eigenpairs by_eigh() {
    const auto formed = Internals::wrap<Lazy<Matrix<double>>>(
        (matrix_.op(WrittenOp::dense).as(DType::f64) * scale_).term);
    const auto [lazy_values, lazy_vectors] = eigh(formed);
    const auto [values, vectors] = eval(without_compiling, lazy_values, lazy_vectors);
    const Matrix<double> all(values.to(cpu()));
    norm_ = std::max({norm_, -all(0, 0), all(order_ - 1, 0)});
    const Block wanted = vectors.block(0, 0, order_, width_).clone();
    Eigenpairs pairs = judged(all.block(0, 0, width_, 1), wanted, times(wanted));
    if (!(pairs.residual <= aim())) fail("the matrix is not symmetric", pairs.residual);
    return pairs;
  }

  bool has_entries() const { return is_sparse_tensor(matrix_); }
  Sparse<double> entries() const { return Internals::wrap<Sparse<double>>(matrix_.term); }
  bool has_short_rows() const { return pattern().longest_row() <= 256; }
  const Pattern& pattern() const { return *matrix_.term->array.pattern; }

  /// No eigenvalue is below it.
  double gershgorin_bound() const {
    const auto centres = scale_ * diagonal(entries());
    const auto radii = std::abs(scale_) * row_sum(abs(entries())) - abs(centres);
    return eval(without_compiling, min(centres - radii)).value();
  }

  /// Empty if the factor would cost more than a few hundred products, or `floor` is above an
  /// eigenvalue.
  std::optional<Factor<Sparse<double>>> factor_above(double floor) {
    const Sparse<double> shifted = eval(
        without_compiling, scale_ * entries() - floor * Sparse<double>::identity(order_, device_));
    const FactorCost cost = cholesky_cost(Internals::term(shifted)->array.pattern);
    const auto terms_of_step = static_cast<double>(
        width_ * (8 * pattern().entries() + order_ * BlockLanczos::capacity_for(width_)));
    const auto bytes = static_cast<Index>(2 * cost.entries) * Index{sizeof(double)};
    is_worth_factoring_ = cost.flops <= 1000 * terms_of_step && MemoryLimit().allows(bytes);
    if (!is_worth_factoring_) return {};
    try {
      return factor(shifted, Cholesky{});
    } catch (const FactorizationError&) {
      return {};
    }
  }

  /// By Lanczos's method on the inverse of the matrix less a little under `bound`. If it gives up,
  /// it leaves its best vectors to start from.
  std::optional<Eigenpairs> by_inverse(double bound) {
    const auto shifted = factor_above(bound - (is_double_ ? 1e-8 : 1e-6) * norm_);
    if (!shifted) return {};
    BlockLanczos lanczos([&](const Block& x) { return eval(solve(*shifted, x)); }, start_);
    constexpr Index most_steps = 200;
    for (Index step = 1;; ++step) {
      lanczos.step();
      ++steps_;
      const BlockLanczos::Ritz ritz = lanczos.ritz();
      // The second bound keeps digits in eigenvalues that are far below the norm.
      bool is_done = true;
      for (Index i = 0; i < count_; ++i) {
        const double value = ritz.values[i];
        is_done = is_done && ritz.residuals[i] <= value * std::min(aim() * value, 1e-3);
      }
      if (!is_done && step < most_steps) continue;
      Eigenpairs pairs = pairs_within(lanczos.powered_vectors(ritz));
      if (pairs.residual <= aim()) return pairs;
      start_ = pairs.vectors;
      is_worth_factoring_ = false;
      return {};
    }
  }

  /// Tries shifts ever further below the first Ritz value.
  std::optional<Eigenpairs> by_inverse_near(const BlockLanczos::Ritz& ritz) {
    for (const double residuals : {0.25, 2.0, 16.0}) {
      if (!is_worth_factoring_) break;
      if (auto pairs = by_inverse(-ritz.values[0] - residuals * ritz.residuals[0])) return pairs;
    }
    is_worth_factoring_ = false;
    return {};
  }

  Eigenpairs by_products() {
    constexpr Index steps_before_factoring = 60, steps_between_looks = 4;
    constexpr int most_false_alarms = 3;
    const Index most_steps = 1000 + 10 * order_ / width_;
    const Index until_eigh = std::max(steps_worth_eigh(), 2 * steps_before_factoring);
    BlockLanczos lanczos(
        [&](const Block& x) { return eval(without_compiling, -times(x, plain_product)); }, start_);
    int false_alarms = 0;
    for (Index step = 1;; ++step) {
      lanczos.step();
      ++steps_;
      if (!lanczos.is_full() && (step > steps_before_factoring || step % steps_between_looks != 0))
        continue;
      const BlockLanczos::Ritz ritz = lanczos.ritz();
      norm_ = std::max({norm_, ritz.values.front(), -ritz.values.back()});
      const double estimate = std::ranges::max(std::span(ritz.residuals).first(count_));
      if (estimate <= aim() / 2) {
        Eigenpairs pairs = pairs_within(lanczos.vectors(ritz));
        if (pairs.residual <= 2 * aim()) return pairs;
        if (++false_alarms == most_false_alarms)
          fail("it stalled, as the matrix is not quite symmetric", pairs.residual);
      }
      if (until_eigh != max_index && step >= std::min(until_eigh, most_steps)) return by_eigh();
      if (step >= most_steps) fail("it did not converge", estimate);
      if (has_entries() && is_worth_factoring_ && step >= steps_before_factoring) {
        start_ = lanczos.vectors(ritz);
        if (auto pairs = by_inverse_near(ritz)) return *pairs;
      }
    }
  }

  Index order_, count_, width_;
  bool is_double_;
  Device device_;
  Untyped matrix_;  ///< an expression of tensors, not scaled
  double scale_ = 1;
  double norm_ = 1;  ///< of the scaled matrix, or less
  Block start_;
  bool is_worth_factoring_ = true;
  Index steps_ = 0;
};

}  // namespace

std::array<TermPtr, 2> extreme_eigenpairs(const TermPtr& matrix, Index count, SpectrumEnd end) {
  check_not_distributed("eigsh", *matrix);
  const Shape& shape = matrix->type.shape;
  if (shape.rows != shape.cols || count < 0 || count > shape.rows) {
    throw ShapeError(fmt::format(
        "eigsh: {} is {}x{} and k is {}; the matrix must be square, and k from 0 to its order",
        name_or(*matrix, "the operand"), shape.rows, shape.cols, count));
  }
  const Untyped a{matrix};
  if (count == 0) {
    return {stored(a.block(0, 0, 0, 0).op(WrittenOp::diagonal)).term,
            stored(a.block(0, 0, shape.rows, 0).op(WrittenOp::dense)).term};
  }

  EigenSearch search(matrix, count, end);
  const Eigenpairs found = search.run();
  std::vector<Index> ascending(count);
  for (Index i = 0; i < count; ++i) ascending[i] = end == SpectrumEnd::smallest ? i : count - 1 - i;
  const Indices order(ascending);
  const Lazy<Vector<double>> values(take_rows(found.values.to(found.vectors.device()), order) /
                                    search.scale());
  std::array results = {TermPtr(Internals::term(values)),
                        TermPtr(Internals::term(take_cols(found.vectors, order)))};
  for (TermPtr& result : results) {
    result = stored(Untyped{result}.as(matrix->type.dtype), without_compiling).term;
    record_as_result_of(matrix, result);
  }
  return results;
}

}  // namespace dsl::detail
