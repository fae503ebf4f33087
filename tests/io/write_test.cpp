// Writing files.
#include <sys/resource.h>

#include <bit>
#include <csignal>
#include <cstdint>
#include <limits>
#include <locale>
#include <memory>
#include <string>

#include "io/fixture.hpp"
#include "io/packing.hpp"

namespace write_test {
namespace {

using namespace file_test;
namespace fs = std::filesystem;

struct DecimalComma : std::numpunct<char> {
  char do_decimal_point() const override { return ','; }
  std::string do_grouping() const override { return "\1"; }
};

class Writing : public FileTest {
 protected:
  template <class Tensor>
  std::string written(const std::string& name, const Tensor& tensor) const {
    dsl::write(path(name), tensor);
    return path(name);
  }

  /// Special values, then bits of every kind, signalling NaNs among them.
  template <class T, class Bits>
  void expect_bits_to_return() const {
    using Limits = std::numeric_limits<T>;
    std::vector<T> values{-T{0},         Limits::infinity(),   -Limits::infinity(),
                          Limits::max(), Limits::denorm_min(), Limits::signaling_NaN(),
                          Limits::min(), -Limits::quiet_NaN()};
    for (std::uint64_t bits = 1; values.size() < 3000; bits = bits * 6364136223846793005 + 1) {
      values.push_back(std::bit_cast<T>(static_cast<Bits>(bits >> (64 - 8 * sizeof(T)))));
    }
    const auto expect_values = [&](const auto& tensor, const char* name) {
      ASSERT_EQ(tensor.rows(), 50) << name;
      ASSERT_EQ(tensor.cols(), 60) << name;
      EXPECT_TRUE(bytes_of<T>({tensor.data(), tensor.data() + 3000}) == bytes_of(values)) << name;
    };
    const auto dense = dsl::Matrix<T>::view(values.data(), 50, 60, 60, 1);
    for (const char* name : {"a.mtx", "a.mtx.gz", "a.npy", "A.NPZ"}) {
      expect_values(dsl::read_dense<T>(written(name, dense)), name);
    }
    const auto sparse = dsl::read_sparse<T>(path("a.mtx"));
    for (const char* name : {"s.mtx", "s.mtx.gz", "s.npz"}) {
      expect_values(dsl::read_sparse<T>(written(name, sparse)), name);
      expect_values(dsl::read_dense<T>(path(name)), name);
    }
  }
};

TEST_F(Writing, GivesValuesBackBitForBit) {
  expect_bits_to_return<float, std::uint32_t>();
  expect_bits_to_return<double, std::uint64_t>();
}

TEST_F(Writing, GivesWhatOtherProgramsExpect) {
  const dsl::Matrix<double> matrix{{0, 1.5, 0}, {-2, 0, 4}};
  const auto sparse = dsl::Sparse<double>::from_dense(matrix);
  EXPECT_EQ(contents_of(written("a.npy", matrix)), contents_of(sample("matrix.npy")));
  written("a.npz", sparse);
  for (const char* array : {"data", "indices", "indptr", "shape", "_is_array"}) {
    EXPECT_EQ(rows_of(dsl::read_dense<double>(path("a.npz"), array)),
              rows_of(dsl::read_dense<double>(sample("csr.npz"), array)));
  }
  EXPECT_EQ(contents_of(written("a.mtx", dsl::Matrix<float>{{5, -2}, {2, 0.1F}})),
            "%%MatrixMarket matrix array real general\n2 2\n5\n2\n-2\n0.1\n");

  const std::locale usual = std::locale::global({std::locale(), new DecimalComma});
  const auto wide = dsl::Sparse<double>::from_coo(2, 5'000'000'000, {1}, {4'999'999'999}, {1.5});
  EXPECT_EQ(contents_of(written("a.mtx", wide)),
            "%%MatrixMarket matrix coordinate real general\n2 5000000000 1\n2 5000000000 1.5\n");
  for (const std::string& file : {path("a.mtx"), written("a.npz", wide)}) {
    EXPECT_EQ(dsl::read_sparse<double>(file)(1, 4'999'999'999), 1.5);
  }
  std::locale::global(usual);
}

TEST_F(Writing, TakesEveryShapeAndLayout) {
  const float data[] = {1, 2, 3, 4, 5, 6, 7, 8};
  const auto by_columns = dsl::Matrix<float>::view(data, 2, 3, 1, 2);
  for (const char* name : {"a.mtx", "a.npy", "a.npz"}) {
    const auto back = [&](const auto& tensor) {
      return rows_of(dsl::read_dense<double>(written(name, tensor)));
    };
    EXPECT_EQ(back(by_columns), (Rows{{1, 3, 5}, {2, 4, 6}})) << name;
    EXPECT_EQ(back(dsl::Vector<float>::view(data + 4, 3, -2)), (Rows{{5}, {3}, {1}})) << name;
    EXPECT_EQ(back(dsl::Scalar<float>(7)), Rows{{7}}) << name;
    EXPECT_EQ(back(dsl::Matrix<float>::zeros(2, 0)), (Rows{{}, {}})) << name;
  }
  EXPECT_EQ(rows_of(dsl::read_dense<float>(written("a.npy", by_columns.t()))),
            (Rows{{1, 2}, {3, 4}, {5, 6}}));
  for (const char* name : {"a.mtx", "a.npz"}) {
    const auto empty = dsl::Sparse<float>::from_coo(1, 2, {}, {}, {});
    EXPECT_EQ(rows_of(dsl::read_sparse<float>(written(name, empty))), (Rows{{0, 0}})) << name;
  }
  const auto batch = dsl::Batch<float>::view(data, 2, 1, 3, 1, 0, 2);
  for (const char* name : {"a.npy", "a.npz"}) {
    EXPECT_EQ(rows_of(dsl::read_batch<float>(written(name, batch))[1]), (Rows{{2, 4, 6}})) << name;
  }

  const auto expect_refused = [&](const char* name, const auto& tensor, const char* cause) {
    expect_error([&] { written(name, tensor); }, path(name), cause);
    EXPECT_FALSE(fs::exists(path(name)));
  };
  expect_refused("b.csv", by_columns, "must end in .mtx, .mtx.gz, .npy or .npz");
  expect_refused("b.npy", dsl::Sparse<float>::identity(2), ".dense()");
  expect_refused("b.mtx", batch, "one matrix");
  expect_refused("b.npz", dsl::SparseBatch<float>(), "B[k]");
  expect_refused("no/folder.npy", by_columns, "cannot be written: No such file");
}

TEST_F(Writing, LeavesTheOldFileWholeIfItFails) {
  const auto large = dsl::Matrix<double>::random(40, 40, 1);
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit full_disk{1000, usual.rlim_max};
  const auto usual_handler = std::signal(SIGXFSZ, SIG_IGN);
  for (const char* name : {"a.mtx", "a.mtx.gz", "a.npy", "a.npz"}) {
    const auto write_to_full_disk = [&] {
      const std::unique_ptr<rlimit, void (*)(rlimit*)> restore(
          &usual, [](rlimit* limit) { setrlimit(RLIMIT_FSIZE, limit); });
      setrlimit(RLIMIT_FSIZE, &full_disk);
      written(name, large);
    };
    expect_error(write_to_full_disk, file_with("old", name), "cannot be written: File too large");
    EXPECT_EQ(contents_of(path(name)), "old");
  }
  std::signal(SIGXFSZ, usual_handler);
  EXPECT_EQ(std::distance(fs::directory_iterator(path("")), {}), 4);

  // One that succeeds keeps the link to the file, and its permissions.
  fs::permissions(path("a.npy"), fs::perms::owner_all);
  fs::create_symlink("a.npy", path("link.npy"));
  EXPECT_TRUE(fs::is_symlink(written("link.npy", large)));
  EXPECT_EQ(dsl::read_dense<double>(path("a.npy")).rows(), 40);
  EXPECT_EQ(fs::status(path("a.npy")).permissions(), fs::perms::owner_all);
  fs::create_directory(path("folder.npy"));
  expect_error([&] { written("folder.npy", large); }, path("folder.npy"), "Is a directory");
}

#ifdef SPARSEFUSE_TESTS_HAVE_A_GPU
using GpuFiles = Writing;

TEST_F(GpuFiles, GoFromAndToTheDevice) {
  const auto dense = dsl::Matrix<float>{{0, 1.5, 0}, {-2, 0, 4}};
  const auto sparse = dsl::Sparse<float>::from_dense(dense, dsl::cuda());
  for (const char* name : {"a.mtx", "a.npz"}) {
    const auto back = dsl::read_sparse<float>(written(name, sparse), dsl::cuda());
    EXPECT_EQ(back.device(), dsl::cuda());
    EXPECT_EQ(rows_of(back), sample_rows());
  }
  const auto part = dense.to(dsl::cuda()).block(0, 1, 2, 2);
  const auto back = dsl::read_dense<float>(written("a.npy", part), dsl::cuda());
  EXPECT_EQ(back.device(), dsl::cuda());
  EXPECT_EQ(rows_of(back.to(dsl::cpu())), (Rows{{1.5, 0}, {0, 4}}));
}
#endif

}  // namespace
}  // namespace write_test
