#include "support/tensors.hpp"

#include <fmt/core.h>

#include <cmath>
#include <cstddef>
#include <limits>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace sparsefuse_test {
namespace {

template <class Tensor, template <class> class Kind>
constexpr bool is_a = std::is_same_v<Tensor, Kind<typename Tensor::value_type>>;

template <class T>
void read_entries(const dsl::Sparse<T>& matrix, Index k, oracle::Reference& into) {
  const dsl::Coo<T> coo = matrix.to_coo();
  std::pair<Index, Index> previous{-1, -1};
  for (std::size_t entry = 0; entry < coo.values.size(); ++entry) {
    const Index i = coo.rows[entry], j = coo.cols[entry];
    ASSERT_TRUE(i >= 0 && i < matrix.rows() && j >= 0 && j < matrix.cols()) << i << ", " << j;
    ASSERT_LT(previous, std::pair(i, j)) << "entries must be sorted and distinct";
    into.at(k, i, j) = oracle::exactly(coo.values[entry]);
    previous = {i, j};
  }
}

template <class T>
dsl::Batch<T> host_batch(const oracle::Reference& values) {
  const auto result =
      dsl::Batch<T>::zeros(values.shape.batch, values.shape.rows, values.shape.cols);
  for_each_position(values.shape, [&](Index k, Index i, Index j) {
    result(k, i, j) = static_cast<T>(values.at(k, i, j).value);
  });
  return result;
}

template <class T>
dsl::Sparse<T> host_sparse(const oracle::Reference& values) {
  dsl::Coo<T> coo;
  for_each_position(oracle::Shape{1, values.shape.rows, values.shape.cols},
                    [&](Index, Index i, Index j) {
                      if (!values.at(0, i, j).stored) return;
                      coo.rows.push_back(i);
                      coo.cols.push_back(j);
                      coo.values.push_back(static_cast<T>(values.at(0, i, j).value));
                    });
  return dsl::Sparse<T>::from_coo(values.shape.rows, values.shape.cols, coo.rows, coo.cols,
                                  coo.values);
}

std::string describe_type(const oracle::Reference& a) {
  return fmt::format("{} {}x{}x{}", a.is_sparse() ? "sparse" : "dense", a.shape.batch, a.shape.rows,
                     a.shape.cols);
}

std::string describe_cell(const oracle::Cell& cell) {
  return cell.stored ? fmt::format("{}", cell.value) : "absent";
}

bool within_bound(const oracle::Cell& actual, const oracle::Cell& expected) {
  if (actual.stored != expected.stored) return false;
  if (expected.error == infinity || actual.value == expected.value) return true;
  if (std::isnan(expected.value)) return std::isnan(actual.value);
  return std::abs(actual.value - expected.value) <= expected.error;
}

}  // namespace

template <dsl::AnyTensor Tensor>
oracle::Reference contents(const Tensor& tensor) {
  constexpr bool sparse = is_a<Tensor, dsl::Sparse> || is_a<Tensor, dsl::SparseBatch>;
  constexpr auto dense_form =
      is_a<Tensor, dsl::Scalar> ? oracle::Form::scalar : oracle::Form::dense;
  const Tensor host = tensor.to(dsl::cpu());
  oracle::Reference result(sparse ? oracle::Form::sparse : dense_form,
                           {host.batch_size(), host.rows(), host.cols()},
                           std::numeric_limits<typename Tensor::value_type>::epsilon());
  if constexpr (is_a<Tensor, dsl::Sparse>) {
    read_entries(host, 0, result);
  } else if constexpr (is_a<Tensor, dsl::SparseBatch>) {
    for (Index k = 0; k < host.batch_size(); ++k) read_entries(host[k], k, result);
  } else {
    for_each_position(result.shape, [&](Index k, Index i, Index j) {
      oracle::Cell& cell = result.at(k, i, j);
      if constexpr (is_a<Tensor, dsl::Scalar>) cell = oracle::exactly(host.value());
      if constexpr (is_a<Tensor, dsl::Vector>) cell = oracle::exactly(host(i));
      if constexpr (is_a<Tensor, dsl::Matrix>) cell = oracle::exactly(host(i, j));
      if constexpr (is_a<Tensor, dsl::Batch>) cell = oracle::exactly(host(k, i, j));
    });
  }
  return result;
}

template <dsl::AnyTensor Tensor>
Tensor make_tensor(const oracle::Reference& values, dsl::Device device) {
  using T = typename Tensor::value_type;
  if constexpr (is_a<Tensor, dsl::Sparse>) {
    return host_sparse<T>(values).to(device);
  } else if constexpr (is_a<Tensor, dsl::SparseBatch>) {
    const auto masked = host_batch<T>(values).mask(host_sparse<T>(values));
    return dsl::eval({.lowering = dsl::Lowering::library}, masked).to(device);
  } else if constexpr (is_a<Tensor, dsl::Batch>) {
    return host_batch<T>(values).to(device);
  } else {
    return Tensor(host_batch<T>(values)[0]).to(device);
  }
}

testing::AssertionResult matches(const oracle::Reference& actual,
                                 const oracle::Reference& expected) {
  if (actual.shape != expected.shape || actual.is_sparse() != expected.is_sparse()) {
    return testing::AssertionFailure()
           << "the result is " << describe_type(actual) << ", not " << describe_type(expected);
  }
  constexpr int most_shown = 5;
  int wrong = 0;
  std::string shown;
  for_each_position(expected.shape, [&](Index k, Index i, Index j) {
    const oracle::Cell &got = actual.at(k, i, j), &wanted = expected.at(k, i, j);
    if (within_bound(got, wanted) || ++wrong > most_shown) return;
    shown += fmt::format("\n  ({}, {}, {}) is {}, not {} +- {:.2g}", k, i, j, describe_cell(got),
                         describe_cell(wanted), wanted.error);
  });
  if (wrong == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure() << wrong << " wrong in " << describe_type(expected) << shown;
}

template <dsl::AnyTensor Tensor>
testing::AssertionResult evaluates_to(const dsl::Options& options,
                                      const dsl::Lazy<Tensor>& expression,
                                      const oracle::Reference& expected) {
  testing::AssertionResult result = holds(dsl::eval(options, expression), expected);
  if (!result) result << "\n" << dsl::explain(options, expression).text();
  return result;
}

// Compiled once here, which keeps every test file quick to build.
#define INSTANTIATE_FOR(Tensor)                                                         \
  template oracle::Reference contents(const dsl::Tensor&);                              \
  template dsl::Tensor make_tensor<dsl::Tensor>(const oracle::Reference&, dsl::Device); \
  template testing::AssertionResult evaluates_to(                                       \
      const dsl::Options&, const dsl::Lazy<dsl::Tensor>&, const oracle::Reference&)
INSTANTIATE_FOR(Scalar<float>);
INSTANTIATE_FOR(Vector<float>);
INSTANTIATE_FOR(Matrix<float>);
INSTANTIATE_FOR(Batch<float>);
INSTANTIATE_FOR(Sparse<float>);
INSTANTIATE_FOR(SparseBatch<float>);
INSTANTIATE_FOR(Scalar<double>);
INSTANTIATE_FOR(Vector<double>);
INSTANTIATE_FOR(Matrix<double>);
INSTANTIATE_FOR(Batch<double>);
INSTANTIATE_FOR(Sparse<double>);
INSTANTIATE_FOR(SparseBatch<double>);
#undef INSTANTIATE_FOR

}  // namespace sparsefuse_test
