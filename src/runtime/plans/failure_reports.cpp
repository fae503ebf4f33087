#include "runtime/plans/failure_reports.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "codegen/prelude/decompositions/decomposition_codes.hpp"
#include "dsl/errors.hpp"
#include "runtime/transfers.hpp"

namespace dsl::detail {

void check_codes(Op factor, const std::vector<int>& codes) {
  const auto is_bad = [](int code) { return code != 0; };
  const auto first = std::ranges::find_if(codes, is_bad);
  if (first == codes.end()) return;
  const Index index = first - codes.begin(), bad = std::ranges::count_if(codes, is_bad);
  if (is_decomposition(factor)) {
    throw FactorizationError(
        fmt::format(
            "{}: {} {}{}", name_of(Operation(factor)),
            codes.size() == 1 ? "the matrix" : fmt::format("matrix {} of {}", index, codes.size()),
            *first == prelude::not_finite ? "holds NaN or an infinity" : "did not converge",
            bad > 1 ? fmt::format("; {} fail in all", bad) : ""),
        index, codes);
  }
  const bool cholesky = factor == Op::cholesky || factor == Op::sparse_cholesky;
  const bool sparse = factor == Op::sparse_cholesky || factor == Op::sparse_lu;
  throw FactorizationError(
      fmt::format(
          "{}: {} is {}, or holds NaN: it fails at {}{}",
          cholesky ? "cholesky" : "LU factorization",
          codes.size() == 1 ? "the matrix" : fmt::format("matrix {} of {}", index, codes.size()),
          cholesky ? "not positive definite" : "singular",
          sparse ? fmt::format("unknown {}", *first - 1) : fmt::format("pivot {}", *first),
          bad > 1 ? fmt::format("; {} fail in all", bad) : ""),
      index, codes);
}

FailureReports::FailureReports(const Procedure& procedure, const Bindings& bindings,
                               const Allocation& allocation, const Queue& queue)
    : procedure_(procedure), device_(bindings.device), queue_(queue) {
  const ShortList<const Term*>& arguments = bindings.arguments;
  for (int slot = 0; slot < std::ssize(arguments); ++slot) {
    if (arguments[slot]->argument.info) infos_[slot] = &arguments[slot]->argument;
  }
  std::map<const InfoState*, Index> counts;
  for (const auto& [slot, use] : infos_) {
    const Index first = counts.try_emplace(use->info.get(), use->matrices).first->second;
    if (first != use->matrices) {
      throw Error(fmt::format("one Info cannot report on both {} and {} matrices; use one for each",
                              first, use->matrices));
    }
    use->info->codes.reserve(procedure.checks.size());  // so that a run allocates nothing
  }
  for (const Check& check : procedure.checks) {
    codes_[check.codes] = allocation.further_result(check.codes);
    if (check.info == none) on_host_.reserve(procedure.buffers[check.codes].shape.batch);
  }
}

void FailureReports::start_run() const {
  for (const auto& [slot, use] : infos_) {
    use->info->count = use->matrices;
    use->info->device = device_;
    use->info->codes.clear();
  }
  for (const Check& check : procedure_.checks) {
    if (check.info != none) infos_.at(check.info)->info->codes.push_back(codes_.at(check.codes));
  }
}

bool FailureReports::checks_after(std::size_t step) const {
  return std::ranges::any_of(procedure_.checks, [&](const Check& check) {
    return check.step == step && check.info == none;
  });
}

void FailureReports::check_after(std::size_t step) {
  for (const Check& check : procedure_.checks) {
    if (check.step != step || check.info != none) continue;
    const Index matrices = procedure_.buffers[check.codes].shape.batch;
    on_host_.resize(matrices);
    const TransferPurpose purpose("the codes of a factorization with no Info");
    queue_.copy_to_host(on_host_.data(), codes_.at(check.codes).get(), bytes_of_codes(matrices));
    check_codes(check.op, on_host_);
  }
}

}  // namespace dsl::detail
