// The Matrix Market reader, on small files written here.
#include <cmath>
#include <limits>
#include <string>

#include "io/fixture.hpp"

namespace matrix_market_test {
namespace {

using namespace file_test;

std::string with_banner(const std::string& keywords, const std::string& body) {
  return "%%MatrixMarket matrix " + keywords + "\n" + body;
}

std::string real_entries(const std::string& body) {
  return with_banner("coordinate real general", body);
}

class MatrixMarket : public FileTest {
 protected:
  void expect_read(const std::string& text, const Rows& expected) const {
    SCOPED_TRACE(text);
    const std::string file = file_with(text);
    EXPECT_EQ(rows_of(dsl::read_sparse<double>(file)), expected);
    EXPECT_EQ(rows_of(dsl::read_sparse<float>(file)), expected);
    EXPECT_EQ(rows_of(dsl::read_dense<double>(file)), expected);
    EXPECT_EQ(rows_of(dsl::read_dense<float>(file)), expected);
  }

  template <class T = double>
  void expect_refused(const std::string& text, int line, const std::string& cause) const {
    SCOPED_TRACE(text);
    const std::string file = file_with(text), place = file + ":" + std::to_string(line);
    expect_error([&] { dsl::read_sparse<T>(file); }, place, cause);
    expect_error([&] { dsl::read_dense<T>(file); }, place, cause);
  }

