// Text that is long enough to be cut into blocks and shared among threads.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>

#include "dsl/runtime.hpp"
#include "io/fixture.hpp"
#include "io/resources.hpp"

namespace large_text_test {
namespace {

using namespace file_test;

class LargeText : public FileTest {
 protected:
  ~LargeText() override { dsl::set_num_threads(usual_threads_); }

  const std::size_t block_ = dsl::detail::io::text_block_bytes();
  std::mt19937_64 random_{1};

 private:
  const int usual_threads_ = dsl::num_threads();
};

TEST_F(LargeText, GivesOneMatrixWithAnyNumberOfThreads) {
  constexpr Index n = 900, count = 45'000;
  std::vector<Index> rows, cols;
  std::vector<double> values;
  std::string lines;
  for (Index entry = 0; entry < count; ++entry) {
    rows.push_back(entry % 9 == 0 ? n : 1 + static_cast<Index>(random_() % n));  // one is long
    cols.push_back(1 + static_cast<Index>(random_() % n));
    values.push_back(std::ldexp(static_cast<double>(random_()), -60));
    lines += fmt::format("{:8} {:8} {}\n", rows.back(), cols.back(), values.back());
  }
  ASSERT_GT(lines.size(), 3 * block_);
  // The sums of duplicates depend on their order.
  dsl::Coo<double> expected =
      dsl::Sparse<double>::from_coo(n + 1, n + 1, rows, cols, values).to_coo();
  const auto expect_entries = [&](const dsl::Coo<double>& found) {
    EXPECT_TRUE(found.rows == expected.rows && found.cols == expected.cols &&
                found.values == expected.values);
  };
  dsl::set_num_threads(3);
  expect_entries(dsl::read_edge_list<double>(file_with(lines)).to_coo());

  for (Index& row : expected.rows) --row;
  for (Index& col : expected.cols) --col;
  const std::string file = file_with(fmt::format(
      "%%MatrixMarket matrix coordinate real general\n{0} {0} {1}\n{2}", n, count, lines));
  for (const int threads : {1, 4}) {
    dsl::set_num_threads(threads);
    expect_entries(dsl::read_sparse<double>(file).to_coo());
  }
}

TEST_F(LargeText, NamesTheLineOfItsFirstFault) {
  dsl::set_num_threads(3);
  const auto expect_fault = [&](const std::string& text, int line, const std::string& cause) {
    expect_error([&] { dsl::read_sparse<float>(file_with(text)); },
                 fmt::format("{}:{}", path("input"), line), cause);
  };
  // The first block ends between a CR and its LF, and a later line is longer than a block.
  std::string start = "%%MatrixMarket matrix coordinate real symmetric\r\n%";
  start.resize(block_ - 1, '-');
  const std::string filler = "%" + std::string(block_, '-') + "\r\n";
  start += "\r\n2 2 2\r\n2 1 1\r\n" + filler;
  expect_fault(start + "1 x 1\r\n" + filler + "1 y 1\r\n", 6, "'x'");
  expect_fault(start + "1 1 1\r\n" + filler + "2 2 1\r\n1 y 1\r\n", 8, "goes on");
  expect_fault(start + "1 2 1\r\n", 6, "both (1, 2) and (2, 1)");
  expect_fault(start, 5, "after 1 of its 2 entries");
}

TEST_F(LargeText, HasItsNumbersRoundedAsTheCLibraryDoes) {
  std::vector<double> doubles;
  std::vector<float> floats;
  std::string wide_lines, narrow_lines;
  constexpr int count = 10'000;
  for (int at = 0; at < count; ++at) {
    // A number with one bit too many is a tie, or next to one once it is cut to 19 digits.
    const int bits = at % 3 == 0 ? 25 : at % 3 == 1 ? 54 : 64;
    const auto significand = static_cast<long double>(random_() >> (64 - bits) | 1);
    const auto word = [&](int least, int most) {
      const int exponent = least + static_cast<int>(random_() % (most - least));
      std::string text(40, '\0');
      text.resize(std::snprintf(text.data(), text.size(), "%.*Lg\n", at % 2 == 0 ? 19 : at % 22,
                                std::ldexp(significand, exponent - bits)));
      return text;
    };
    const std::string wide = word(-1080, 1023), narrow = word(-155, 127);
    doubles.push_back(std::strtod(wide.c_str(), nullptr));
    floats.push_back(std::strtof(narrow.c_str(), nullptr));
    wide_lines += wide;
    narrow_lines += narrow;
  }
  const std::string header = fmt::format("%%MatrixMarket matrix array real general\n{} 1\n", count);
  const auto wide = dsl::read_dense<double>(file_with(header + wide_lines));
  const auto narrow = dsl::read_dense<float>(file_with(header + narrow_lines));
  EXPECT_TRUE(std::equal(doubles.begin(), doubles.end(), wide.data()));
  EXPECT_TRUE(std::equal(floats.begin(), floats.end(), narrow.data()));
}

}  // namespace
}  // namespace large_text_test
