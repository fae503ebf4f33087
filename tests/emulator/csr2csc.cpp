// The emulated cusparseCsr2cscEx2, for values of 4 bytes.
#include <algorithm>
#include <array>
#include <numeric>
#include <set>

#include "emulator/device_memory.hpp"
#include "emulator/exports.hpp"
#include "emulator/sparse_descriptors.hpp"

namespace sparsefuse_test::emulator {
namespace {

struct Csr2csc {
  std::array<int, 3> signature() const { return {rows, cols, entries}; }
  std::size_t buffer_size() const { return 100 + 12 * static_cast<std::size_t>(entries); }

  /// The arrays must be aligned for every version, and apart.
  std::vector<Bytes> arrays(const void* buffer) const {
    const auto of = [](const void* first, std::size_t count, const char* what) {
      require(std::bit_cast<std::uintptr_t>(first) % 16 == 0, "{} are not aligned", what);
      return device_bytes(first, count * sizeof(int), what);
    };
    std::vector<Bytes> all = {of(values, entries, "the values"),
                              of(offsets, rows + 1, "the offsets"),
                              of(columns, entries, "the columns"),
                              of(new_values, entries, "the new values"),
                              of(new_offsets, cols + 1, "the new offsets"),
                              of(new_columns, entries, "the new indices"),
                              device_bytes(buffer, buffer_size(), "the buffer")};
    for (std::size_t a = 0; a < all.size(); ++a) {
      for (std::size_t b = 0; b < a; ++b) require(!overlap(all[a], all[b]), "two arrays overlap");
    }
    return all;
  }

  void run(void* buffer) const {
    const DeviceAccess access(arrays(buffer));
    require(
        offsets[0] == 0 && offsets[rows] == entries && std::is_sorted(offsets, offsets + rows + 1),
        "the offsets do not rise from 0 to nnz");
    fill_with_garbage(buffer, buffer_size());
    std::vector<int> next(cols + 1);
    for (const int col : std::span(columns, entries)) {
      require(col >= 0 && col < cols, "column {} is out of range", col);
      ++next[col + 1];
    }
    std::partial_sum(next.begin(), next.end(), next.begin());
    std::ranges::copy(next, new_offsets);
    for (int row = 0; row < rows; ++row) {
      for (int entry = offsets[row]; entry < offsets[row + 1]; ++entry) {
        const int place = next[columns[entry]]++;
        new_columns[place] = row;
        new_values[place] = values[entry];
      }
    }
    for (int col = 0; reverses_rows && col < cols; ++col) {
      for (int* const array : {new_columns, new_values})
        std::reverse(array + new_offsets[col], array + new_offsets[col + 1]);
    }
  }

  int rows, cols, entries;
  const int *values, *offsets, *columns;
  int *new_values, *new_offsets, *new_columns;
  bool reverses_rows = state().reverses_transposed_rows;
};

struct Csr2cscQueries {
  std::set<std::array<int, 3>> signatures;
};

void csr2csc_stage(const LibraryHandle& /*unused*/, const Csr2csc& call, std::size_t* size) {
  immortal<Csr2cscQueries>().signatures.insert(call.signature());
  *size = call.buffer_size();
}

void csr2csc_stage(const LibraryHandle& handle, const Csr2csc& call, void* buffer) {
  require(immortal<Csr2cscQueries>().signatures.contains(call.signature()),
          "the buffer's size was not queried for these");
  call.arrays(buffer);
  handle.launch(Capturable::never, [call, buffer] { call.run(buffer); });
}

/// The two calls differ only in their last parameter.
template <class Last>
cusparseStatus_t enter_csr2csc(cusparseHandle_t handle, int rows, int cols, int entries,
                               const void* values, const int* offsets, const int* columns,
                               void* new_values, int* new_offsets, int* new_columns,
                               cudaDataType type, cusparseAction_t action, cusparseIndexBase_t base,
                               cusparseCsr2CscAlg_t algorithm, Last last) {
  sparse_handle(handle).require_ready();
  require(rows > 0 && cols > 0 && entries > 0, "it leaves the result of an empty matrix unwritten");
  require(type == CUDA_R_32F && action == CUSPARSE_ACTION_NUMERIC &&
              base == CUSPARSE_INDEX_BASE_ZERO && algorithm == CUSPARSE_CSR2CSC_ALG1,
          "the emulator does not know these options");
  csr2csc_stage(sparse_handle(handle),
                {rows, cols, entries, static_cast<const int*>(values), offsets, columns,
                 static_cast<int*>(new_values), new_offsets, new_columns},
                last);
  return CUSPARSE_STATUS_SUCCESS;
}

constexpr auto& cusparseCsr2cscEx2_bufferSize = enter_csr2csc<std::size_t*>;
constexpr auto& cusparseCsr2cscEx2 = enter_csr2csc<void*>;

}  // namespace

Exports csr2csc_exports() {
  return {SPARSEFUSE_EMULATED(cusparseCsr2cscEx2_bufferSize),
          SPARSEFUSE_EMULATED(cusparseCsr2cscEx2)};
}

}  // namespace sparsefuse_test::emulator
