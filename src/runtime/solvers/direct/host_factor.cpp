// `SparseFactor` on the host: a batch of factors, and how threads share it.
#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <memory>
#include <new>
#include <string>
#include <utility>
#include <vector>

#include "dsl/errors.hpp"
#include "ir/element_types.hpp"
#include "runtime/cpu/blas/blas_integers.hpp"
#include "runtime/cpu/blas/blas_threads.hpp"
#include "runtime/solvers/direct/hidden_singularity.hpp"
#include "runtime/solvers/direct/scaling.hpp"
#include "runtime/solvers/direct/sparse_cholesky.hpp"
#include "runtime/solvers/direct/sparse_lu.hpp"
#include "runtime/solvers/direct/substitution.hpp"
#include "runtime/solvers/sparse_factor.hpp"
#include "support/parallel.hpp"
#include "support/stack_room.hpp"

namespace dsl::detail {
namespace direct {
namespace {

template <class Work>
auto reporting_lack_of_memory(const Work& work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    throw MemoryError("the system refused memory for a sparse factor");
  }
}

template <class T>
StridedMatrix<T> member_of(const BoundOperand& operand, Index member) {
  return StridedMatrix<T>::of(operand, operand.shape.batch == 1 ? 0 : member);
}

template <class T>
constexpr T not_a_number = std::numeric_limits<T>::quiet_NaN();

/// The LU factors of a pattern that is singular whatever its values.
template <class T>
class SingularFactor final : public SparseFactor {
 public:
  SingularFactor(const FactorRequest& request, Node row)
      : pattern_(request.pattern), row_(row), logdets_(request.batch, not_a_number<T>) {}

  void factor(const BoundOperand& a, int* codes) override {
    for (Index member = 0; member < std::ssize(logdets_); ++member) {
      const bool finite = first_row_not_finite(*pattern_, member_of<T>(a, member).data) == no_node;
      logdets_[member] = finite ? -std::numeric_limits<T>::infinity() : not_a_number<T>;
      codes[member] = row_ + 1;
    }
  }

  Index solve_workspace_bytes(const Shape& /*x*/) const override { return 0; }
  void solve(const BoundOperand& /*b*/, const BoundOperand& x, bool /*transposed*/,
             std::byte* /*workspace*/) const override {
    for (Index member = 0; member < x.shape.batch; ++member)
      fill_matrix(member_of<T>(x, member), not_a_number<T>);
  }

  void logdet(const BoundOperand& result) const override {
    for (Index member = 0; member < std::ssize(logdets_); ++member)
      *member_of<T>(result, member).data = logdets_[member];
  }

  Index bytes() const override { return bytes_in(logdets_); }
  std::string summary() const override { return "LU on the host: the pattern is singular"; }

 private:
  PatternPtr pattern_;
  Node row_;
  std::vector<T> logdets_;
};

template <class Member>
class HostFactor final : public SparseFactor {
  using T = typename Member::Number;
  using Workspace = typename Member::Workspace;

 public:
  HostFactor(const FactorRequest& request, std::shared_ptr<const FrontTree> tree)
      : pattern_(request.pattern),
        kind_(request.kind),
        tree_(std::move(tree)),
        threads_(num_threads()),
        workers_(workers_across(request.batch)),
        schedule_(*tree_, kind_, workers_ == 1 ? threads_ : 1),
        account_(request.limit),
        plan_{*pattern_, *tree_, schedule_, account_} {
    for (const FrontSchedule::Lane& lane : schedule_.lanes) entries_ += lane.panels;
    const Index member_bytes = saturating_sum(saturating_product(entries_, sizeof(T)),
                                              Member::extra_bytes(plan_) + Index{sizeof(Member)});
    account_.check(saturating_sum(saturating_product(request.batch, member_bytes),
                                  saturating_product(workers_, Workspace::bytes_for(plan_))));
    members_.reserve(request.batch);
    for (Index member = 0; member < request.batch; ++member) members_.emplace_back(plan_);
    states_.assign(request.batch, State::invalid);
    workspaces_.reserve(workers_);
    for (int worker = 0; worker < workers_; ++worker) workspaces_.emplace_back(plan_);
  }

  void factor(const BoundOperand& a, int* codes) override {
    std::ranges::fill(states_, State::invalid);
    const auto factor_members = [&](int worker, Index member, Index last) {
      for (; member < last; ++member)
        codes[member] = factor_member(member, member_of<T>(a, member).data, workspaces_[worker]);
    };
    with_stack_room(stack_for_running, [&] {
      reporting_lack_of_memory([&] {
        parallel_for_workers(std::ssize(members_), workers_, Dealing::even, factor_members);
      });
    });
  }

  Index solve_workspace_bytes(const Shape& x) const override {
    const Blocks blocks = blocks_of(x);
    return blocks.workers * blocks.bytes;
  }

