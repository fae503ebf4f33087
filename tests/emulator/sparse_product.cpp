#include "emulator/sparse_product.hpp"

#include <array>
#include <limits>

#include "emulator/device_memory.hpp"
#include "emulator/fingerprint.hpp"
#include "emulator/state.hpp"

namespace sparsefuse_test::emulator {
namespace {

using std::int64_t;

/// Past this, cuSPARSE 12.6 overflows its grid and reports nothing.
constexpr int64_t most_dense_columns = int64_t{65535} * 16;
constexpr int64_t most_narrow_entries = std::numeric_limits<std::int32_t>::max() - 1024;

/// A dense operand with its operation applied.
struct DenseView {
  DenseView(const DenseMatrix& matrix, cusparseOperation_t operation)
      : values(matrix.values),
        rows(matrix.rows),
        cols(matrix.cols),
        row_stride(matrix.order == CUSPARSE_ORDER_ROW ? matrix.ld : 1),
        col_stride(matrix.order == CUSPARSE_ORDER_ROW ? 1 : matrix.ld) {
    if (operation == CUSPARSE_OPERATION_NON_TRANSPOSE) return;
    std::swap(rows, cols);
    std::swap(row_stride, col_stride);
  }

  int64_t extent() const { return (rows - 1) * row_stride + (cols - 1) * col_stride + 1; }

  template <class T>
  T& at(int64_t i, int64_t j) const {
    return static_cast<T*>(values)[i * row_stride + j * col_stride];
  }

