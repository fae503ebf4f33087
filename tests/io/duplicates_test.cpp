// Entries that share a position, in factories and readers.
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "io/fixture.hpp"
#include "io/packing.hpp"

namespace duplicates_test {
namespace {

using namespace file_test;

class Duplicates : public FileTest {
 protected:
  /// What each factory and reader makes of `terms`, all at one position.
  template <class T>
  std::vector<T> sums_of(const std::vector<T>& terms) const {
    const Index count = std::ssize(terms);
    const std::vector<Index> zeros(count);
    std::string edges,
        entries = fmt::format("%%MatrixMarket matrix coordinate real general\n1 1 {}\n", count);
    for (const T term : terms) {
      edges += fmt::format("0 0 {}\n", term);
      entries += fmt::format("1 1 {}\n", term);
    }
    const std::string length = fmt::format("{},", count);
    const std::string indices = npy_of("<i8", length, bytes_of(zeros));
    const std::string archive =
        zip_of({{"format.npy", npy_of("|S3", "", "coo")},
                {"shape.npy", npy_of("|u1", "2,", "\1\1")},
                {"row.npy", indices},
                {"col.npy", indices},
                {"data.npy", npy_of(fmt::format("<f{}", sizeof(T)), length, bytes_of(terms))}});
    return {dsl::Sparse<T>::from_coo(1, 1, zeros, zeros, terms)(0, 0),
            dsl::Sparse<T>::from_csr(1, 1, {0, count}, zeros, terms)(0, 0),
            dsl::read_edge_list<T>(file_with(edges))(0, 0),
            dsl::read_sparse<T>(file_with(entries))(0, 0),
            dsl::read_dense<T>(file_with(entries))(0, 0),
            dsl::read_sparse<T>(file_with(archive))(0, 0),
            dsl::read_batch<T>(file_with(archive))(0, 0, 0)};
  }

  template <class T>
  void expect_accurate_sums() const {
    using testing::Each;
    constexpr T infinity = std::numeric_limits<T>::infinity();
    const T absorbs_one = std::ldexp(T{1}, std::numeric_limits<T>::digits);
    std::vector<T> terms(1001, 1);
    terms.front() = absorbs_one;
    EXPECT_THAT(sums_of(terms), Each(absorbs_one + 1000));
    EXPECT_THAT(sums_of<T>({1, 1e30F, 1, -1e30F}), Each(2));
    EXPECT_THAT(sums_of<T>({1, infinity, 1}), Each(infinity));
    for (const T sum : sums_of<T>({-0.0F, -0.0F})) EXPECT_TRUE(sum == 0 && std::signbit(sum));
  }
};

TEST_F(Duplicates, LoseNoSmallTerms) {
  expect_accurate_sums<float>();
  expect_accurate_sums<double>();
}

TEST_F(Duplicates, AreCountedPastThePrecisionOfFloat) {
  const std::vector<std::int32_t> zeros(20'000'000);
  const std::vector<float> ones(zeros.size(), 1);
  EXPECT_EQ(dsl::Sparse<float>::from_coo(1, 1, zeros, zeros, ones)(0, 0), 20'000'000);
}

}  // namespace
}  // namespace duplicates_test