  void solve(const BoundOperand& b, const BoundOperand& x, bool transposed,
             std::byte* workspace) const override {
    const Blocks blocks = blocks_of(x.shape);
    const auto solve_blocks = [&](int worker, Index task, Index last) {
      for (; task < last; ++task) {
        const Index member = task / blocks.count, left = task % blocks.count * blocks.columns;
        const auto block_of = [&](const BoundOperand& operand) {
          return member_of<T>(operand, member).block(0, left, x.shape.rows, blocks.columns);
        };
        const Index factored = members_.size() == 1 ? 0 : member;
        if (states_[factored] == State::factored) {
          members_[factored].solve(plan_, block_of(b), block_of(x), transposed,
                                   workspace + worker * blocks.bytes);
        } else {
          fill_matrix(block_of(x), not_a_number<T>);
        }
      }
    };
    parallel_for_workers(x.shape.batch * blocks.count, blocks.workers, Dealing::even, solve_blocks);
  }

  void logdet(const BoundOperand& result) const override {
    const Index batch = std::ssize(members_);
    parallel_for_each(batch, 10 * static_cast<double>(batch * tree_->size()), [&](Index member) {
      T& value = *member_of<T>(result, member).data;
      switch (states_[member]) {
        case State::factored: value = static_cast<T>(members_[member].logdet(plan_)); break;
        case State::singular: value = -std::numeric_limits<T>::infinity(); break;
        case State::invalid: value = not_a_number<T>; break;
      }
    });
  }

  Index bytes() const override { return account_.held(); }

  std::string summary() const override {
    return fmt::format("multifrontal {} on the host, ordered by {}: {} entries in {} front{}",
                       kind_ == FactorKind::lu ? "LU" : "Cholesky", tree_->ordering, entries_,
                       tree_->fronts(), tree_->fronts() == 1 ? "" : "s");
  }

 private:
  enum class State : std::uint8_t { factored, singular, invalid };

  /// How the columns of a solve are cut up. The number of workers is fixed with the workspace.
  struct Blocks {
    Index columns, count, bytes;
    int workers;
  };

  /// Threads take whole tasks if there are enough, or if they cannot share one.
  int workers_across(Index tasks) const {
    const double work =
        10 * static_cast<double>(tasks) * static_cast<double>(tree_->entries.size());
    const bool shares_one = tasks < threads_ && !tree_->solve_parts.below.empty();
    if (shares_one || work < threads_pay_from_work) return 1;
    return static_cast<int>(std::min<Index>(tasks, threads_));
  }

  Blocks blocks_of(const Shape& x) const {
    if (x.cols == 0) return {0, 0, 0, 1};
    const Index width = block_width<T>(ceil_div(x.cols, ceil_div(x.cols, widest_block<T>)));
    const Index count = ceil_div(x.cols, width);
    return {width, count, in_whole_lines(Member::solve_bytes(*tree_, width)),
            workers_across(x.batch * count)};
  }

  int factor_member(Index member, const T* values, Workspace& workspace) {
    const bool is_lu = kind_ == FactorKind::lu;
    if (const Node row = is_lu ? first_row_not_finite(*pattern_, values) : no_node; row != no_node)
      return row + 1;
    int code = members_[member].factor(plan_, values, workspace);
    if constexpr (std::is_same_v<T, double>) {
      const Node row =
          code == 0 ? row_of_hidden_singularity(members_[member], plan_, values, kind_) : no_node;
      if (row != no_node) code = row + 1;
    }
    states_[member] = code == 0 ? State::factored : is_lu ? State::singular : State::invalid;
    return code;
  }

  PatternPtr pattern_;
  FactorKind kind_;
  std::shared_ptr<const FrontTree> tree_;
  int threads_, workers_;
  FrontSchedule schedule_;
  MemoryAccount account_;
  FactorPlan plan_;
  Index entries_ = 0;
  std::vector<Member> members_;
  std::vector<State> states_;
  std::vector<Workspace> workspaces_;
};

template <class T>
std::unique_ptr<SparseFactor> make_host_factor(const FactorRequest& request) {
  const std::shared_ptr<const Ordering> ordering = ordering_of(*request.pattern, request.kind);
  if (ordering->singular_row != no_node)
    return std::make_unique<SingularFactor<T>>(request, ordering->singular_row);
  // Listing the fronts of a factor that is far too large could itself exhaust the memory.
  const auto least_entries = static_cast<Index>(ordering->tree.cost.entries);
  MemoryAccount(request.limit).check(saturating_product(least_entries, sizeof(T)));
  auto tree = front_tree_of(*request.pattern, request.kind, *ordering);
  request.pattern->columns();
  if (request.kind == FactorKind::lu)
    return std::make_unique<HostFactor<SparseLu<T>>>(request, std::move(tree));
  return std::make_unique<HostFactor<SparseCholesky<T>>>(request, std::move(tree));
}

}  // namespace
}  // namespace direct

std::unique_ptr<SparseFactor> host_sparse_factor(const FactorRequest& request) {
  reserve_blas_memory();
  check_blas_integers();
  return direct::reporting_lack_of_memory([&] {
    return with_compute_type(request.dtype, [&](auto zero) {
      return direct::make_host_factor<decltype(zero)>(request);
    });
  });
}

FactorCost cholesky_cost(const PatternPtr& pattern) {
  return direct::reporting_lack_of_memory(
      [&] { return direct::ordering_of(*pattern, FactorKind::cholesky)->tree.cost; });
}

}  // namespace dsl::detail
