// .safetensors files, and 16-bit elements in every format.
#include <sys/stat.h>

#include <cstdint>
#include <thread>

#include "dsl/dsl.hpp"
#include "fixture.hpp"
#include "packing.hpp"

namespace file_test {
namespace {

template <class Tensor>
Rows rows_in_double(const Tensor& tensor) {
  return rows_of(dsl::eval(tensor.template cast<double>()));
}

std::string safetensors_of(const std::string& header, const std::string& data) {
  return little_endian(header.size(), 8) + header + data;
}

/// The bytes that this process has read from files so far.
Index bytes_read() {
  std::string label;
  Index count = -1;
  std::ifstream("/proc/self/io") >> label >> count;
  return count;
}

struct Safetensors : FileTest {
  void expect_refused(const std::string& entry, const std::string& cause) const {
    const std::string file = file_with(safetensors_of(R"({"w": )" + entry + "}", "12345678"));
    expect_error([&] { dsl::read_dense<float>(file, "w"); }, file, cause);
  }
};

TEST_F(Safetensors, AreReadAsTheirOwnLibraryWritesThem) {
  const std::string file = sample("tensors.safetensors");
  for (const char* name : {"f64", "f32", "f16", "layer.0.bf16"}) {
    EXPECT_EQ(rows_of(dsl::read_dense<float>(file, name)), sample_rows()) << name;
    EXPECT_EQ(rows_in_double(dsl::read_dense<dsl::half>(file, name)), sample_rows()) << name;
    EXPECT_EQ(rows_in_double(dsl::read_dense<dsl::bfloat16>(file, name)), sample_rows()) << name;
  }
  EXPECT_EQ(rows_of(dsl::read_batch<double>(file, "counting")[1]), (Rows{{4, 5}, {6, 7}}));
  EXPECT_EQ(rows_of(dsl::read_dense<double>(file, "flags")), (Rows{{1}, {0}}));
  EXPECT_EQ(dsl::read_dense<double>(file, "empty").cols(), 3);
  expect_error([&] { dsl::read_dense<float>(file); }, file, "name the tensor");
  expect_error([&] { dsl::read_dense<float>(file, "f8"); }, file, "has no 'f8'");
  expect_error([&] { dsl::read_dense<float>(file, "counting"); }, file, "read_batch");
}

TEST_F(Safetensors, AreReadFromAPipe) {
  const std::string pipe = path("pipe");
  ASSERT_EQ(mkfifo(pipe.c_str(), S_IRUSR | S_IWUSR), 0);
  const std::jthread writer(
      [&] { std::ofstream(pipe) << contents_of(sample("tensors.safetensors")); });
  EXPECT_EQ(rows_of(dsl::read_dense<float>(pipe, "f16")), sample_rows());
}

TEST_F(Safetensors, AreNotTakenForGzipByTheirLength) {
  std::string header = R"({"w": {"dtype": "U8", "shape": [], "data_offsets": [0, 1]}})";
  header.resize(0x8b1f, ' ');
  EXPECT_EQ(rows_of(dsl::read_dense<float>(file_with(safetensors_of(header, "\7")))), (Rows{{7}}));
}

TEST_F(Safetensors, RefuseWhatIsWrong) {
  expect_refused("", "not a JSON object");
  expect_refused("[]", "lacks 'dtype'");
  expect_refused(R"({"dtype": "F8_E4M3"})", "'F8_E4M3' is not supported");
  expect_refused(R"({"dtype": "F32", "shape": [-1]})", "'shape' is not a list of whole numbers");
  expect_refused(R"({"dtype": "F32", "shape": [2], "data_offsets": [0, 4]})", "do not span");
  expect_refused(R"({"dtype": "U8", "shape": [1099511627776], "data_offsets": [0, 1099511627776]})",
                 "only 8 follow");
  const std::string file = file_with(little_endian(Index{1} << 40, 8) + "{}");
  expect_error([&] { dsl::read_dense<float>(file); }, file, "claims 1099511627776 bytes");
}

TEST_F(Safetensors, AreRefusedIfCutShortAfterTheChosenTensor) {
  const std::string header = R"({"a": {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]},
                                 "b": {"dtype": "U8", "shape": [2], "data_offsets": [1, 3]}})";
  EXPECT_EQ(rows_of(dsl::read_dense<float>(file_with(safetensors_of(header, "\1\2\3")), "a")),
            (Rows{{1}}));
  const std::string cut = file_with(safetensors_of(header, "\1\2"));
  expect_error([&] { dsl::read_dense<float>(cut, "a"); }, cut,
               "b: its header claims bytes up to 3");
}

