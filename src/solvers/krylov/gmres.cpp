// One restart of GMRES (Saad and Schultz, 1986), preconditioned on the right. The basis stays on
// the device, and the small least-squares problems are solved on the host.
#include <algorithm>
#include <cmath>
#include <deque>

#include "api/tensors/tensors.hpp"
#include "runtime/transfers.hpp"
#include "solvers/krylov/cycle.hpp"
#include "solvers/krylov/hessenberg.hpp"

namespace dsl::detail {
namespace {

/// Each column of the system is a member of the batches here.
class GmresCycle final : public Cycle {
 public:
  GmresCycle(const CycleSystem& system, Index restart)
      : space_(system.space),
        goal_(system.state.goal),
        goals_(goal_.on_host),
        broken_(system.state.broken),
        wants_more_(system.state.wants_more),
        iterations_left_(system.state.iterations_left),
        options_(system.options),
        restart_(restart),
        epsilon_(epsilon_of(space_.dtype())),
        basis_(space_.tensor(Kind::batch, {space_.columns(), restart, unknowns()})),
        v_(vectors_of(unknowns())),
        w_(vectors_of(unknowns())),
        combination_(vectors_of(unknowns())),
        lengths_(vectors_of(1)),
        start_(without_compiling, {assignment(as_columns(w_), system.residual),
                                   assignment(lengths_.tensor, filled_like(lengths_.tensor, 1))}),
        apply_(system.options,
               {assignment(as_columns(w_), system.matrix(system.preconditioner(as_columns(v_))))}),
        subtract_(system.options, subtracting()),
        finish_(needs_no_kernel(system) ? without_compiling : system.options,
                {assignment(system.correction, system.preconditioner(as_columns(combination_)))}),
        problems_(goals_.size()),
        is_active_(goals_.size()) {}

  void run() override {
    const TransferPurpose purpose("the least-squares problems of GMRES");
    double left = 0;
    space_.queue().copy_to_host(&left, iterations_left_, sizeof(left));
    left -= static_cast<double>(iterate(std::min(restart_, static_cast<Index>(left))));
    space_.queue().copy_from_host(iterations_left_, &left, sizeof(left));
    wants_more_.on_host.front() = wants_more() ? 1 : 0;
    wants_more_.upload();
    broken_.upload();
  }
  bool can_be_recorded() const override { return false; }

  const InnerPlan& start() const override { return start_; }
  const InnerPlan& iteration() const override { return apply_; }
  Index bytes() const override { return apply_.bytes() + subtract_.bytes() + finish_.bytes(); }

 private:
  /// The work on a basis of one size. It has no temporaries, so each size can keep its own.
  struct Projection {
    Projection(const GmresCycle& of, const Untyped& known, const Untyped& newest)
        : shares(of.vectors_of(known.shape().rows)),
          store(of.options_, of.normalizing_into(newest)),
          project(without_compiling, {assignment(shares.tensor, known * of.w_)}),
          combine(without_compiling, {assignment(of.combination_, known.t() * shares.tensor)}) {}

    Mirrored shares;
    InnerPlan store, project, combine;
  };

  /// Returns how many iterations it took.
  Index iterate(Index most) {
    std::vector<double>& broken = broken_.on_host;
    goal_.download();
    for (std::size_t c = 0; c < goals_.size(); ++c) {
      problems_[c].clear();
      is_active_[c] = goals_[c] < 1;
      broken[c] = 0;
    }
    start_.run();
    lost_orthogonality_ = 0;
    Index known = 0;
    while (known == 0 || (wants_more() && known < most)) {
      extend_basis(++known);
      for (std::size_t c = 0; c < goals_.size(); ++c) {
        if (!is_active_[c]) continue;
        if (!problems_[c].add(column(c), epsilon_)) broken[c] = 1;
        is_active_[c] = broken[c] == 0 && problems_[c].residual() > goals_[c];
      }
    }
    write_correction(known);
    return known;
  }

  bool wants_more() const { return std::ranges::count(is_active_, true) > 0; }
  Index unknowns() const { return space_.shape().rows; }
  Untyped vectors_of(Index length) const {
    return space_.tensor(Kind::batch, {space_.columns(), length, 1});
  }

  Untyped first_rows(Index count) const {
    return {part_of(*basis_.term, {WrittenOp::block, attr::Block{0, 0, count, unknowns()}},
                    Kind::batch)};
  }

