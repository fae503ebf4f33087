// Sparse products of real-world matrices, against SciPy's and NetworkX's figures.
#include <gtest/gtest.h>

#include <algorithm>
#include <dsl/dsl.hpp>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "fixtures/backend.hpp"
#include "fixtures/expected_figures.hpp"
#include "fixtures/test_data.hpp"

namespace sparsefuse_test {
namespace {

/// Ones at the pairs of ids in a file, whose other lines are comments.
dsl::Sparse<double> edge_list_matrix(const std::filesystem::path& path) {
  std::ifstream file(path);
  std::vector<Index> sources, targets;
  Index n = 0;
  for (std::string line; std::getline(file, line);) {
    Index source = 0, target = 0;
    if (!(std::istringstream(line) >> source >> target)) continue;
    sources.push_back(source);
    targets.push_back(target);
    n = std::max({n, source + 1, target + 1});
  }
  return dsl::Sparse<double>::from_coo(n, n, sources, targets,
                                       std::vector<double>(sources.size(), 1));
}

struct SparseProductData : BackendTest {
  void SetUp() override {
    const auto found = data_folder();
    if (!found) GTEST_SKIP() << "SPARSEFUSE_TEST_DATA does not name a folder";
    folder = *found;
  }

  /// Calls `check(matrix, figure)` for every matrix that has a figure in this column.
  template <class Check>
  void for_each_figure(const std::string& column, const Check& check) const {
    constexpr Index most_emulated_entries = 500;
    int checked = 0;
    for (const ExpectedFigures& figures : read_expected_figures(folder)) {
      if (figures.at(column) == "NA") continue;
      if (is_emulated() && std::stoll(figures.at("entries")) > most_emulated_entries) continue;
      const std::filesystem::path path = folder / figures.at("name");
      SCOPED_TRACE(path.string());
      const auto matrix =
          path.extension() == ".mtx" ? dsl::read_sparse<double>(path) : edge_list_matrix(path);
      check(matrix.to(device()), std::stod(figures.at(column)));
      ++checked;
    }
    EXPECT_GT(checked, 0);
  }

  std::filesystem::path folder;
};
INSTANTIATE_TEST_SUITE_P(, SparseProductData, testing::ValuesIn(backends()),
                         testing::PrintToStringParamName());

TEST_P(SparseProductData, HasTheExpectedEntryCounts) {
  for_each_figure("aat_entries", [](const dsl::Sparse<double>& A, double entries) {
    EXPECT_EQ(eval(A * A.t()).nnz(), entries);
  });
}

TEST_P(SparseProductData, HasTheExpectedNorms) {
  for_each_figure("aat_frobenius", [](const dsl::Sparse<double>& A, double frobenius) {
    EXPECT_NEAR(eval(norm(A * A.t())).value(), frobenius, 1e-11 * frobenius);
  });
}

TEST_P(SparseProductData, CountsTheExpectedTriangles) {
  for_each_figure("triangles", [](const dsl::Sparse<double>& A, double triangles) {
    const auto L = tril(ones_like(A), -1);
    EXPECT_EQ(eval(sum((L * L.t()).mask(L))).value(), triangles);
  });
}

}  // namespace
}  // namespace sparsefuse_test