TEST_F(Safetensors, OneMemberCostsItsOwnSizeAndSoInANpz) {
  const std::string filler(2'000'000, 'x'), seven = "\7";
  const std::string tensors = safetensors_of(
      R"({"a": {"dtype": "U8", "shape": [2000000], "data_offsets": [0, 2000000]},
          "b": {"dtype": "U8", "shape": [1], "data_offsets": [2000000, 2000001]}})",
      filler + seven);
  const std::string arrays =
      zip_of({{"a.npy", npy_of("|u1", "2000000,", filler)}, {"b.npy", npy_of("|u1", "1,", seven)}});
  for (const std::string& bytes : {tensors, arrays}) {
    const std::string file = file_with(bytes);
    const Index before = bytes_read();
    if (before < 0) GTEST_SKIP() << "this system does not count a process's reads";
    EXPECT_EQ(rows_of(dsl::read_dense<float>(file, "b")), (Rows{{7}}));
    EXPECT_LT(bytes_read() - before, 200'000);
  }
}

struct Floats16Files : FileTest {
  template <class Narrow>
  void expect_round_trips() const {
    const auto dense = dsl::Matrix<Narrow>::randn(30, 20, 1).block(1, 1, 20, 10);
    const auto sparse = prune(relu(dense));
    for (const char* name : {"a.npy", "a.npz", "a.mtx"}) {
      dsl::write(path(name), dense);
      EXPECT_EQ(rows_in_double(dsl::read_dense<Narrow>(path(name))), rows_in_double(dense)) << name;
    }
    for (const char* name : {"a.npz", "a.mtx.gz"}) {
      dsl::write(path(name), sparse);
      EXPECT_EQ(dsl::read_sparse<Narrow>(path(name)).to_coo().values, sparse.to_coo().values)
          << name;
    }
  }
};

TEST_F(Floats16Files, ComeBackAsTheyWere) {
  expect_round_trips<dsl::half>();
  expect_round_trips<dsl::bfloat16>();
  dsl::write(path("a.npy"), dsl::Vector<dsl::half>{1, -2});
  EXPECT_THAT(contents_of(path("a.npy")), testing::HasSubstr("'<f2'"));
  EXPECT_THAT(contents_of(path("a.npy")),
              testing::EndsWith(bytes_of<std::uint16_t>({0x3c00, 0xc000})));
}

TEST_F(Floats16Files, AreRoundedOnceAndNeverOverflowSilently) {
  // Just above a tie, by less than `float` can hold; then 2048 + 1 + 1.
  const auto edges =
      dsl::read_edge_list<dsl::half>(file_with("0 0 2049.00001\n1 1 2048\n1 1 1\n1 1 1\n"));
  EXPECT_EQ(rows_in_double(edges), (Rows{{2050, 0}, {0, 2050}}));
  for (const std::string& bytes :
       {npy_of("<i4", "1,", bytes_of<int>({70'000})),
        std::string("%%MatrixMarket matrix array real general\n1 1\n7e4\n")}) {
    const std::string file = file_with(bytes);
    expect_error([&] { dsl::read_dense<dsl::half>(file); }, file, "outside the range of half");
  }
}

}  // namespace
}  // namespace file_test
