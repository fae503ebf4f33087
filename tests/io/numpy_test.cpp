// Reading .npy and .npz files.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "io/fixture.hpp"
#include "io/packing.hpp"

namespace numpy_test {
namespace {

using namespace file_test;
using Arrays = std::map<std::string, std::string>;

std::string list_of(const std::vector<Index>& values) {
  return npy_of("<i8", fmt::format("{},", values.size()), bytes_of(values));
}

/// [[0, 5, 0], [6, 0, 7]] with an unsorted row, after some changes. An empty array is left out.
std::string scipy_file(Arrays arrays) {
  arrays.insert({{"format", npy_of("|S3", "", "csr")},
                 {"shape", list_of({2, 3})},
                 {"indptr", list_of({0, 1, 3})},
                 {"indices", list_of({1, 2, 0})},
                 {"data", list_of({5, 7, 6})}});
  std::vector<Member> members;
  for (const auto& [name, bytes] : arrays) {
    if (!bytes.empty()) members.push_back({name + ".npy", bytes});
  }
  return zip_of(members);
}

class NumpyFiles : public FileTest {
 protected:
  Rows rows_in(const std::string& bytes) const {
    return rows_of(dsl::read_dense<double>(file_with(bytes)));
  }

  void expect_refused(const std::string& bytes, const std::string& cause) const {
    expect_error([&] { dsl::read_dense<float>(file_with(bytes)); }, path("input"), cause);
  }
};

TEST_F(NumpyFiles, GiveIndicesInRowMajorOrder) {
  const auto read = [&](const std::string& bytes) {
    return dsl::read_indices(file_with(bytes)).to_vector();
  };
  const std::string edges = npy_of("|u1", "2, 2", std::string("\1\2\3\4"));
  std::string by_columns = edges;
  by_columns.replace(by_columns.find("False"), 5, "True ");
  EXPECT_THAT(read(edges), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(read(npy_of("<f4", "2,", bytes_of(std::vector{3.0F, 0.0F}))), ElementsAre(3, 0));
  EXPECT_THAT(read(by_columns), ElementsAre(1, 3, 2, 4));
  EXPECT_THAT(read(zip_of({{"ids.npy", list_of({(Index{1} << 60) + 1})}})),
              ElementsAre((Index{1} << 60) + 1));
  EXPECT_THAT(dsl::read_indices(file_with(scipy_file({})), "indptr").to_vector(),
              ElementsAre(0, 1, 3));
}

TEST_F(NumpyFiles, ThatHoldNoIndicesAreRefusedAsSuch) {
  const auto expect = [&]<class Error>(const std::string& bytes, const std::string& cause) {
    expect_error<Error>([&] { dsl::read_indices(file_with(bytes)); }, path("input"), cause);
  };
  expect.operator()<dsl::FileError>(npy_of("<f8", "2,", bytes_of(std::vector{1.0, 2.5})),
                                    "element 1 is 2.5");
  expect.operator()<dsl::FileError>(npy_of("|b1", "1,", "\1"), "not an integer type");
  expect.operator()<dsl::FileError>(scipy_file({}), "name the array");
  expect.operator()<dsl::FileError>("1 2 3\n", "none of those");
  expect.operator()<dsl::IndexError>(list_of({4, -1}), "-1, at position 1, is negative");
}

TEST_F(NumpyFiles, AreReadAsNumpyAndScipyWroteThem) {
  EXPECT_EQ(rows_of(dsl::read_dense<float>(sample("matrix.npy"))), sample_rows());
  EXPECT_EQ(rows_of(dsl::read_dense<double>(sample("fortran_big_endian.npy"))),
            (Rows{{1, 2, 3}, {4, 5, 6}}));
  for (const char* name : {"csr.npz", "csc.npz", "coo.npz"}) {
    EXPECT_EQ(rows_of(dsl::read_sparse<double>(sample(name))), sample_rows()) << name;
    EXPECT_EQ(rows_of(dsl::read_dense<float>(sample(name))), sample_rows()) << name;
  }
  const std::string two = sample("two_arrays.npz"), one = sample("matrix.npy");
  EXPECT_EQ(rows_of(dsl::read_dense<double>(two, "second")), (Rows{{7}, {8}, {9}}));
  EXPECT_EQ(dsl::read_batch<float>(two, "zeros").rows(), 1000);
  expect_error([&] { dsl::read_dense<float>(two); }, two, "'zeros.npy', 'second.npy'");
  expect_error([&] { dsl::read_dense<float>(two, "third"); }, two, "no 'third.npy'");
  expect_error([&] { dsl::read_sparse<float>(two); }, two, "save_npz");
  expect_error([&] { dsl::read_dense<float>(one, "x"); }, one, "not a .npz");
  expect_error([&] { dsl::read_sparse<float>(one); }, one, "read_dense");
}

TEST_F(NumpyFiles, HoldAnyRealTypeInAnyOrder) {
  const auto expect_value = [&](const std::string& type, std::string bytes, double expected) {
    EXPECT_EQ(rows_in(npy_of("<" + type, "", bytes)), Rows{{expected}}) << type;
    std::reverse(bytes.begin(), bytes.end());
    EXPECT_EQ(rows_in(npy_of(">" + type, "1,", bytes)), Rows{{expected}}) << type;
  };
  for (const int size : {1, 2, 4, 8}) {
    expect_value(fmt::format("i{}", size), little_endian(-3, size), -3);
    expect_value(fmt::format("u{}", size), little_endian(-3, size), std::ldexp(1, 8 * size) - 3);
  }
  expect_value("b1", "\1", 1);
  expect_value("f2", little_endian(0xC500, 2), -5);
  expect_value("f2", little_endian(0x0003, 2), 0x3p-24);
  expect_value("f2", little_endian(0x7C00, 2), INFINITY);
  expect_value("f4", bytes_of<float>({0.1F}), 0.1F);
  expect_value("f8", bytes_of<double>({0.1}), 0.1);
  expect_value(fmt::format("f{}", sizeof(long double)), bytes_of<long double>({2.5}), 2.5);

  std::string counting(240, '\0');
  for (int at = 0; at < 240; ++at) counting[at] = static_cast<char>(at);
  for (const bool fortran : {false, true}) {
    const auto batch =
        dsl::read_batch<float>(file_with(npy_of("|u1", "2, 3, 40", counting, fortran)));
    for (int at = 0; at < 240; ++at) {
      ASSERT_EQ(fortran ? batch(at % 2, at / 2 % 3, at / 6) : batch(at / 120, at / 40 % 3, at % 40),
                at);
    }
  }
  EXPECT_EQ(rows_in(npy_of("<f8", "2, 0", "", true)), (Rows{{}, {}}));
  for (const int version : {1, 2, 3}) {
    const std::string header = R"({"shape":(1L,2L),"descr":"u1","fortran_order":False})";
    EXPECT_EQ(rows_in(npy_with_header(header, "\1\2", version)), (Rows{{1, 2}}));
  }
}

TEST_F(NumpyFiles, AreRefusedUnlessTheyHoldOneRealArray) {
  const std::string eight(8, '\0');
  for (const auto& [bytes, cause] : std::vector<std::pair<std::string, std::string>>{
           {npy_of("<c8", "1,", eight), "complex"},
           {npy_of("|O", "1,", eight), "pickled"},
           {npy_of("<U2", "1,", eight), "'<U2' is not a real"},
           {npy_of("<M8[s]", "1,", eight), "'<M8[s]' is not a real"},
           {npy_of("<i0", "1,", eight), "'<i0' is not a real"},
           {npy_with_header("{'descr': [('a', '<f8')]}", eight), "records"},
           {npy_of("<f8", "1, 1, 1", eight), "read_batch"},
           {npy_of("<f8", "-1,", eight), "an extent"},
           {npy_of("<f8", "2,", eight), "only 8 bytes"},
           {npy_of("<f8", "4294967296, 4294967296", eight), "only 8 bytes"},
           {gzip_of(npy_of("<f8", "2,", eight)), "after 1 of its 2 elements"},
           {npy_of("<f4", "1,", eight), "goes on"},
           {npy_of("<f8", "2,", bytes_of<double>({1, 1e300})), "element 1 is outside the range"},
           {npy_with_header("{'descr': '<f8', 'shape': ()}", eight), "lacks 'fortran_order'"},
           {npy_with_header("{'shape': (), 'shape': ()}", eight), "repeated"},
           {npy_with_header("{'descr", eight), "a closed string"},
           {npy_with_header("{}", "", 4), "version 4"},
           {npy_of("<f8", "1,", eight).substr(0, 30), "ends within"},
       }) {
    expect_refused(bytes, cause);
  }
}

TEST_F(NumpyFiles, OfScipyAreCheckedThroughout) {
  const Rows expected{{0, 5, 0}, {6, 0, 7}};
  const std::string coo = npy_of("|S3", "", "coo");
  const auto coords = [](const std::vector<std::int32_t>& values, bool fortran) {
    return npy_of("<i4", "2, 3", bytes_of(values), fortran);
  };
  EXPECT_EQ(rows_in(scipy_file({})), expected);
  EXPECT_EQ(
      rows_in(scipy_file({{"format", npy_of("<U3", "", bytes_of<char32_t>({'c', 's', 'r'}))}})),
      expected);
  EXPECT_EQ(rows_in(scipy_file({{"format", coo}, {"coords", coords({0, 1, 1, 1, 2, 0}, false)}})),
            expected);
  EXPECT_EQ(rows_in(scipy_file({{"format", coo}, {"coords", coords({0, 1, 1, 2, 1, 0}, true)}})),
            expected);

  for (const auto& [changes, cause] : std::vector<std::pair<Arrays, std::string>>{
           {{{"format", npy_of("|S3", "", "lil")}}, "'lil', not 'csr'"},
           {{{"format", list_of({1})}}, "one short string"},
           {{{"shape", list_of({2})}}, "1-dimensional"},
           {{{"shape", list_of({2, -3})}}, "negative"},
           {{{"indices", ""}}, "no 'indices.npy'"},
           {{{"indices", list_of({1, 3, 0})}}, "entry 1 is at (1, 3)"},
           {{{"indices", list_of({1, -1, 0})}}, "entry 1 is at (1, -1)"},
           {{{"indices", list_of({1, 2})}}, "indices.npy: its shape is (2,), but should be (3,)"},
           {{{"indices", npy_of("<f4", "3,", std::string(12, '\0'))}}, "not an integer type"},
           {{{"indices", npy_of("<u8", "3,", std::string(24, '\xFF'))}}, "range of an index"},
           {{{"indptr", list_of({0, 3})}}, "should be (3,)"},
           {{{"indptr", list_of({0, 1, 2})}}, "runs from 0 to 2"},
           {{{"indptr", list_of({0, 9, 3})}}, "decreases from 9 to 3"},
           {{{"data", npy_of("<c8", "3,", std::string(24, '\0'))}}, "complex"},
           {{{"format", coo}, {"row", list_of({0, 1, 2})}, {"col", list_of({0, 0, 0})}}, "(2, 0)"},
       }) {
    expect_refused(scipy_file(changes), cause);
  }
  const std::string array = list_of({1});
  expect_refused(zip_of({{"a.npy", array, 1U << 31}}), "claims 2147483648 bytes");
  expect_refused(zip_of({{"format.npy", coo}, {"format.npy", coo}}), "more than once");
  expect_refused(zip_of({{"graph.mtx", "text"}}), "'graph.mtx'; unpack it first");
}

TEST_F(NumpyFiles, OfScipyMayHoldDiagonals) {
  const Rows expected{
      {0, 2, 0, 0, 0, 0}, {0, 0, 2, 0, 0, 0}, {0, 0, 0, 2, 0, 0}, {0, 0, 0, 0, 2, 0}};
  const auto sparse = dsl::read_sparse<float>(sample("dia.npz"));
  EXPECT_EQ(sparse.nnz(), 4);
  EXPECT_EQ(rows_of(sparse), expected);
  EXPECT_EQ(rows_of(dsl::read_dense<double>(sample("dia.npz"))), expected);

  const auto diagonals = [](const std::vector<Index>& offsets, bool fortran) {
    return scipy_file({{"format", npy_of("|S3", "", "dia")},
                       {"offsets", list_of(offsets)},
                       {"data", npy_of("|u1", "2, 4", "\1\2\3\4\5\6\7\10", fortran)}});
  };
  EXPECT_EQ(rows_in(diagonals({-1, 1}, false)), (Rows{{0, 6, 0}, {1, 0, 7}}));
  EXPECT_EQ(rows_in(diagonals({-1, 1}, true)), (Rows{{0, 4, 0}, {1, 0, 6}}));
  EXPECT_EQ(rows_in(diagonals({INT64_MIN, INT64_MAX}, false)), (Rows{{0, 0, 0}, {0, 0, 0}}));
  expect_refused(diagonals({0}, false), "offsets.npy: its shape is (1,), but should be (2,)");
}

TEST_F(NumpyFiles, OfScipyMayHoldBlocks) {
  Rows counting(4);
  for (int at = 0; at < 24; ++at) counting[at / 6].push_back(at + 1);
  for (const char* name : {"bsr.npz", "bsr_fortran.npz"}) {
    EXPECT_EQ(rows_of(dsl::read_sparse<float>(sample(name))), counting) << name;
    EXPECT_EQ(rows_of(dsl::read_dense<double>(sample(name))), counting) << name;
  }

  const auto blocks = [](const std::string& shape, const std::vector<Index>& columns) {
    return scipy_file({{"format", npy_of("|S3", "", "bsr")},
                       {"indptr", list_of({0, 2})},
                       {"indices", list_of(columns)},
                       {"data", npy_of("|u1", shape, "\1\2\3\4")}});
  };
  EXPECT_EQ(rows_in(blocks("2, 2, 1", {2, 0})), (Rows{{3, 0, 1}, {4, 0, 2}}));
  expect_refused(blocks("2, 2, 1", {0, INT64_MAX}), "block 1 is at");
  expect_refused(blocks("2, 1, 2", {0, 0}), "blocks of 1 x 2 do not tile");
  expect_refused(blocks("4,", {0, 0}), "should be 3-dimensional");
}

TEST_F(NumpyFiles, OfBooleansKeepDuplicatesAtOne) {
  const std::string bytes =
      scipy_file({{"indices", list_of({1, 2, 2})}, {"data", npy_of("|b1", "3,", "\1\1\1")}});
  const Rows expected{{0, 1, 0}, {0, 0, 1}};
  EXPECT_EQ(rows_in(bytes), expected);
  EXPECT_EQ(rows_of(dsl::read_sparse<float>(file_with(bytes))), expected);
}

}  // namespace
}  // namespace numpy_test
