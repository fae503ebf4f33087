// The live handles and sparse descriptors, which all emulated cuSPARSE routines share.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "emulator/library_handle.hpp"
#include "emulator/sparse_product.hpp"

namespace sparsefuse_test::emulator {

/// What preprocessing ties to a sparse descriptor.
struct Preprocessed {
  const void* workspace;
  /// Empty until the preprocessing has run.
  std::string contents = {}, pattern = {};
};

struct SpgemmRun;

struct SparseDescriptor {
  CsrMatrix matrix;
  std::shared_ptr<Preprocessed> preprocessed;
  /// The SpGEMM whose C this is.
  std::shared_ptr<SpgemmRun> result_of;
  std::optional<cusparseFillMode_t> fill = std::nullopt;
};

// Each throws a `Violation` unless its argument is live.
LibraryHandle& sparse_handle(cusparseHandle_t handle);
SparseDescriptor& sparse_descriptor(cusparseConstSpMatDescr_t descriptor, const char* what);
const DenseMatrix& dense_descriptor(cusparseConstDnMatDescr_t descriptor, const char* what);

}  // namespace sparsefuse_test::emulator
