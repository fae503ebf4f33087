// One restart of GMRES (Saad and Schultz, 1986), preconditioned on the right. The basis stays on
// the device, and the small least-squares problems are solved on the host.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "api/tensors/tensors.hpp"
#include "solvers/krylov/cycle.hpp"

namespace dsl::detail {
namespace {

double length_of(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0,
                         [](double sum, double value) { return std::hypot(sum, value); });
}

/// The y that minimizes |e1 - H y|, for a Hessenberg H that grows by a column at a time.
class HessenbergProblem {
 public:
  double residual() const { return std::abs(right_side_.back()); }

  /// False, and nothing changes, if the column adds nothing to the earlier ones or is not finite.
  bool add(std::vector<double> column, double epsilon) {
    const double length = length_of(column);
    const std::size_t last = rotations_.size();
    for (std::size_t i = 0; i < last; ++i) rotations_[i].turn(column[i], column[i + 1]);
    const double pivot = std::hypot(column[last], column[last + 1]);
    if (!(pivot > epsilon * length)) return false;
    const Rotation& rotation =
        rotations_.emplace_back(Rotation{column[last] / pivot, column[last + 1] / pivot});
    column[last] = pivot;
    triangle_.push_back(std::move(column));
    right_side_.push_back(0);
    rotation.turn(right_side_[last], right_side_[last + 1]);
    return true;
  }

  /// `y` starts as zeros, and may be longer than needed.
  void solve(std::span<double> y) const {
    std::copy_n(right_side_.begin(), triangle_.size(), y.begin());
    for (std::size_t j = triangle_.size(); j-- > 0;) {
      y[j] /= triangle_[j][j];
      for (std::size_t i = 0; i < j; ++i) y[i] -= triangle_[j][i] * y[j];
    }
  }

 private:
  struct Rotation {
    void turn(double& a, double& b) const {
      std::tie(a, b) = std::pair(cosine * a + sine * b, cosine * b - sine * a);
    }
    double cosine, sine;
  };

  std::vector<Rotation> rotations_;
  std::vector<std::vector<double>> triangle_;  ///< by columns
  std::vector<double> right_side_ = {1};
};

class GmresCycle final : public Cycle {
 public:
  GmresCycle(const CycleSystem& system, Index restart)
      : space_(system.space),
        goal_(system.goal),
        restart_(restart),
        epsilon_(epsilon_of(space_.dtype())),
        basis_(system.space.tensor(Kind::batch, {space_.columns(), restart + 1, unknowns()})),
        v_(system.space.tensor(Kind::batch, {space_.columns(), unknowns(), 1})),
        w_(system.space.tensor(Kind::batch, v_.shape())),
        start_(without_compiling,
               {assignment(as_columns(v_), system.residual),
                assignment(as_columns(basis_rows(0, 1), (restart + 1) * unknowns()),
                           system.residual)}),
        apply_(system.options,
               {assignment(as_columns(w_), system.matrix(system.preconditioner(as_columns(v_))))}),
        finish_(system.options,
                {assignment(system.correction, system.preconditioner(as_columns(v_)))}) {}

  Outcome run(Index most_iterations) override {
    const std::vector<double> goals = download(goal_);
    std::vector<HessenbergProblem> problems(goals.size());
    Outcome outcome{.was_cut_short = true, .broken = std::vector<double>(goals.size())};
    std::vector<bool> active(goals.size());
    for (std::size_t c = 0; c < goals.size(); ++c) active[c] = goals[c] < 1;

    start_.run();
    lost_orthogonality_ = 0;
    while (outcome.was_cut_short && outcome.iterations < std::min(restart_, most_iterations)) {
      apply_.run();
      std::vector<std::vector<double>> columns = extend_basis(++outcome.iterations, active);
      for (std::size_t c = 0; c < goals.size(); ++c) {
        if (!active[c]) continue;
        if (!problems[c].add(std::move(columns[c]), epsilon_)) outcome.broken[c] = 1;
        active[c] = outcome.broken[c] == 0 && problems[c].residual() > goals[c];
      }
      outcome.was_cut_short = std::ranges::count(active, true) > 0;
    }
    write_correction(problems, outcome.iterations);
    return outcome;
  }

