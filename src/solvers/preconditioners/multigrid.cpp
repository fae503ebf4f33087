// One V-cycle of algebraic multigrid. It smooths with polynomials, which need only products and so
// run on any device, and is symmetric if the matrix is.
#include <fmt/ranges.h>

#include <cmath>
#include <numbers>
#include <optional>

#include "api/tensors/tensors.hpp"
#include "runtime/patterns/csr.hpp"
#include "solvers/preconditioners/aggregation.hpp"
#include "solvers/tensors.hpp"

namespace dsl::detail {
namespace {

/// A level of at most so many unknowns is the last, and is inverted.
constexpr Index most_coarsest_unknowns = 200;
/// Smoothing damps the eigenvalues from this share of the largest; coarser levels see to the rest.
constexpr double roughest_share = 0.1;
constexpr int fine_degree = 2;
constexpr int coarse_degree = 3;

/// The sum of each row's magnitudes, with the sign of its diagonal. A symmetric and definite matrix
/// that is divided by these has its eigenvalues in (0, 1], so nothing has to be estimated.
std::vector<double> row_sizes(const HostMatrix& a) {
  std::vector<double> sizes(a.rows());
  const std::span<const double> values = a.values();
  visit_csr(a.pattern(), [&](const auto& csr) {
    for (Index i = 0; i < a.rows(); ++i) {
      double size = 0, diagonal = 0;
      for (Index at = csr.offsets[i]; at < csr.offsets[i + 1]; ++at) {
        size += std::abs(values[at]);
        if (csr.columns[at] == i) diagonal = values[at];
      }
      sizes[i] = size == 0 ? 1 : std::copysign(size, diagonal);
    }
  });
  return sizes;
}

/// Of each sweep of Jacobi's method. Together they make Chebyshev's polynomial, which only real
/// eigenvalues allow.
std::vector<double> sweep_weights(int sweeps, bool is_symmetric) {
  std::vector<double> weights(sweeps, 4.0 / 3);
  for (int sweep = 0; is_symmetric && sweep < sweeps; ++sweep) {
    const double angle = std::numbers::pi * (sweep + 0.5) / sweeps;
    weights[sweep] = 2 / (1 + roughest_share + (1 - roughest_share) * std::cos(angle));
  }
  return weights;
}

class Multigrid final : public ApproximateInverse {
 public:
  Multigrid(const HostMatrix& finest, const Home& home)
      : ApproximateInverse(home.type), is_symmetric_(finest.is_symmetric(type.dtype)) {
    // The caller may change its matrix later, so the first level is a copy.
    std::optional<HostMatrix> a(finest.tensor() * 1.0);
    while (a) a = add_level(*a, home);
  }

  Untyped times(const Untyped& r, bool transposed) const override {
    return cycle(0, r, transposed && !is_symmetric_);
  }

  Index bytes() const override {
    Index bytes = 0;
    for (const Level& level : levels_) {
      for (const Untyped* tensor :
           {&level.matrix, &level.scales, &level.prolongation, &level.restriction, &level.inverse})
        bytes += tensor->term ? bytes_of(*tensor) : 0;
    }
    return bytes;
  }

  std::string summary() const override {
    std::vector<Index> sizes(levels_.size());
    std::ranges::transform(levels_, sizes.begin(),
                           [](const Level& level) { return level.matrix.shape().rows; });
    return fmt::format("multigrid on levels of {} unknowns", fmt::join(sizes, ", "));
  }

 private:
  struct Level {
    Untyped matrix, scales;
    std::vector<double> weights;
    Untyped prolongation = {}, restriction = {};  ///< unless it is the last
    Untyped inverse = {};                         ///< if it is the last, and small
  };

  /// Returns the next matrix, if there is to be one.
  std::optional<HostMatrix> add_level(const HostMatrix& a, const Home& home) {
    const Untyped sizes = host_vector(row_sizes(a));
    // Coarse levels are cheap, and more sweeps there keep the iterations from growing with depth.
    const int sweeps = levels_.empty() ? fine_degree : coarse_degree;
    Level& level =
        levels_.emplace_back(Level{home.take(a.tensor()), home.take(sizes.number(1) / sizes),
                                   sweep_weights(sweeps, is_symmetric_)});
    if (a.rows() <= most_coarsest_unknowns) {
      level.inverse = regularized_inverse(a, sizes, home);
      return {};
    }
    const std::optional<Transfers> transfers = coarsen(a, is_symmetric_);
    if (!transfers) return {};
    const auto& [p, r] = *transfers;
    level.prolongation = home.take(p);
    level.restriction = home.take(r);
    return HostMatrix(r * stored(a.tensor() * p, without_compiling));
  }

  /// A Laplacian with no boundary is singular. The result is empty if even this is.
  Untyped regularized_inverse(const HostMatrix& a, const Untyped& sizes, const Home& home) const {
    const double shift = type.dtype == DType::f64 ? 1e-10 : 1e-5;
    const Info info;
    const Untyped inverse =
        home.take((a.tensor() + (sizes * shift).op(WrittenOp::diag))
                      .op(WrittenOp::dense)
                      .op(WrittenOp::inverse,
                          Untyped{make_argument(DType::f64, Internals::reporting_to(info, 1))}));
    return info.codes().front() == 0 ? inverse : Untyped{};
  }

  Untyped cycle(std::size_t depth, const Untyped& b, bool transposed) const {
    const Level& level = levels_[depth];
    const auto oriented = [&](const Untyped& own, const Untyped& mirror) {
      return transposed ? mirror.t() : own;
    };
    // The members of a batch share this inverse, whose zeros would pass on the NaN of one.
    if (level.inverse.term)
      return oriented(level.inverse, level.inverse) * b.map(Function::finite_part);
    const Untyped a = oriented(level.matrix, level.matrix);
    const auto smoothed = [&](Untyped x, std::span<const double> weights) {
      for (const double weight : weights) x = x + hadamard(level.scales, b - a * x) * weight;
      return x;
    };
    const std::span<const double> weights = level.weights;
    Untyped x = smoothed(hadamard(level.scales, b) * weights[0], weights.subspan(1));
    if (!level.prolongation.term) return x;
    const Untyped coarse =
        cycle(depth + 1, oriented(level.restriction, level.prolongation) * (b - a * x), transposed);
    return smoothed(x + oriented(level.prolongation, level.restriction) * coarse, weights);
  }

  bool is_symmetric_;
  std::vector<Level> levels_;
};

}  // namespace

std::shared_ptr<const ApproximateInverse> multigrid(const HostMatrix& a, const Home& home) {
  return std::make_shared<Multigrid>(a, home);
}

}  // namespace dsl::detail
