// The batched decompositions that are timed on both the CPU and the GPU.
#pragma once

#include <dsl/dsl.hpp>
#include <tuple>
#include <vector>

namespace bench {

enum class Decomposition { qr, eigh, svd };

/// Its results in order. `info` is a `dsl::Info`, or nothing for the form that throws.
template <class T, class... Info>
std::vector<dsl::Lazy<dsl::Batch<T>>> decompose(Decomposition decomposition, const dsl::Batch<T>& A,
                                                const Info&... info) {
  const auto listed = [](const auto&... results) {
    return std::vector<dsl::Lazy<dsl::Batch<T>>>{results...};
  };
  if (decomposition == Decomposition::qr) return std::apply(listed, qr(A, info...));
  if (decomposition == Decomposition::eigh) return std::apply(listed, eigh(A, info...));
  return std::apply(listed, svd(A, info...));
}

/// A plan that writes the results to new tensors, which hold zeros until it runs.
template <class T>
struct DecomposingPlan {
  explicit DecomposingPlan(const std::vector<dsl::Lazy<dsl::Batch<T>>>& expressions)
      : results(dsl::eval(expressions)), plan(writing(expressions)) {}

  std::vector<dsl::Batch<T>> results;
  dsl::Plan plan;

 private:
  dsl::Plan writing(const std::vector<dsl::Lazy<dsl::Batch<T>>>& expressions) const {
    std::vector<dsl::Assignment> assignments;
    for (const dsl::Batch<T>& result : results) {
      result *= 0;
      assignments.push_back(assign(result, expressions[assignments.size()]));
    }
    return dsl::compile(assignments);
  }
};

}  // namespace bench
