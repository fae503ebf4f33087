// The text readers, on other people's files and SciPy's figures for them.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "dsl/errors.hpp"
#include "dsl/io.hpp"
#include "fixtures/expected_figures.hpp"
#include "fixtures/test_data.hpp"

namespace market_data_test {
namespace {

using Figures = sparsefuse_test::ExpectedFigures;

void expect_figures(const dsl::Sparse<double>& matrix, const Figures& figures) {
  const auto expected = [&](const char* name) { return std::stod(figures.at(name)); };
  const dsl::Coo<double> entries = matrix.to_coo();
  double sum = 0, squares = 0, abs_sum = 0, weighted_sum = 0, zeros = 0;
  for (std::size_t e = 0; e < entries.values.size(); ++e) {
    const double value = entries.values[e];
    sum += value;
    squares += value * value;
    abs_sum += std::fabs(value);
    weighted_sum += value * static_cast<double>(entries.rows[e] + 1 + 2 * (entries.cols[e] + 1));
    zeros += value == 0 ? 1 : 0;
  }
  EXPECT_EQ(matrix.rows(), expected("rows"));
  EXPECT_EQ(matrix.cols(), expected("cols"));
  EXPECT_EQ(matrix.nnz(), expected("entries"));
  EXPECT_EQ(zeros, expected("explicit_zeros"));

  const double tolerance = 1e-12 * expected("abs_sum");  // some sums cancel heavily
  const double largest_weight = expected("rows") + 2 * expected("cols");
  EXPECT_NEAR(sum, expected("sum"), tolerance);
  EXPECT_NEAR(abs_sum, expected("abs_sum"), tolerance);
  EXPECT_NEAR(std::sqrt(squares), expected("frobenius"), tolerance);
  EXPECT_NEAR(weighted_sum, expected("weighted_sum"), tolerance * largest_weight);
}

class MatrixMarketData : public ::testing::Test {
 protected:
  void SetUp() override {
    const auto found = sparsefuse_test::data_folder();
    if (!found) GTEST_SKIP() << "SPARSEFUSE_TEST_DATA does not name a folder";
    folder_ = *found;
  }

  std::filesystem::path folder_;
};

TEST_F(MatrixMarketData, MatchesTheExpectedFigures) {
  int checked = 0;
  for (const Figures& figures : sparsefuse_test::read_expected_figures(folder_)) {
    const std::filesystem::path path = folder_ / figures.at("name");
    SCOPED_TRACE(path.string());
    const bool is_edge_list = path.extension() == ".txt";
    expect_figures(
        is_edge_list ? dsl::read_edge_list<double>(path) : dsl::read_sparse<double>(path), figures);
    ++checked;
  }
  EXPECT_GT(checked, 0);
}

/// Other readers disagree on these. The figures are from the files' text.
TEST_F(MatrixMarketData, ReadsTheDisputedFilesOrSaysWhyNot) {
  const auto read = [&](const std::string& name) {
    return dsl::read_sparse<double>(folder_ / "mm-format/disputed" / (name + ".mtx"));
  };
  for (const char* name : {"fmm_banner_leading_spaces_eye3", "fmm_banner_one_percent_eye3"}) {
    const dsl::Coo<double> identity = read(name).to_coo();
    EXPECT_THAT(identity.rows, ::testing::ElementsAre(0, 1, 2));
    EXPECT_EQ(identity.cols, identity.rows);
    EXPECT_THAT(identity.values, ::testing::Each(1));
  }
  for (const auto& [name, cause] : {std::pair{"fmm_overflow_value_gt_float64", "range of double"},
                                    {"fmm_vector_array", "vector"},
                                    {"fmm_vector_coordinate", "vector"}}) {
    const auto reading = [&, file = name] { read(file); };
    EXPECT_THAT(reading, ::testing::ThrowsMessage<dsl::FileError>(
                             ::testing::ContainsRegex(std::string(": .*") + cause)));
  }
}

TEST_F(MatrixMarketData, RefusesEveryInvalidFile) {
  int checked = 0;
  for (const auto& file : std::filesystem::directory_iterator(folder_ / "mm-format/invalid")) {
    const auto names_the_file =
        ::testing::ThrowsMessage<dsl::FileError>(::testing::StartsWith(file.path().string() + ":"));
    EXPECT_THAT([&] { dsl::read_sparse<double>(file.path()); }, names_the_file);
    EXPECT_THAT([&] { dsl::read_dense<float>(file.path()); }, names_the_file);
    ++checked;
  }
  EXPECT_GT(checked, 0);
}

}  // namespace
}  // namespace market_data_test