  const InnerPlan& iteration() const override { return apply_; }
  Index bytes() const override { return start_.bytes() + apply_.bytes() + finish_.bytes(); }

 private:
  Index unknowns() const { return space_.shape().rows; }

  Untyped basis_rows(Index first, Index count) const {
    return {part_of(*basis_.term, {WrittenOp::block, attr::Block{first, 0, count, unknowns()}},
                    Kind::batch)};
  }

  /// Vectors that lie `pitch` apart, as the columns of the system.
  Untyped as_columns(const Untyped& vectors, Index pitch) const {
    const Shape& shape = space_.shape();
    const Array& array = vectors.term->array;
    return {make_tensor(
        {space_.dtype(), matrix_kind(false, shape.batch != 1), shape},
        {array.owner, array.data, {0, shape.cols * pitch, 1, pitch}, nullptr, array.device})};
  }
  Untyped as_columns(const Untyped& vectors) const { return as_columns(vectors, unknowns()); }

  /// Takes the first `known` vectors of each basis out of `source`, and makes the rest the next
  /// one. Returns the coefficients of them all.
  std::vector<std::vector<double>> orthogonalize(const Untyped& source, Index known) const {
    const Untyped earlier = basis_rows(0, known);
    const Untyped shares = earlier * source;
    const Untyped rest = source - earlier.t() * shares;
    const Untyped length = rest.t().op(WrittenOp::row_norm);
    const Untyped unit = (rest / length).map(Function::finite_part);
    std::array<TermPtr, 2> results;
    evaluate_outputs(without_compiling,
                     std::array{Output{shares.term, nullptr}, Output{length.term, nullptr},
                                assignment(v_, unit), assignment(basis_rows(known, 1), unit.t())},
                     results);
    const std::vector<double> all_shares = download({results[0]}), lengths = download({results[1]});
    std::vector<std::vector<double>> columns(lengths.size());
    for (Index c = 0; c < std::ssize(columns); ++c) {
      columns[c].assign(all_shares.begin() + c * known, all_shares.begin() + (c + 1) * known);
      columns[c].push_back(lengths[c]);
    }
    return columns;
  }

  /// Classical Gram-Schmidt, which is done twice once half of the digits may have been lost.
  std::vector<std::vector<double>> extend_basis(Index known, const std::vector<bool>& active) {
    std::vector<std::vector<double>> columns = orthogonalize(w_, known);
    double cancellation = 1;
    for (std::size_t c = 0; c < columns.size(); ++c) {
      if (active[c])
        cancellation = std::max(cancellation, length_of(columns[c]) / columns[c].back());
    }
    const double loss = (lost_orthogonality_ + epsilon_) * cancellation;
    if (loss < std::sqrt(epsilon_)) {
      lost_orthogonality_ = loss;
      return columns;
    }
    const std::vector<std::vector<double>> again = orthogonalize(v_, known);
    for (std::size_t c = 0; c < columns.size(); ++c) {
      const double length = std::exchange(columns[c].back(), 0);
      for (Index i = 0; i <= known; ++i) columns[c][i] += length * again[c][i];
    }
    return columns;
  }

  void write_correction(std::span<const HessenbergProblem> problems, Index known) {
    std::vector<double> y(problems.size() * known);
    for (std::size_t c = 0; c < problems.size(); ++c)
      problems[c].solve(std::span(y).subspan(c * known, known));
    const Untyped weights{new_tensor({space_.dtype(), Kind::batch, {space_.columns(), known, 1}},
                                     v_.term->array.device, Contents::any)};
    upload(weights, y);
    InnerPlan(without_compiling, {assignment(v_, basis_rows(0, known).t() * weights)}).run();
    finish_.run();
  }

  const ColumnSpace& space_;
  Untyped goal_;
  Index restart_;
  double epsilon_;
  double lost_orthogonality_ = 0;  ///< an estimate, for the worst basis
  // Each column of the system is a member of these batches.
  Untyped basis_;  ///< as rows
  Untyped v_, w_;  ///< its latest vector, and the operator times that
  InnerPlan start_, apply_, finish_;
};

}  // namespace

std::unique_ptr<Cycle> gmres_cycle(const CycleSystem& system, Index restart) {
  return std::make_unique<GmresCycle>(system, restart);
}

}  // namespace dsl::detail