  /// That row, as a column.
  Untyped basis_vector(Index row) const {
    Array array = basis_.term->array;
    array.data += array.layout.at(0, row, 0) * size_of(space_.dtype());
    array.layout = {0, array.layout.batch, 1, 1};
    return {make_tensor(v_.type(), std::move(array))};
  }

  /// The same memory, in the shape of the system's right-hand side.
  Untyped as_columns(const Untyped& vectors) const {
    const Shape& shape = space_.shape();
    const Array& array = vectors.term->array;
    const Layout layout{0, shape.cols * shape.rows, 1, shape.rows};
    return {make_tensor({space_.dtype(), matrix_kind(false, shape.batch != 1), shape},
                        {array.owner, array.data, layout, nullptr, array.device})};
  }

  static bool needs_no_kernel(const CycleSystem& system) {
    return system.preconditioner(system.residual).term == system.residual.term;
  }

  std::vector<Output> subtracting() const {
    const Untyped rest = w_ - combination_;
    const Untyped length =
        space_.columns() == 1 ? rest.op(WrittenOp::norm) : rest.t().op(WrittenOp::row_norm);
    return {assignment(w_, rest), assignment(lengths_.tensor, length)};
  }

  /// What is left of `w_` becomes the next vector.
  std::vector<Output> normalizing_into(const Untyped& of_basis) const {
    const Untyped unit = w_ / where(lengths_.tensor, lengths_.tensor, 1.0);
    return {assignment(v_, unit), assignment(of_basis, unit)};
  }

  Projection& projection_on(Index known) {
    if (std::ssize(projections_) < known)
      projections_.emplace_back(*this, first_rows(known), basis_vector(known - 1));
    return projections_[known - 1];
  }

  /// The latest column of a Hessenberg matrix.
  std::span<double> column(std::size_t c) {
    const std::size_t length = columns_.size() / goals_.size();
    return std::span(columns_).subspan(c * length, length);
  }

  /// Takes the basis out of `w_`, and adds its shares to the latest columns.
  void orthogonalize(Projection& projection) {
    projection.project.run();
    projection.combine.run();
    subtract_.run();
    const std::span<const double> shares = projection.shares.download(),
                                  rests = lengths_.download();
    const std::size_t known = shares.size() / rests.size();
    for (std::size_t c = 0; c < rests.size(); ++c) {
      const std::span<double> h = column(c);
      for (std::size_t i = 0; i < known; ++i) h[i] += shares[c * known + i];
      h.back() = rests[c];
    }
  }

  /// Classical Gram-Schmidt, which is done twice once half of the digits may have been lost.
  void extend_basis(Index known) {
    Projection& projection = projection_on(known);
    projection.store.run();
    apply_.run();
    columns_.assign(goals_.size() * (known + 1), 0);
    orthogonalize(projection);

    double cancellation = 1;
    for (std::size_t c = 0; c < goals_.size(); ++c) {
      if (is_active_[c])
        cancellation = std::max(cancellation, euclidean_length(column(c)) / column(c).back());
    }
    if (const double loss = (lost_orthogonality_ + epsilon_) * cancellation;
        loss < std::sqrt(epsilon_)) {
      lost_orthogonality_ = loss;
      return;
    }
    orthogonalize(projection);
  }

  void write_correction(Index known) {
    Projection& projection = projection_on(known);
    for (std::size_t c = 0; c < problems_.size(); ++c)
      problems_[c].solve(std::span(projection.shares.on_host).subspan(c * known, known));
    projection.shares.upload();
    projection.combine.run();
    finish_.run();
  }

  ColumnSpace& space_;
  Mirrored goal_;
  std::span<const double> goals_;
  Mirrored broken_, wants_more_;
  double* iterations_left_;
  Options options_;
  Index restart_;
  double epsilon_;
  Untyped basis_;        ///< as rows
  Untyped v_, w_;        ///< its next vector, and the operator times that
  Untyped combination_;  ///< of the basis
  Mirrored lengths_;
  InnerPlan start_, apply_, subtract_, finish_;
  std::deque<Projection> projections_;  ///< each is made when it is first needed

  std::vector<HessenbergProblem> problems_;
  std::vector<bool> is_active_;
  std::vector<double> columns_;
  double lost_orthogonality_ = 0;  ///< an estimate, for the worst basis
};

}  // namespace

std::unique_ptr<Cycle> gmres_cycle(const CycleSystem& system, Index restart) {
  return std::make_unique<GmresCycle>(system, restart);
}

}  // namespace dsl::detail
