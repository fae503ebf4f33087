// The emulated cusparseSpSM. As the real one may, it solves with the values that it last copied.
#include <algorithm>
#include <cstring>

#include "emulator/device_memory.hpp"
#include "emulator/exports.hpp"
#include "emulator/solver_arrays.hpp"
#include "emulator/sparse_descriptors.hpp"

namespace sparsefuse_test::emulator {
namespace {

struct TriangularSystem {
  CsrMatrix a;
  DenseMatrix b, x;
  bool upper;
  double alpha;

  /// All that the three calls must agree on.
  std::string signature() const {
    return fmt::format("{} {} {} {} {} {} {} {} {}", a.offsets, a.columns, a.rows, a.entries,
                       int{a.type}, upper, b.cols, b.ld, x.ld);
  }
  std::size_t buffer_size() const { return 300 + 8 * (a.entries + b.cols); }
};

struct SpsmAnalysis {
  std::string queried;
  CsrMatrix matrix = {};
  RowLists pattern;  ///< empty until it is analysed
  std::vector<double> values;
  Bytes buffer;
  std::uint64_t stamp = 0;

  Bytes checked_buffer() const {
    require(!pattern.empty(), "the analysis has not been done");
    return device_bytes(buffer.data(), buffer.size(), "the analysis's buffer");
  }

