// Making and freeing terms.
#include "api/terms.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <boost/container/small_vector.hpp>

#include "dsl/errors.hpp"
#include "graph/sizes/distribution.hpp"

namespace dsl::detail {
namespace {

void note_distribution(Term& term) {
  const auto distributed =
      std::ranges::find_if(term.operands, [](const TermPtr& of) { return of->ranks != nullptr; });
  if (distributed == term.operands.end()) return;
  term.ranks = (*distributed)->ranks;
  std::vector<Signature> operands;
  operands.reserve(term.operands.size());
  for (const TermPtr& operand : term.operands) operands.push_back(signature_of(*operand));
  term.distribution = result_distribution({term.operation, operands}, term.type.shape);
}

}  // namespace

Term::~Term() {
  // The outermost destructor frees the others in a loop. They only hand it their operands.
  using Orphans = boost::container::small_vector<TermPtr, 16>;
  static thread_local constinit Orphans* outermost = nullptr;
  if (operands.empty()) return;

  Orphans orphans;
  for (TermPtr& operand : operands) {
    try {
      (outermost != nullptr ? *outermost : orphans).push_back(std::move(operand));
    } catch (...) {
      operand.reset();  // with no memory for the list, recursing beats aborting
    }
  }
  if (outermost != nullptr) return;
  outermost = &orphans;
  while (!orphans.empty()) {
    const TermPtr orphan = std::move(orphans.back());
    orphans.pop_back();
  }
  outermost = nullptr;
}

std::uint64_t new_identity() {
  static constinit std::atomic<std::uint64_t> last = 0;
  return last.fetch_add(1, std::memory_order_relaxed) + 1;
}

void check_probability(double p) {
  if (!(p >= 0 && p <= 1)) {
    throw Error(fmt::format("dropout: the probability {} is not between 0 and 1", p));
  }
}

TermPtr make_term(const WrittenOperation& operation, const Type& type,
                  std::vector<TermPtr> operands) {
  auto term = std::make_shared<Term>();
  term->operation = operation;
  term->type = type;
  term->operands = std::move(operands);
  term->has_gradient =
      operation.op == WrittenOp::grad ||
      std::ranges::any_of(term->operands, [](const TermPtr& of) { return of->has_gradient; });
  note_distribution(*term);
  return term;
}

TermPtr make_argument(DType dtype, const Argument& argument) {
  auto term = std::make_shared<Term>();
  term->operation.op = argument.stream ? WrittenOp::random_key : WrittenOp::number;
  if (argument.info) term->operation.op = WrittenOp::info;
  if (argument.solver) term->operation.op = WrittenOp::solver;
  term->type.dtype = dtype;
  term->argument = argument;
  return term;
}

}  // namespace dsl::detail
