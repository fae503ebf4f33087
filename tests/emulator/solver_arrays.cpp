#include "emulator/solver_arrays.hpp"

#include <algorithm>
#include <functional>

#include "emulator/dense_factors.hpp"

namespace sparsefuse_test::emulator {
namespace {

template <class To, class From>
std::vector<To> read_as(const void* array, std::int64_t first, std::int64_t count) {
  const From* start = static_cast<const From*>(array) + first;
  const DeviceAccess access{device_array(start, count, "an array")};
  return std::vector<To>(start, start + count);
}

template <class T>
void write_as(void* array, std::int64_t first, std::span<const double> numbers) {
  T* next = static_cast<T*>(array) + first;
  const DeviceAccess access{device_array(next, std::ssize(numbers), "an array")};
  for (const double number : numbers) *next++ = static_cast<T>(number);
}

}  // namespace

RowLists read_solver_pattern(const CsrMatrix& matrix) {
  require(matrix.rows > 0 && matrix.rows == matrix.cols, "the matrix is empty or not square");
  const auto read =
      matrix.wide ? read_as<std::size_t, std::int64_t> : read_as<std::size_t, std::int32_t>;
  const auto offsets = read(matrix.offsets, 0, matrix.rows + 1);
  const auto columns = read(matrix.columns, 0, matrix.entries);
  require(
      offsets.front() == 0 && offsets.back() == columns.size() && std::ranges::is_sorted(offsets),
      "the row offsets do not rise from 0 to nnz");
  RowLists rows(offsets.size() - 1);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    rows[i].assign(columns.data() + offsets[i], columns.data() + offsets[i + 1]);
    require(std::ranges::adjacent_find(rows[i], std::greater_equal()) == rows[i].end(),
            "row {} is out of order", i);
    require(std::ranges::binary_search(rows[i], i), "row {} has no diagonal entry", i);
    require(rows[i].back() < rows.size(), "row {} has a column out of range", i);
  }
  return rows;
}

std::vector<double> read_numbers(const void* array, cudaDataType type, std::int64_t first,
                                 std::int64_t count) {
  return (type == CUDA_R_64F ? read_as<double, double> : read_as<double, float>)(array, first,
                                                                                 count);
}

void write_numbers(void* array, cudaDataType type, std::int64_t first,
                   std::span<const double> numbers) {
  (type == CUDA_R_64F ? write_as<double> : write_as<float>)(array, first, numbers);
}

void check_solver_operands(const CsrMatrix& a, const DenseMatrix& b, const DenseMatrix& x,
                           std::int64_t batch) {
  require(a.type == CUDA_R_32F || a.type == CUDA_R_64F, "the type is not float or double");
  require(b.cols > 0 && b.cols == x.cols, "B and X have {} and {} columns", b.cols, x.cols);
  const auto bytes_of = [&](const DenseMatrix& dense, const char* what) {
    require(dense.type == a.type && dense.rows == a.rows, "{} does not fit the matrix", what);
    require(dense.order == CUSPARSE_ORDER_COL && dense.ld >= dense.rows, "{} is not column-major",
            what);
    const std::int64_t extent = (batch * dense.cols - 1) * dense.ld + dense.rows;
    return device_bytes(dense.values, extent * (a.type == CUDA_R_64F ? 8 : 4), what);
  };
  require_apart({bytes_of(b, "B"), bytes_of(x, "X")});
}

}  // namespace sparsefuse_test::emulator