  void require_intact() const {
    const DeviceAccess access{checked_buffer()};
    require(std::memcmp(buffer.data(), &stamp, sizeof(stamp)) == 0,
            "the buffer has changed since the analysis");
  }
};

/// Queued work shares it with its descriptor.
using SharedAnalysis = std::shared_ptr<SpsmAnalysis>;

struct SpsmLibrary {
  Registry<cusparseSpSMDescr_t, SharedAnalysis> analyses;
  std::uint64_t buffers_written = 0;
};

SharedAnalysis spsm_analysis(cusparseSpSMDescr_t descriptor) {
  return immortal<SpsmLibrary>().analyses.at(descriptor, "the SpSM descriptor");
}

cusparseStatus_t cusparseSpMatSetAttribute(cusparseSpMatDescr_t descriptor,
                                           cusparseSpMatAttribute_t attribute, void* value,
                                           std::size_t size) {
  SparseDescriptor& sparse = sparse_descriptor(descriptor, "the sparse descriptor");
  const cusparseStatus_t status =
      SPARSEFUSE_REAL(cusparse, cusparseSpMatSetAttribute)(descriptor, attribute, value, size);
  require(status == CUSPARSE_STATUS_SUCCESS, "the real library answers with status {}",
          int{status});
  if (attribute == CUSPARSE_SPMAT_FILL_MODE) {
    sparse.fill = *static_cast<cusparseFillMode_t*>(value);
  } else {
    require(*static_cast<cusparseDiagType_t*>(value) == CUSPARSE_DIAG_TYPE_NON_UNIT,
            "the emulator has no unit diagonals");
  }
  return status;
}

cusparseStatus_t cusparseSpSM_createDescr(cusparseSpSMDescr_t* descriptor) {
  *descriptor = immortal<SpsmLibrary>().analyses.add(std::make_shared<SpsmAnalysis>());
  ++state().live.descriptors;
  return CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t cusparseSpSM_destroyDescr(cusparseSpSMDescr_t descriptor) {
  immortal<SpsmLibrary>().analyses.remove(descriptor, "the SpSM descriptor");
  --state().live.descriptors;
  return CUSPARSE_STATUS_SUCCESS;
}

void spsm_query(const LibraryHandle& /*unused*/, const TriangularSystem& system,
                const SharedAnalysis& analysis, std::size_t* size) {
  analysis->queried = system.signature();
  *size = system.buffer_size();
}

void spsm_analyse(const LibraryHandle& handle, const TriangularSystem& system,
                  const SharedAnalysis& shared, void* buffer) {
  SpsmAnalysis& analysis = *shared;
  require(analysis.queried == system.signature(), "the buffer's size was not queried for these");
  handle.catch_up();
  state().traffic += {.waits = 1, .launches = 1};
  analysis.matrix = system.a;
  analysis.pattern = read_solver_pattern(system.a);
  for (std::size_t i = 0; i < analysis.pattern.size(); ++i) {
    const std::vector<std::size_t>& row = analysis.pattern[i];
    require((system.upper ? row.front() : row.back()) == i, "row {} is not triangular", i);
  }
  analysis.values = read_numbers(system.a.values, system.a.type, 0, system.a.entries);
  analysis.buffer = device_bytes(buffer, system.buffer_size(), "the buffer");
  analysis.stamp = ++immortal<SpsmLibrary>().buffers_written;
  const DeviceAccess access{analysis.buffer};
  fill_with_garbage(buffer, system.buffer_size());
  std::memcpy(buffer, &analysis.stamp, sizeof(analysis.stamp));
}

void substitute(const TriangularSystem& system, const SpsmAnalysis& analysis) {
  analysis.require_intact();
  require(read_solver_pattern(system.a) == analysis.pattern, "the pattern has changed");
  const auto& [a, b, x, upper, alpha] = system;
  const std::size_t n = analysis.pattern.size();
  const bool single = a.type == CUDA_R_32F;
  for (std::int64_t column = 0; column < b.cols; ++column) {
    for (const double old : read_numbers(x.values, x.type, column * x.ld, x.rows))
      require(old == 0, "X does not start as zeros");
    std::vector<double> y = read_numbers(b.values, b.type, column * b.ld, b.rows);
    std::size_t passed = 0;
    for (std::size_t step = 0; step < n; ++step) {
      const std::size_t i = upper ? n - 1 - step : step;
      const std::vector<std::size_t>& row = analysis.pattern[i];
      passed += row.size();
      const double* value =
          &analysis.values[upper ? analysis.values.size() - passed : passed - row.size()];
      double rest = alpha * y[i], diagonal = 0;
      for (const std::size_t j : row) j == i ? diagonal = *value++ : rest -= *value++ * y[j];
      y[i] = single ? static_cast<float>(rest / diagonal) : rest / diagonal;
    }
    write_numbers(x.values, x.type, column * x.ld, y);
  }
}

/// Some versions allocate on the stream, which the body of a conditional node cannot.
void spsm_solve(const LibraryHandle& handle, const TriangularSystem& system,
                const SharedAnalysis& analysis) {
  analysis->checked_buffer();
  require(analysis->queried == system.signature(), "the operands are not those of the analysis");
  handle.launch(Capturable::outside_conditionals, [=] { substitute(system, *analysis); });
}

/// The three calls differ only in their last parameter.
template <auto Run, class... Last>
cusparseStatus_t spsm_stage(cusparseHandle_t handle, cusparseOperation_t op_a,
                            cusparseOperation_t op_b, const void* alpha,
                            cusparseConstSpMatDescr_t a, cusparseConstDnMatDescr_t b,
                            cusparseDnMatDescr_t x, cudaDataType type,
                            cusparseSpSMAlg_t /*algorithm*/, cusparseSpSMDescr_t analysis,
                            Last... last) {
  sparse_handle(handle).require_ready();
  const SparseDescriptor& sparse = sparse_descriptor(a, "A");
  require(sparse.fill.has_value(), "A has no fill mode");
  require(op_a == CUSPARSE_OPERATION_NON_TRANSPOSE && op_b == op_a,
          "the emulator transposes nothing");
  require(type == sparse.matrix.type, "A is not of the compute type");
  require_host_pointer(alpha, "alpha");
  const TriangularSystem system{
      sparse.matrix, dense_descriptor(b, "B"), dense_descriptor(x, "X"),
      sparse.fill == CUSPARSE_FILL_MODE_UPPER,
      type == CUDA_R_64F ? *static_cast<const double*>(alpha) : *static_cast<const float*>(alpha)};
  check_solver_operands(system.a, system.b, system.x, 1);
  require(system.b.cols <= 65535, "{} columns may not fit in a grid", system.b.cols);
  Run(sparse_handle(handle), system, spsm_analysis(analysis), last...);
  return CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t cusparseSpSM_updateMatrix(cusparseHandle_t handle, cusparseSpSMDescr_t descriptor,
                                           void* values, cusparseSpSMUpdate_t part) {
  const SharedAnalysis analysis = spsm_analysis(descriptor);
  analysis->checked_buffer();
  require(part == CUSPARSE_SPSM_UPDATE_GENERAL, "the emulator updates all values or none");
  const CsrMatrix matrix = analysis->matrix;
  device_bytes(values, matrix.entries * (matrix.type == CUDA_R_64F ? 8 : 4), "the values");
  sparse_handle(handle).launch(Capturable::outside_conditionals, [=] {
    analysis->require_intact();
    analysis->values = read_numbers(values, matrix.type, 0, matrix.entries);
  });
  return CUSPARSE_STATUS_SUCCESS;
}

constexpr decltype(::cusparseSpSM_bufferSize)& cusparseSpSM_bufferSize =
    spsm_stage<spsm_query, std::size_t*>;
constexpr decltype(::cusparseSpSM_analysis)& cusparseSpSM_analysis =
    spsm_stage<spsm_analyse, void*>;
constexpr decltype(::cusparseSpSM_solve)& cusparseSpSM_solve = spsm_stage<spsm_solve>;

}  // namespace

Exports spsm_exports() {
  return {SPARSEFUSE_EMULATED(cusparseSpMatSetAttribute),
          SPARSEFUSE_EMULATED(cusparseSpSM_createDescr),
          SPARSEFUSE_EMULATED(cusparseSpSM_destroyDescr),
          SPARSEFUSE_EMULATED(cusparseSpSM_bufferSize),
          SPARSEFUSE_EMULATED(cusparseSpSM_analysis),
          SPARSEFUSE_EMULATED(cusparseSpSM_updateMatrix),
          SPARSEFUSE_EMULATED(cusparseSpSM_solve)};
}

}  // namespace sparsefuse_test::emulator
