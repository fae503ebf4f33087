#include "decomposition_operations.hpp"

#include <dsl/dsl.hpp>
#include <string>
#include <vector>

#include "plan_forms.hpp"
#include "workloads/decompositions.hpp"
#include "workloads/operands.hpp"

namespace bench {
namespace {

/// What does not depend on the signs of vectors: Q and R, or the values and the matrix again.
template <class T>
std::vector<double> comparable_parts(Decomposition decomposition,
                                     const std::vector<dsl::Batch<T>>& results) {
  std::vector<dsl::Batch<T>> parts = results;
  if (decomposition == Decomposition::eigh)
    parts = {results[0], results[1] * hadamard(results[0], results[1].t())};
  if (decomposition == Decomposition::svd)
    parts = {results[1], results[0] * hadamard(results[1], results[2].t())};
  std::vector<double> all;
  for (const dsl::Batch<T>& part : parts)
    all.insert(all.end(), part.data(), part.data() + part.batch_size() * part.rows() * part.cols());
  return all;
}

/// Without an `Info` it may throw, so it holds its results back until every matrix is known to be
/// good.
template <class T>
Forms decomposing_in(Decomposition decomposition, const Parameters& parameters) {
  const dsl::Index count = parameters.number("count"), n = parameters.number("n");
  const dsl::Batch<T> A = reshape(random_matrix(count * n, n, 1).cast<T>(), count, n, n);
  const auto form = [&](const std::string& name, const auto&... info) -> Form {
    const DecomposingPlan<T> work(decompose(decomposition, A, info...));
    return {name + ": " + summary(work.plan.explain()), [work] { work.plan.run(); },
            [=] { return comparable_parts(decomposition, work.results); }};
  };
  return {form("with Info", dsl::Info()), form("throwing")};
}

template <Decomposition decomposition>
Forms decomposing(const Parameters& parameters) {
  return parameters.number("bits") == 32 ? decomposing_in<float>(decomposition, parameters)
                                         : decomposing_in<double>(decomposition, parameters);
}

}  // namespace

Operations decomposition_operations() {
  return {{"qr", decomposing<Decomposition::qr>},
          {"eigh", decomposing<Decomposition::eigh>},
          {"svd", decomposing<Decomposition::svd>}};
}

}  // namespace bench
