// Reading a run of a file's rows gives those rows of reading it whole.
#include <sys/stat.h>

#include <bit>
#include <numeric>
#include <random>
#include <thread>

#include "fixture.hpp"
#include "io/read.hpp"
#include "io/streams/file.hpp"
#include "io/streams/tar.hpp"
#include "packing.hpp"
#include "runtime/memory/memory_limit.hpp"

namespace rows_test {
namespace {

using namespace file_test;
namespace io = dsl::detail::io;

template <class Tensor>
Tensor some_rows(const std::string& file, io::RowRange rows, int readers = 2) {
  return dsl::detail::Internals::wrap<Tensor>(io::read_rows(
      file, dsl::detail::dtype_of<typename Tensor::value_type>, Tensor::kind, dsl::cpu(),
      [rows](Index) { return rows; }, readers));
}

template <class T>
Index bits_of(T value) {
  return std::bit_cast<Index>(static_cast<double>(value));
}

/// The row, the column and the bits of each stored value.
template <class T>
std::vector<Index> listing(const dsl::Sparse<T>& matrix, io::RowRange rows) {
  const dsl::Coo<T> entries = matrix.to_coo();
  std::vector<Index> list;
  for (std::size_t e = 0; e < entries.values.size(); ++e) {
    if (!rows.contains(entries.rows[e])) continue;
    list.insert(list.end(),
                {entries.rows[e] - rows.begin, entries.cols[e], bits_of(entries.values[e])});
  }
  return list;
}

template <class T>
std::vector<Index> listing(const dsl::Matrix<T>& matrix, io::RowRange rows) {
  std::vector<Index> list;
  for (Index at = rows.begin * matrix.cols(); at < rows.end * matrix.cols(); ++at)
    list.push_back(bits_of(matrix.data()[at]));
  return list;
}

template <class Tensor>
void expect_rows_of(const Tensor& whole, const std::string& file) {
  const Index n = whole.rows();
  for (const io::RowRange rows : std::initializer_list<io::RowRange>{{0, 0},
                                                                     {0, n / 3},
                                                                     {n / 3, n / 3},
                                                                     {n / 3, n - n / 3},
                                                                     {n - n / 3, n},
                                                                     {n, n},
                                                                     {0, n}}) {
    const auto part = some_rows<Tensor>(file, rows);
    ASSERT_EQ(part.rows(), rows.size());
    ASSERT_EQ(part.cols(), whole.cols());
    EXPECT_EQ(listing(part, {0, rows.size()}), listing(whole, rows)) << "from row " << rows.begin;
  }
}

void expect_dense_rows(const std::string& file) {
  expect_rows_of(dsl::read_dense<double>(file), file);
  expect_rows_of(dsl::read_dense<dsl::bfloat16>(file), file);
}

std::string market(const std::string& banner, const std::string& body) {
  return "%%MatrixMarket matrix " + banner + "\n" + body;
}

/// Entries of an 11 x 11 matrix, with many duplicates. If it is to be mirrored, each position is on
/// one side of the diagonal, which is not the same side for all.
std::string coordinates(const std::string& field, const std::string& symmetry) {
  std::mt19937 random;
  std::string lines;
  for (int count = 0; count < 150;) {
    const auto i = 1 + random() % 11, j = 1 + random() % 11;
    if (symmetry != "general" && (i < j) != ((i + j) % 3 == 0)) continue;
    if (symmetry == "skew-symmetric" && i == j) continue;
    lines += field == "pattern" ? fmt::format("{} {}\n", i, j)
                                : fmt::format("{} {} {}e-{}\n", i, j, random(), random() % 20);
    ++count;
  }
  return market(fmt::format("coordinate {} {}", field, symmetry), "11 11 150\n" + lines);
}

std::string array(const std::string& symmetry, int rows, int cols, int values) {
  std::string text = market("array real " + symmetry, fmt::format("{} {}\n", rows, cols));
  for (int value = 0; value < values; ++value) text += fmt::format("{}.1\n", value);
  return text;
}

std::string counting_npy(Index rows, Index cols, bool fortran) {
  std::vector<float> elements(rows * cols);
  std::iota(elements.begin(), elements.end(), 0);
  return npy_of("<f4", fmt::format("{}, {}", rows, cols), bytes_of(elements), fortran);
}

using SomeRows = FileTest;

TEST_F(SomeRows, OfMatrixMarketAreThoseOfTheWhole) {
  for (const std::string& text :
       {coordinates("real", "general"), coordinates("real", "symmetric"),
        coordinates("real", "skew-symmetric"), coordinates("pattern", "general"),
        coordinates("pattern", "symmetric"), array("general", 7, 4, 28), array("general", 7, 0, 0),
        array("general", 0, 3, 0), array("symmetric", 7, 7, 28),
        array("skew-symmetric", 7, 7, 21)}) {
    SCOPED_TRACE(text.substr(0, 64));
    const std::string tar = tar_member("a/a.mtx", text) + std::string(1024, '\0');
    for (const std::string& bytes : {text, gzip_of(text), gzip_of(tar)}) {
      const std::string file = file_with(bytes);
      expect_rows_of(dsl::read_sparse<double>(file), file);
      expect_rows_of(dsl::read_sparse<dsl::bfloat16>(file), file);
      expect_dense_rows(file);
    }
  }
}

TEST_F(SomeRows, OfNpyAreThoseOfTheWhole) {
  for (const bool fortran : {false, true}) {
    // Runs and gaps are both shorter and longer than what is read at a time.
    for (const auto& [rows, cols] : {std::pair{7, 4}, {7, 0}, {0, 4}, {3, 7000}, {27000, 2}})
      expect_dense_rows(file_with(counting_npy(rows, cols, fortran)));
    expect_dense_rows(file_with(gzip_of(counting_npy(5000, 3, fortran))));
    expect_dense_rows(file_with(npy_of(">i2", "3, 2", "abcdefghijkl", fortran)));
  }
  expect_dense_rows(file_with(npy_of("|u1", "6,", "abcdef")));
  expect_dense_rows(file_with(npy_of("|u1", "", "a")));
}

TEST_F(SomeRows, ComeFromAPipe) {
  ASSERT_EQ(mkfifo(path("pipe").c_str(), 0600), 0);
  const std::jthread writer([&] { std::ofstream(path("pipe")) << counting_npy(4, 2, true); });
  EXPECT_EQ(rows_of(some_rows<dsl::Matrix<float>>(path("pipe"), {1, 3})), (Rows{{1, 5}, {2, 6}}));
}

TEST_F(SomeRows, OfNpyAreReadWithoutTheOthers) {
  constexpr Index rows = Index{1} << 38;  // a tebibyte, which would take an hour to read
  const std::string header = npy_of("<f4", fmt::format("{},", rows), "");
  std::error_code too_large;
  std::filesystem::resize_file(file_with(header), header.size() + 4 * (rows - 1), too_large);
  if (too_large) GTEST_SKIP() << "the file system has no room for a large hole";
  std::ofstream(path("input"), std::ios::app) << bytes_of<float>({7});
  EXPECT_EQ(rows_of(some_rows<dsl::Matrix<float>>(path("input"), {rows - 2, rows})),
            (Rows{{0}, {7}}));
  EXPECT_EQ(rows_of(some_rows<dsl::Matrix<float>>(path("input"), {0, 1})), (Rows{{0}}));
}

TEST_F(SomeRows, NeedNoArrayOfTheWholeSize) {
  constexpr Index n = Index{1} << 50;
  const std::string file = file_with(
      market("coordinate real skew-symmetric", fmt::format("{0} {0} 2\n{0} 5 3\n2 1 4\n", n)));
  const dsl::Coo<double> last = some_rows<dsl::Sparse<double>>(file, {n - 2, n}).to_coo();
  EXPECT_THAT(last.rows, ElementsAre(1));
  EXPECT_THAT(last.cols, ElementsAre(4));
  const dsl::Coo<double> fifth = some_rows<dsl::Sparse<double>>(file, {4, 5}).to_coo();
  EXPECT_THAT(fifth.cols, ElementsAre(n - 1));
  EXPECT_THAT(fifth.values, ElementsAre(-3));
}

TEST_F(SomeRows, MayBeInAnArchiveThatOnlyAllTheReadersCanHold) {
  const Index bytes = dsl::detail::machine_memory() / 512 * 1024;
  const std::string size = little_endian(bytes, 11) + '\x80';
  std::error_code too_large;
  std::filesystem::resize_file(
      file_with(tar_member("a/a.mtx", "", '0', {size.rbegin(), size.rend()})), bytes + 512,
      too_large);
  if (too_large) GTEST_SKIP() << "the file system has no room for a large hole";
  io::FileSource alone(path("input")), one_of_three(path("input"), 3);
  EXPECT_THROW(io::TarReader(alone).next_file(), dsl::MemoryError);
  EXPECT_TRUE(io::TarReader(one_of_three).next_file());
}

TEST_F(SomeRows, HaveTheErrorsOfTheWhole) {
  const auto expect_refused = [&](const std::string& bytes, const std::string& line,
                                  const std::string& cause) {
    expect_error([&] { some_rows<dsl::Matrix<float>>(file_with(bytes), {1, 2}); },
                 path("input") + line, cause);
  };
  expect_refused(market("coordinate real general", "3 3 2\n2 1 1\n3 4 1\n"), ":4",
                 "column index is 4");
  expect_refused(market("coordinate real symmetric", "3 3 4\n3 2 1\n2 1 1\n2 3 1\n2 3 1\n"), ":5",
                 "both (2, 3) and (3, 2)");
  expect_refused(array("symmetric", 3, 3, 5), ":7", "after 5 of its 6 entries");
  expect_refused(npy_of("<f8", "3,", bytes_of<double>({0, 1e300, 0})), "", "element 1 is outside");
  expect_refused(gzip_of(npy_of("|u1", "3, 2", "a")), "", "after 1 of its 6 elements");
  expect_refused(gzip_of(npy_of("|u1", "3, 2", "abcde")), "", "after 5 of its 6 elements");
  expect_refused(npy_of("|u1", "3, 2", "abcdefg"), "", "goes on after the last element");
  expect_refused(zip_of({{"a.npy", counting_npy(3, 2, false)}}), "",
                 ".npz file is not read by rows");
  expect_refused(little_endian(2, 8) + "{}", "", ".safetensors file is not read by rows");
}

}  // namespace
}  // namespace rows_test