  void* values;
  int64_t rows, cols, row_stride, col_stride;
};

bool samples(const SparseProduct& product) { return product.routine == SparseRoutine::sddmm; }

DenseView first_view(const SparseProduct& product) {
  return {product.first, samples(product) ? product.op_a : product.op_b};
}

DenseView second_view(const SparseProduct& product) {
  return {product.second, samples(product) ? product.op_b : CUSPARSE_OPERATION_NON_TRANSPOSE};
}

bool transposes_sparse(const SparseProduct& product) {
  return !samples(product) && product.op_a == CUSPARSE_OPERATION_TRANSPOSE;
}

/// The offsets, the columns, the other inputs, and last the output.
std::array<Bytes, 5> arrays_of(const SparseProduct& product) {
  const CsrMatrix& sparse = product.sparse;
  const int64_t index = sparse.wide ? 8 : 4, element = product.type == CUDA_R_64F ? 8 : 4;
  const auto dense = [&](const DenseView& view, const char* what) {
    return device_bytes(view.values, view.extent() * element, what);
  };
  std::array arrays{device_bytes(sparse.offsets, (sparse.rows + 1) * index, "the row offsets"),
                    device_bytes(sparse.columns, sparse.entries * index, "the column indices"),
                    device_bytes(sparse.values, sparse.entries * element, "the sparse values"),
                    dense(first_view(product), "the first dense operand"),
                    dense(second_view(product), "the second dense operand")};
  if (samples(product)) std::swap(arrays[2], arrays[4]);
  return arrays;
}

bool aligned_to_16(const void* pointer) { return std::bit_cast<std::uintptr_t>(pointer) % 16 == 0; }

/// Calls `visit(entry, row, column)`.
template <class Visit>
void for_entries(const CsrMatrix& sparse, Visit visit) {
  const auto index = [&](const void* indices, int64_t at) -> int64_t {
    return sparse.wide ? static_cast<const int64_t*>(indices)[at]
                       : static_cast<const std::int32_t*>(indices)[at];
  };
  require(index(sparse.offsets, 0) == 0 && index(sparse.offsets, sparse.rows) == sparse.entries,
          "the row offsets do not run from 0 to nnz");
  for (int64_t row = 0; row < sparse.rows; ++row) {
    const int64_t begin = index(sparse.offsets, row), end = index(sparse.offsets, row + 1);
    require(begin <= end && end <= sparse.entries, "the offsets of row {} are out of order", row);
    for (int64_t entry = begin; entry < end; ++entry) {
      const int64_t column = index(sparse.columns, entry);
      require(column >= 0 && column < sparse.cols, "column {} is out of range", column);
      visit(entry, row, column);
    }
  }
}

// Nothing promises that beta = 0 ignores the old output, so here it multiplies it.
template <class T>
void run_as(const SparseProduct& product) {
  const T alpha = *static_cast<const T*>(product.alpha);
  const T beta = *static_cast<const T*>(product.beta);
  T* const values = static_cast<T*>(product.sparse.values);
  const DenseView first = first_view(product), second = second_view(product);
  if (samples(product)) {
    return for_entries(product.sparse, [&](int64_t entry, int64_t i, int64_t j) {
      T sum = 0;
      for (int64_t k = 0; k < first.cols; ++k) sum += first.at<T>(i, k) * second.at<T>(k, j);
      values[entry] = alpha * sum + beta * values[entry];
    });
  }
  const bool too_wide = second.cols > most_dense_columns;
  for (int64_t i = 0; i < second.rows; ++i) {
    for (int64_t j = 0; j < second.cols; ++j) {
      second.at<T>(i, j) = too_wide ? 0 : beta * second.at<T>(i, j);
    }
  }
  if (too_wide) return;
  for_entries(product.sparse, [&](int64_t entry, int64_t i, int64_t k) {
    if (transposes_sparse(product)) std::swap(i, k);
    for (int64_t j = 0; j < second.cols; ++j) {
      second.at<T>(i, j) += alpha * (values[entry] * first.at<T>(k, j));
    }
  });
}

}  // namespace

void SparseProduct::check_shapes() const {
  require(type == CUDA_R_32F || type == CUDA_R_64F, "the compute type is not float or double");
  require(sparse.type == type && first.type == type && second.type == type,
          "an operand is not of the compute type");
  require(op_a <= CUSPARSE_OPERATION_TRANSPOSE && op_b <= CUSPARSE_OPERATION_TRANSPOSE,
          "an operation is not N or T");
  require_host_pointer(alpha, "alpha");
  require_host_pointer(beta, "beta");
  const DenseView a = first_view(*this), b = second_view(*this);
  require(sparse.entries > 0 && a.rows > 0 && a.cols > 0 && b.rows > 0 && b.cols > 0,
          "an operand is empty");
  require(sparse.wide || sparse.entries <= most_narrow_entries,
          "{} entries are too many for 32-bit indices", sparse.entries);

  const bool flipped = transposes_sparse(*this);
  const int64_t rows = flipped ? sparse.cols : sparse.rows;
  const int64_t cols = flipped ? sparse.rows : sparse.cols;
  require(samples(*this) ? a.rows == rows && a.cols == b.rows && b.cols == cols
                         : a.rows == cols && a.cols == b.cols && b.rows == rows,
          "sparse {}x{} does not fit dense {}x{} and {}x{}", rows, cols, a.rows, a.cols, b.rows,
          b.cols);
  if (routine != SparseRoutine::spmm) return;
  require(first.order == second.order, "B and C differ in order");
  require(!flipped || algorithm != CUSPARSE_SPMM_CSR_ALG3, "CSR_ALG3 cannot transpose A");
  require(b.cols > 1 || (a.extent() == a.rows && b.extent() == b.rows),
          "the stride of a single dense column may be ignored");
}

void SparseProduct::check_arrays() const {
  const auto arrays = arrays_of(*this);
  for (const Bytes& array : arrays) {
    require(routine != SparseRoutine::spmm || aligned_to_16(array.data()),
            "an operand is not aligned to 16 bytes");
    require(&array == &arrays.back() || !overlap(array, arrays.back()),
            "the output overlaps an input");
  }
}

std::string SparseProduct::signature() const {
  const auto layout = [](const DenseMatrix& dense) {
    return fmt::format("{} {} {} {}", dense.rows, dense.cols, dense.ld, int{dense.order});
  };
  return fmt::format("{} {} {} {} {} {} {} {} {} {} {}", static_cast<int>(routine), int{op_a},
                     int{op_b}, int{type}, algorithm, sparse.rows, sparse.cols, sparse.entries,
                     sparse.wide, layout(first), layout(second));
}

std::size_t SparseProduct::workspace_size() const {
  return 260 + 4 * sparse.rows + sparse.entries / 8;
}

void SparseProduct::check_workspace(const void* workspace) const {
  const Bytes bytes = device_bytes(workspace, workspace_size(), "the workspace");
  require(aligned_to_16(workspace), "the workspace is not aligned to 16 bytes");
  for (const Bytes array : arrays_of(*this)) {
    require(!overlap(bytes, array), "the workspace overlaps an operand");
  }
}

std::string SparseProduct::pattern_digest() const {
  const auto digest = [](Bytes bytes) {
    return fingerprint_of({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  };
  const auto arrays = arrays_of(*this);
  return digest(arrays[0]) + digest(arrays[1]);
}

void SparseProduct::run() const {
  type == CUDA_R_64F ? run_as<double>(*this) : run_as<float>(*this);
}

}  // namespace sparsefuse_test::emulator
