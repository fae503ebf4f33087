// The emulated cuSPARSE's handles, descriptors and workspace protocol. Descriptors are the real
// library's, which checks their arguments without a device.
#include <cstring>
#include <set>

#include "emulator/device_memory.hpp"
#include "emulator/exports.hpp"
#include "emulator/sparse_descriptors.hpp"
#include "emulator/sparse_product.hpp"

namespace sparsefuse_test::emulator {
namespace {

struct SparseLibrary {
  Registry<cusparseHandle_t, LibraryHandle> handles;
  Registry<cusparseConstSpMatDescr_t, SparseDescriptor> sparse;
  Registry<cusparseConstDnMatDescr_t, DenseMatrix> matrices;
  Registry<cusparseConstDnVecDescr_t, DenseMatrix> vectors;
  /// By signature, since a workspace is sized before the arrays have their addresses.
  std::set<std::string> queried;
  std::uint64_t workspaces_written = 0;
};

SparseLibrary& sparse_library() { return immortal<SparseLibrary>(); }

cusparseStatus_t cusparseCreate(cusparseHandle_t* handle) {
  *handle = sparse_library().handles.add({});
  ++state().live.handles;
  return CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t cusparseDestroy(cusparseHandle_t handle) {
  sparse_handle(handle).require_context();
  sparse_library().handles.remove(handle, "the handle");
  --state().live.handles;
  return CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t cusparseSetStream(cusparseHandle_t handle, cudaStream_t stream) {
  sparse_handle(handle).set_stream(stream);
  return CUSPARSE_STATUS_SUCCESS;
}

void require_accepted(cusparseStatus_t status) {
  require(status == CUSPARSE_STATUS_SUCCESS, "the real library answers with status {}",
          int{status});
}

void count_created(cusparseStatus_t status) {
  require_accepted(status);
  ++state().live.descriptors;
}

template <class Descriptor, class Object>
cusparseStatus_t destroy_descriptor(Registry<Descriptor, Object>& registry, Descriptor descriptor,
                                    cusparseStatus_t (*destroy)(Descriptor)) {
  registry.remove(descriptor, "the descriptor");
  --state().live.descriptors;
  return destroy(descriptor);
}

cusparseStatus_t cusparseCreateCsr(cusparseSpMatDescr_t* descriptor, int64_t rows, int64_t cols,
                                   int64_t entries, void* offsets, void* columns, void* values,
                                   cusparseIndexType_t offset_type, cusparseIndexType_t column_type,
                                   cusparseIndexBase_t base, cudaDataType type) {
  require(base == CUSPARSE_INDEX_BASE_ZERO, "the emulator counts from zero only");
  count_created(SPARSEFUSE_REAL(cusparse, cusparseCreateCsr)(descriptor, rows, cols, entries,
                                                             offsets, columns, values, offset_type,
                                                             column_type, base, type));
  const bool wide = offset_type == CUSPARSE_INDEX_64I;
  sparse_library().sparse.adopt(
      *descriptor, {{rows, cols, entries, offsets, columns, values, wide, type}, {}, {}});
  return CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t cusparseCreateDnMat(cusparseDnMatDescr_t* descriptor, int64_t rows, int64_t cols,
                                     int64_t ld, void* values, cudaDataType type,
                                     cusparseOrder_t order) {
  count_created(SPARSEFUSE_REAL(cusparse, cusparseCreateDnMat)(descriptor, rows, cols, ld, values,
                                                               type, order));
  sparse_library().matrices.adopt(*descriptor, {rows, cols, ld, values, type, order});
  return CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t cusparseCreateDnVec(cusparseDnVecDescr_t* descriptor, int64_t size, void* values,
                                     cudaDataType type) {
  count_created(SPARSEFUSE_REAL(cusparse, cusparseCreateDnVec)(descriptor, size, values, type));
  sparse_library().vectors.adopt(*descriptor, {size, 1, size, values, type, CUSPARSE_ORDER_COL});
  return CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t cusparseDestroySpMat(cusparseConstSpMatDescr_t descriptor) {
  return destroy_descriptor(sparse_library().sparse, descriptor,
                            SPARSEFUSE_REAL(cusparse, cusparseDestroySpMat));
}

cusparseStatus_t cusparseDestroyDnMat(cusparseConstDnMatDescr_t descriptor) {
  return destroy_descriptor(sparse_library().matrices, descriptor,
                            SPARSEFUSE_REAL(cusparse, cusparseDestroyDnMat));
}

cusparseStatus_t cusparseDestroyDnVec(cusparseConstDnVecDescr_t descriptor) {
  return destroy_descriptor(sparse_library().vectors, descriptor,
                            SPARSEFUSE_REAL(cusparse, cusparseDestroyDnVec));
}

cusparseStatus_t cusparseSpMatSetValues(cusparseSpMatDescr_t descriptor, void* values) {
  sparse_descriptor(descriptor, "the descriptor").matrix.values = values;
  require_accepted(SPARSEFUSE_REAL(cusparse, cusparseSpMatSetValues)(descriptor, values));
  return CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t cusparseDnMatSetValues(cusparseDnMatDescr_t descriptor, void* values) {
  sparse_library().matrices.at(descriptor, "the descriptor").values = values;
  require_accepted(SPARSEFUSE_REAL(cusparse, cusparseDnMatSetValues)(descriptor, values));
  return CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t cusparseDnVecSetValues(cusparseDnVecDescr_t descriptor, void* values) {
  sparse_library().vectors.at(descriptor, "the descriptor").values = values;
  require_accepted(SPARSEFUSE_REAL(cusparse, cusparseDnVecSetValues)(descriptor, values));
  return CUSPARSE_STATUS_SUCCESS;
}

// The three stages of a routine differ only in their last parameter.

void query_stage(const LibraryHandle& /*unused*/, const SparseProduct& product,
                 SparseDescriptor& /*unused*/, std::size_t* size) {
  sparse_library().queried.insert(product.signature());
  *size = product.workspace_size();
}

void check_for_work(const SparseProduct& product, const void* workspace) {
  require(sparse_library().queried.contains(product.signature()),
          "the buffer size was never queried for these operands");
  product.check_arrays();
  product.check_workspace(workspace);
}

/// Leaves bytes that no other call does, so that sharing a preprocessed workspace shows.
std::string_view scribble(void* workspace, std::size_t size) {
  fill_with_garbage(workspace, size);
  const std::uint64_t stamp = ++sparse_library().workspaces_written;
  std::memcpy(workspace, &stamp, sizeof(stamp));
  return {static_cast<const char*>(workspace), size};
}

void preprocess_stage(const LibraryHandle& handle, const SparseProduct& product,
                      SparseDescriptor& sparse, void* workspace) {
  check_for_work(product, workspace);
  const auto tied = std::make_shared<Preprocessed>(Preprocessed{workspace});
  handle.launch(Capturable::never, [=] {
    const DeviceAccess access;
    tied->contents = scribble(workspace, product.workspace_size());
    tied->pattern = product.pattern_digest();
  });
  sparse.preprocessed = tied;
}

void require_unchanged(const Preprocessed& tied, const SparseProduct& product) {
  require(!tied.contents.empty(), "nothing orders it after the preprocessing");
  require(std::memcmp(tied.workspace, tied.contents.data(), tied.contents.size()) == 0,
          "the workspace has changed since it was preprocessed");
  require(product.pattern_digest() == tied.pattern,
          "the pattern has changed since it was preprocessed");
}

/// Holds a `float` or a `double`.
double copy_of_scalar(const void* scalar, cudaDataType type) {
  double copy = 0;
  std::memcpy(&copy, scalar, type == CUDA_R_64F ? sizeof(double) : sizeof(float));
  return copy;
}

void compute_stage(const LibraryHandle& handle, const SparseProduct& product,
                   SparseDescriptor& sparse, void* workspace) {
  check_for_work(product, workspace);
  const std::shared_ptr<const Preprocessed> tied = sparse.preprocessed;
  require(tied == nullptr || workspace == tied->workspace,
          "the workspace is not the one that was preprocessed");
  const double alpha = copy_of_scalar(product.alpha, product.type);
  const double beta = copy_of_scalar(product.beta, product.type);
  handle.launch(Capturable::anywhere, [=] {
    const DeviceAccess access;
    if (tied != nullptr) {
      require_unchanged(*tied, product);
    } else {
      scribble(workspace, product.workspace_size());
    }
    SparseProduct frozen = product;
    frozen.alpha = &alpha;
    frozen.beta = &beta;
    frozen.run();
  });
}

template <class Last>
using Stage = void(const LibraryHandle&, const SparseProduct&, SparseDescriptor&, Last);

template <class Last, Stage<Last>* Run>
struct Routines {
  static cusparseStatus_t sddmm(cusparseHandle_t handle, cusparseOperation_t op_a,
                                cusparseOperation_t op_b, const void* alpha,
                                cusparseConstDnMatDescr_t a, cusparseConstDnMatDescr_t b,
                                const void* beta, cusparseSpMatDescr_t c, cudaDataType type,
                                cusparseSDDMMAlg_t algorithm, Last last) {
    auto& dense = sparse_library().matrices;
    return enter(handle, c, last,
                 {SparseRoutine::sddmm, op_a, op_b, CsrMatrix(), dense.at(a, "A"), dense.at(b, "B"),
                  alpha, beta, type, algorithm});
  }

  static cusparseStatus_t spmm(cusparseHandle_t handle, cusparseOperation_t op_a,
                               cusparseOperation_t op_b, const void* alpha,
                               cusparseConstSpMatDescr_t a, cusparseConstDnMatDescr_t b,
                               const void* beta, cusparseDnMatDescr_t c, cudaDataType type,
                               cusparseSpMMAlg_t algorithm, Last last) {
    auto& dense = sparse_library().matrices;
    return enter(handle, a, last,
                 {SparseRoutine::spmm, op_a, op_b, CsrMatrix(), dense.at(b, "B"), dense.at(c, "C"),
                  alpha, beta, type, algorithm});
  }

  static cusparseStatus_t spmv(cusparseHandle_t handle, cusparseOperation_t op_a, const void* alpha,
                               cusparseConstSpMatDescr_t a, cusparseConstDnVecDescr_t x,
                               const void* beta, cusparseDnVecDescr_t y, cudaDataType type,
                               cusparseSpMVAlg_t algorithm, Last last) {
    auto& dense = sparse_library().vectors;
    return enter(handle, a, last,
                 {SparseRoutine::spmv, op_a, CUSPARSE_OPERATION_NON_TRANSPOSE, CsrMatrix(),
                  dense.at(x, "X"), dense.at(y, "Y"), alpha, beta, type, algorithm});
  }

  static cusparseStatus_t enter(cusparseHandle_t handle, cusparseConstSpMatDescr_t descriptor,
                                Last last, SparseProduct product) {
    sparse_handle(handle).require_ready();
    SparseDescriptor& sparse = sparse_descriptor(descriptor, "the sparse descriptor");
    require(!sparse.fill, "the sparse descriptor has the attributes of a triangular solve");
    product.sparse = sparse.matrix;
    product.check_shapes();
    Run(sparse_handle(handle), product, sparse, last);
    return CUSPARSE_STATUS_SUCCESS;
  }
};

using Querying = Routines<std::size_t*, query_stage>;
using Preprocessing = Routines<void*, preprocess_stage>;
using Computing = Routines<void*, compute_stage>;

constexpr auto& cusparseSDDMM_bufferSize = Querying::sddmm;
constexpr auto& cusparseSDDMM_preprocess = Preprocessing::sddmm;
constexpr auto& cusparseSDDMM = Computing::sddmm;
constexpr auto& cusparseSpMM_bufferSize = Querying::spmm;
constexpr auto& cusparseSpMM_preprocess = Preprocessing::spmm;
constexpr auto& cusparseSpMM = Computing::spmm;
constexpr auto& cusparseSpMV_bufferSize = Querying::spmv;
constexpr auto& cusparseSpMV_preprocess = Preprocessing::spmv;
constexpr auto& cusparseSpMV = Computing::spmv;

}  // namespace

LibraryHandle& sparse_handle(cusparseHandle_t handle) {
  return sparse_library().handles.at(handle, "the handle");
}

SparseDescriptor& sparse_descriptor(cusparseConstSpMatDescr_t descriptor, const char* what) {
  return sparse_library().sparse.at(descriptor, what);
}

const DenseMatrix& dense_descriptor(cusparseConstDnMatDescr_t descriptor, const char* what) {
  return sparse_library().matrices.at(descriptor, what);
}

Exports cusparse_exports() {
  return {SPARSEFUSE_EMULATED(cusparseCreate),
          SPARSEFUSE_EMULATED(cusparseDestroy),
          SPARSEFUSE_EMULATED(cusparseSetStream),
          SPARSEFUSE_EMULATED(cusparseCreateCsr),
          SPARSEFUSE_EMULATED(cusparseDestroySpMat),
          SPARSEFUSE_EMULATED(cusparseCreateDnMat),
          SPARSEFUSE_EMULATED(cusparseDestroyDnMat),
          SPARSEFUSE_EMULATED(cusparseCreateDnVec),
          SPARSEFUSE_EMULATED(cusparseDestroyDnVec),
          SPARSEFUSE_EMULATED(cusparseSpMatSetValues),
          SPARSEFUSE_EMULATED(cusparseDnMatSetValues),
          SPARSEFUSE_EMULATED(cusparseDnVecSetValues),
          SPARSEFUSE_EMULATED(cusparseSDDMM_bufferSize),
          SPARSEFUSE_EMULATED(cusparseSDDMM_preprocess),
          SPARSEFUSE_EMULATED(cusparseSDDMM),
          SPARSEFUSE_EMULATED(cusparseSpMM_bufferSize),
          SPARSEFUSE_EMULATED(cusparseSpMM_preprocess),
          SPARSEFUSE_EMULATED(cusparseSpMM),
          SPARSEFUSE_EMULATED(cusparseSpMV_bufferSize),
          SPARSEFUSE_EMULATED(cusparseSpMV_preprocess),
          SPARSEFUSE_EMULATED(cusparseSpMV)};
}

}  // namespace sparsefuse_test::emulator