  template <class T>
  T value_of(const std::string& word) const {
    return dsl::read_dense<T>(file_with(with_banner("array real general", "1 1\n" + word)))(0, 0);
  }
};

TEST_F(MatrixMarket, ReadsCoordinatesOfEveryField) {
  expect_read(real_entries("2 3 2\n2 1 -4\n1 3 2.5\n"), {{0, 0, 2.5}, {-4, 0, 0}});
  expect_read(with_banner("coordinate integer general", "1 2 1\n1 2 -7\n"), {{0, -7}});
  expect_read(with_banner("coordinate pattern general", "2 2 2\n1 2\n2 2"), {{0, 1}, {0, 1}});
}

TEST_F(MatrixMarket, ReadsArraysColumnByColumn) {
  expect_read(with_banner("array real general", "2 3\n1\n2\n3\n4\n5\n6"), {{1, 3, 5}, {2, 4, 6}});
  expect_read(with_banner("array integer symmetric", "2 2\n1\n2\n3\n"), {{1, 2}, {2, 3}});
  expect_read(with_banner("array real skew-symmetric", "3 3\n1\n2\n3\n"),
              {{0, -1, -2}, {1, 0, -3}, {2, 3, 0}});
}

TEST_F(MatrixMarket, MirrorsEntriesFromEitherTriangle) {
  expect_read(with_banner("coordinate real symmetric", "3 3 3\n1 1 5\n2 1 2\n2 3 7\n"),
              {{5, 2, 0}, {2, 0, 7}, {0, 7, 0}});
  expect_read(with_banner("coordinate real skew-symmetric", "2 2 1\n1 2 3\n"), {{0, 3}, {-3, 0}});
  expect_read(with_banner("coordinate real hermitian", "2 2 1\n2 1 3\n"), {{0, 3}, {3, 0}});
}

TEST_F(MatrixMarket, SumsDuplicatesAndKeepsZeros) {
  const std::string text = real_entries("2 2 3\n1 2 2\n2 1 0\n1 2 3\n");
  expect_read(text, {{0, 5}, {0, 0}});
  EXPECT_THAT(dsl::read_sparse<double>(file_with(text)).to_coo().values, ElementsAre(5, 0));
}

TEST_F(MatrixMarket, ReadsEmptyMatrices) {
  expect_read(real_entries("1 2 0\n"), {{0, 0}});
  expect_read(real_entries("0 0 0"), {});
  expect_read(with_banner("array real general", "2 0\n"), {{}, {}});
  expect_read(with_banner("array real skew-symmetric", "1 1\n"), {{0}});
}

TEST_F(MatrixMarket, KeepsColumnIndicesPast32Bits) {
  const auto path = file_with(real_entries("1 5000000000 1\n1 4999999999 2\n"));
  EXPECT_THAT(dsl::read_sparse<float>(path).to_coo().cols, ElementsAre(4'999'999'998));
}

TEST_F(MatrixMarket, ToleratesHowPeopleAndSystemsWriteText) {
  for (const std::string& text : {
           "\xEF\xBB\xBF" + real_entries("1 2 1\n1 2 3\n"),
           "\n  " + real_entries("\n% a\n\n 1\t2  1 \n  % b\n\t+1 02 3 % c\n\n% d\n \n"),
           std::string("%%MatrixMarket matrix coordinate real general\r\n1 2 1\r\n1 2 3\r\n"),
           std::string("%%MatrixMarket matrix coordinate real general\r%\r1 2 1\r1 2 3\r"),
           std::string("%matrixmarket MATRIX Coordinate DOUBLE General\n1 2 1\n1 2 3"),
       }) {
    expect_read(text, {{0, 3}});
  }
}

TEST_F(MatrixMarket, ReadsEverySpellingOfANumber) {
  expect_read(with_banner("array real general", "1 8\n.25\n-.5\n3.\n+1\n1E2\n25e-2\n1.5D+1\n5d-1"),
              {{0.25, -0.5, 3, 1, 100, 0.25, 15, 0.5}});
  EXPECT_EQ(value_of<double>("-Inf"), -std::numeric_limits<double>::infinity());
  EXPECT_TRUE(std::isnan(value_of<float>("NaN")));
  EXPECT_TRUE(std::signbit(value_of<double>("-0")));
}

TEST_F(MatrixMarket, RoundsOnceAndUnderflowsGradually) {
  // By way of double, this would fall on a tie and round down to 1.
  EXPECT_EQ(value_of<float>("1.00000005960464477539062501"), std::nextafter(1.0F, 2.0F));
  EXPECT_EQ(value_of<double>("5e-324"), std::numeric_limits<double>::denorm_min());
  EXPECT_EQ(value_of<float>("1e-60"), 0);
  EXPECT_EQ(value_of<double>("1D-400"), 0);
  EXPECT_TRUE(std::signbit(value_of<double>("-1e-99999999999")));
}

TEST_F(MatrixMarket, RefusesBadBanners) {
  expect_refused("", 1, "empty");
  expect_refused("1 2\n2 3\n", 1, "not a Matrix Market file");
  expect_refused("BZh9", 1, "bzip2");
  expect_refused("\xFF\xFE%", 1, "UTF-16");
  expect_refused("%%MatrixMarket vector array real general\n", 1, "'vector'");
  expect_refused(with_banner("csr real general", ""), 1, "'csr'");
  expect_refused(with_banner("coordinate real", ""), 1, "the banner ends");
  expect_refused(with_banner("coordinate real general symmetric", ""), 1, "'symmetric'");
  expect_refused(with_banner("coordinate complex general", "1 1 1\n1 1 1 0\n"), 1, "complex");
  expect_refused(with_banner("coordinate pattern skew-symmetric", "1 1 0\n"), 1, "skew");
  expect_refused(with_banner("array pattern general", "1 1\n"), 1, "'pattern'");
}

TEST_F(MatrixMarket, RefusesBadSizes) {
  expect_refused(real_entries("% only this\n"), 2, "before the size line");
  expect_refused(real_entries("2 2\n"), 2, "the number of entries is missing");
  expect_refused(real_entries("2 -2 0\n"), 2, "negative");
  expect_refused(real_entries("99999999999999999999 2 0\n"), 2, "64 bits");
  expect_refused(with_banner("array real general", "1 1 1\n5\n"), 2, "should end");
  expect_refused(with_banner("coordinate real symmetric", "2 3 0\n"), 2, "2 x 3");
}

TEST_F(MatrixMarket, RefusesSizesThatTheFileCannotHold) {
  expect_refused(real_entries("9 9 9000000000000000000\n1 1 1\n"), 2, "only 6 bytes");
  expect_refused(real_entries("9 9 2\n1 1 1"), 2, "only 5 bytes");
  expect_refused(with_banner("array real symmetric", "3000000000 3000000000\n1\n"), 2, "2 bytes");
  expect_refused(with_banner("array real general", "4294967296 4294967296\n1\n"), 2, "no file");

  const std::string file = file_with(real_entries("9223372036854775807 9 0"));
  expect_error<dsl::MemoryError>([&] { dsl::read_sparse<float>(file); }, file, "the limit");
  expect_error<dsl::MemoryError>([&] { dsl::read_dense<float>(file); }, file, "the limit");
}

TEST_F(MatrixMarket, RefusesTheWrongNumberOfEntries) {
  expect_refused(real_entries("2 2 2\n1 1 1.0000000\n"), 3, "after 1 of its 2 entries");
  expect_refused(real_entries("2 2 1\n1 1 1\n\n2 2 1\n"), 5, "goes on");
}

TEST_F(MatrixMarket, RefusesBadEntries) {
  expect_refused(real_entries("2 3 1\n0 1 1\n"), 3, "row index is 0, outside the range 1 to 2");
  expect_refused(real_entries("2 3 1\r\n1 4 1\r\n"), 3, "column index is 4");
  expect_refused(real_entries("2 3 1\n1 2.5 1\n"), 3, "'2.5'");
  expect_refused(real_entries("2 3 1\n1 2   \n"), 3, "the value is missing");
  expect_refused(real_entries("2 3 1\n1 2 3 4\n"), 3, "'4'");
  expect_refused(with_banner("coordinate pattern general", "1 1 1\n1 1 5\n"), 3, "'pattern'");
  expect_refused(with_banner("coordinate integer general", "1 1 1\n1 1 1.5\n"), 3, "'integer'");
}

TEST_F(MatrixMarket, RefusesValuesThatItWouldMisread) {
  for (const std::string word : {"1,5", "1.5x", "1e", "0x10", "+-1", "+", "1.0+100", "one"}) {
    expect_refused(real_entries("1 1 1\n1 1 " + word), 3, "'" + word + "', which is not a number");
  }
  expect_refused(real_entries("1 1 1\n1 1 1e310"), 3, "range of double");
  expect_refused<float>(real_entries("1 1 1\n1 1 -1D39"), 3, "range of float");
  expect_refused(real_entries("1 1 1\n1 1 \x1B[2J"), 3, "'\\x1B[2J'");
}

TEST_F(MatrixMarket, RefusesEntriesThatContradictTheSymmetry) {
  expect_refused(with_banner("coordinate real symmetric", "2 2 3\n1 1 1\n1 2 4\n2 1 4\n"), 4,
                 "both (1, 2) and (2, 1)");
  expect_refused(with_banner("coordinate real skew-symmetric", "2 2 1\n2 2 4\n"), 3, "diagonal");
}

TEST_F(MatrixMarket, NamesAPathThatCannotBeRead) {
  for (const std::string& file : {path(""), path("no/such.mtx")}) {
    expect_error([&] { dsl::read_sparse<float>(file); }, file, "cannot be read: ");
  }
  const std::string file = file_with(real_entries("0 0 0"));
  expect_error([&] { dsl::read_sparse<float>(file + '\0' + "x"); }, file, "NUL");
}

}  // namespace
}  // namespace matrix_market_test
