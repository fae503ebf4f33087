// Plans with thousands of targets, which are not compared each with each.
#include <gtest/gtest.h>

#include <dsl/dsl.hpp>
#include <random>
#include <vector>

#include "api/overlap.hpp"
#include "fixtures/errors.hpp"
#include "fixtures/named_operands.hpp"

namespace sparsefuse_test {
namespace {

using dsl::detail::OverlapSearch;

template <class Tensor>
std::vector<const dsl::detail::Term*> terms_behind(const std::vector<Tensor>& tensors) {
  std::vector<const dsl::detail::Term*> terms;
  terms.reserve(tensors.size());
  for (const Tensor& tensor : tensors) terms.push_back(dsl::detail::Internals::term(tensor).get());
  return terms;
}

/// Cuts each matrix into blocks of `rows` x `cols`.
void expect_no_block_compared_with_another(const dsl::Batch<double>& whole, dsl::Index rows,
                                           dsl::Index cols) {
  std::vector<dsl::Batch<double>> blocks;
  for (dsl::Index j = 0; j < whole.cols(); j += cols) {
    for (dsl::Index i = 0; i < whole.rows(); i += rows)
      blocks.push_back(whole.block(i, j, rows, cols));
  }
  const auto terms = terms_behind(blocks);
  const OverlapSearch search(terms);
  for (int place = 0; place < std::ssize(terms); ++place)
    ASSERT_EQ(search.candidates(*terms[place]), OverlapSearch::Places{place})
        << rows << 'x' << cols;
}

TEST(ManyAssignments, ToRowsColumnsOrBlocksAreNotCompared) {
  const auto matrix = dsl::Batch<double>::zeros(1, 120, 120);
  const auto batch = dsl::Batch<double>::zeros(3, 120, 120);
  const auto by_columns = dsl::Batch<double>::view(matrix.data(), 1, 120, 120, 0, 1, 120);
  for (const dsl::Batch<double>& whole : {matrix, batch, by_columns}) {
    expect_no_block_compared_with_another(whole, 1, 120);
    expect_no_block_compared_with_another(whole, 120, 1);
    expect_no_block_compared_with_another(whole, 2, 120);
  }
  expect_no_block_compared_with_another(matrix, 3, 4);
}

TEST(ManyAssignments, MissNoOverlapAmongRandomViews) {
  std::vector<float> memory(4000);
  std::vector<dsl::Matrix<float>> views;
  std::vector<std::vector<bool>> touched;
  std::mt19937 engine(1);
  const auto below = [&](unsigned limit) { return static_cast<dsl::Index>(engine() % limit); };
  while (views.size() < 300) {
    const dsl::Index first = 1500 + below(1000), rows = 1 + below(6), cols = 1 + below(4);
    const dsl::Index down = 20 * (below(9) - 3), across = below(4) - 1;
    views.push_back(dsl::Matrix<float>::view(memory.data() + first, rows, cols, down, across));
    touched.emplace_back(memory.size());
    for (dsl::Index at = 0; at < rows * cols; ++at)
      touched.back()[first + at / cols * down + at % cols * across] = true;
  }
  const auto terms = terms_behind(views);
  const OverlapSearch search(terms);
  for (std::size_t one = 0; one < views.size(); ++one) {
    OverlapSearch::Places expected;
    for (int other = 0; other < std::ssize(views); ++other) {
      const dsl::Matrix<float>& view = views[other];
      bool shares = false;
      for (dsl::Index at = 0; at < view.rows() * view.cols(); ++at)
        shares = shares || touched[one][&view(at / view.cols(), at % view.cols()) - memory.data()];
      if (shares) expected.push_back(other);
    }
    ASSERT_EQ(search.overlapping(*terms[one]), expected) << one;
  }
}

TEST(ManyAssignments, ToRowsReadTheOldRowsAndMayNotOverlap) {
  constexpr dsl::Index n = 10'000;
  const auto W = dsl::Matrix<float>::random(n, 4, 1), before = W.clone();
  std::vector<dsl::Assignment> assignments;
  assignments.reserve(n + 1);
  for (dsl::Index i = 0; i < n; ++i) assignments.push_back(assign(W.row(i), -W.row((i + 7) % n)));
  compile(library_lowering, assignments).run();
  for (dsl::Index i = 0; i < n; ++i) ASSERT_EQ(W(i, 3), -before((i + 7) % n, 3));

  assignments.push_back(assign(W.block(4321, 2, 2, 1), before.block(0, 0, 2, 1)));
  EXPECT_ERROR(dsl::Error, compile(library_lowering, assignments), "4321 and 10000 overlap");
}

}  // namespace
}  // namespace sparsefuse_test
