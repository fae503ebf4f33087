// The protocol of cusparseSpGEMM: the order of its calls, their arguments and their buffers.
#include <algorithm>
#include <cstring>
#include <limits>

#include "emulator/exports.hpp"
#include "emulator/sparse_descriptors.hpp"
#include "emulator/spgemm_faults.hpp"
#include "emulator/spgemm_matrices.hpp"

namespace sparsefuse_test::emulator {

/// What must be the same in every call of one product.
struct SpgemmOperands {
  bool operator==(const SpgemmOperands&) const = default;

  cusparseConstSpMatDescr_t a = nullptr, b = nullptr, c = nullptr;
  cudaDataType type = CUDA_R_32F;
  int algorithm = 0;
};

struct SpgemmBuffer {
  std::size_t size = 0;
  const void* first = nullptr;
  /// Its first bytes, which show whether it was freed and allocated again, or lent to another use.
  std::uint64_t stamp = 0;
};

struct SpgemmRun {
  SpgemmStage reached = SpgemmStage::create;
  bool failed = false;
  SpgemmOperands operands;
  HostCsr a, b, result;
  std::int64_t products = 0;
  float chunk_fraction = 1;
  SpgemmBuffer buffer1, buffer2, buffer3;
  bool answered_the_true_size = false;
};

namespace {

// Buffer sizes, in bytes for each intermediate product. ALG3 takes its fraction of ALG2's.
constexpr double buffer1_rate = 2, alg1_buffer2_rate = 24, alg2_buffer2_rate = 12, buffer3_rate = 6;

struct Spgemms {
  Registry<cusparseSpGEMMDescr_t, std::shared_ptr<SpgemmRun>> runs;
  std::uint64_t stamps = 0;
};

Spgemms& spgemms() { return immortal<Spgemms>(); }

const char* name_of(SpgemmStage stage) {
  constexpr std::array names{"createDescr",    "workEstimation's query",
                             "workEstimation", "estimateMemory's query",
                             "estimateMemory", "compute's query",
                             "compute",        "SpMatGetSize",
                             "CsrSetPointers", "copy"};
  return names.at(static_cast<std::size_t>(stage));
}

bool is_next(SpgemmStage stage, const SpgemmRun& run) {
  const bool lean = run.operands.algorithm != 1;
  if (run.reached == SpgemmStage::work && !lean) return stage == SpgemmStage::compute_query;
  if (run.reached == SpgemmStage::memory) return stage == SpgemmStage::compute;
  return static_cast<int>(stage) == static_cast<int>(run.reached) + 1;
}

/// Makes `stage` of a product by calling `body(fault)`, unless it is out of turn or made to fail.
template <class Body>
cusparseStatus_t take_turn(SpgemmRun& run, SpgemmStage stage, const Body& body) {
  require(!run.failed, "a descriptor is used again after a failure");
  require(is_next(stage, run), "under ALG{}, {} cannot follow {}", run.operands.algorithm,
          name_of(stage), name_of(run.reached));
  const PlantedFault fault(stage, run.operands.algorithm, run.a.rows());
  if (fault.status() != CUSPARSE_STATUS_SUCCESS) {
    run.failed = true;
    return fault.status();
  }
  body(fault);
  run.reached = stage;
  return CUSPARSE_STATUS_SUCCESS;
}

void answer_size(SpgemmBuffer& buffer, double bytes, const PlantedFault& fault, std::size_t* size) {
  require_host_pointer(size, "the place for the size");
  *size = buffer.size = fault.buffer_size(256 + static_cast<std::size_t>(bytes));
}

void require_kept(const SpgemmBuffer& buffer, const char* what) {
  if (buffer.first == nullptr) return;
  const DeviceAccess access{device_bytes(buffer.first, buffer.size, what)};
  require(std::memcmp(buffer.first, &buffer.stamp, sizeof(buffer.stamp)) == 0,
          "{} was freed or overwritten before copy", what);
}

/// The arguments that the four main calls begin with.
struct SpgemmCall {
  SpgemmCall(cusparseHandle_t handle, cusparseOperation_t op_a, cusparseOperation_t op_b,
             const void* alpha_at, const void* beta_at, SpgemmOperands operands,
             cusparseSpGEMMDescr_t descriptor)
      : run(spgemms().runs.at(descriptor, "the SpGEMM descriptor")),
        a(sparse_descriptor(operands.a, "A").matrix),
        b(sparse_descriptor(operands.b, "B").matrix),
        c(sparse_descriptor(operands.c, "C")),
        alpha(scalar(alpha_at, operands.type, "alpha")) {
    sparse_handle(handle).catch_up();
    require(op_a == CUSPARSE_OPERATION_NON_TRANSPOSE && op_b == CUSPARSE_OPERATION_NON_TRANSPOSE,
            "an operand is transposed");
    require(scalar(beta_at, operands.type, "beta") == 0, "beta is not 0");
    if (run->operands.a == nullptr) begin(operands);
    require(run->operands == operands, "the operands or the algorithm are not the descriptor's");
    require_kept(run->buffer1, "buffer 1");
    require_kept(run->buffer2, "buffer 2");
  }

  static double scalar(const void* at, cudaDataType type, const char* what) {
    require(type == CUDA_R_32F || type == CUDA_R_64F, "the compute type is not float or double");
    require_host_pointer(at, what);
    return type == CUDA_R_64F ? *static_cast<const double*>(at) : *static_cast<const float*>(at);
  }

  void begin(const SpgemmOperands& operands) {
    const CsrMatrix& result = c.matrix;
    require(a.type == operands.type && b.type == operands.type && result.type == operands.type,
            "an operand is not of the compute type");
    require(a.wide == b.wide && a.wide == result.wide, "the index widths are mixed");
    require(a.cols == b.rows && result.rows == a.rows && result.cols == b.cols,
            "{}x{} times {}x{} is not {}x{}", a.rows, a.cols, b.rows, b.cols, result.rows,
            result.cols);
    require(a.entries > 0 && b.entries > 0, "an operand is empty");
    require(c.result_of == nullptr, "the descriptor of C has served another product");
    require(result.entries == 0, "C does not start with nnz 0");
    require(result.offsets != nullptr, "the offsets of C are null");
    csr_arrays(result);
    run->a = read_sorted(a);
    run->b = read_sorted(b);
    run->products = intermediate_products(run->a, run->b);
    run->operands = operands;
    c.result_of = run;
  }

  double bytes_at(double rate) const { return rate * static_cast<double>(run->products); }

  /// From the operands and the buffers that are in use.
  void require_apart(Bytes bytes, const char* what) const {
    for (const CsrMatrix* operand : {&a, &b}) {
      for (const Bytes array : csr_arrays(*operand)) {
        require(!overlap(bytes, array), "{} overlaps an operand", what);
      }
    }
    for (const SpgemmBuffer* buffer : {&run->buffer1, &run->buffer2}) {
      require(buffer->first == nullptr ||
                  !overlap(bytes, {static_cast<const std::byte*>(buffer->first), buffer->size}),
              "{} overlaps a buffer that is still in use", what);
    }
  }

  void accept(SpgemmBuffer& buffer, void* first, const std::size_t* size, const char* what) const {
    require_host_pointer(size, "the buffer's size");
    require(*size >= buffer.size, "{} is said to be smaller than was asked for", what);
    const Bytes bytes = device_bytes(first, *size, what);
    require(std::bit_cast<std::uintptr_t>(first) % 16 == 0, "{} is not aligned to 16 bytes", what);
    require_apart(bytes, what);
    require(!overlap(bytes, csr_arrays(c.matrix)[0]), "{} overlaps the offsets of C", what);
    // Each stage that takes a buffer reads sizes back from the device.
    state().traffic += {.waits = 1, .launches = 1};
    const DeviceAccess access{bytes};
    buffer.first = first;
    buffer.stamp = ++spgemms().stamps;
    fill_with_garbage(first, buffer.size);
    std::memcpy(first, &buffer.stamp, sizeof(buffer.stamp));
  }

  std::shared_ptr<SpgemmRun> run;
  CsrMatrix a, b;
  SparseDescriptor& c;
  double alpha;
};

int number_of(cusparseSpGEMMAlg_t algorithm) {
  switch (algorithm) {
    case CUSPARSE_SPGEMM_DEFAULT:
    case CUSPARSE_SPGEMM_ALG1: return 1;
    case CUSPARSE_SPGEMM_ALG2: return 2;
    case CUSPARSE_SPGEMM_ALG3: return 3;
    default: throw Violation("the algorithm is not ALG1, ALG2 or ALG3");
  }
}

cusparseStatus_t estimate_work(const SpgemmCall& call, std::size_t* size, void* buffer) {
  SpgemmRun& run = *call.run;
  if (buffer != nullptr) {
    return take_turn(run, SpgemmStage::work, [&](const PlantedFault& /*fault*/) {
      call.accept(run.buffer1, buffer, size, "buffer 1");
    });
  }
  const cusparseStatus_t status =
      take_turn(run, SpgemmStage::work_query, [&](const PlantedFault& fault) {
        answer_size(run.buffer1, call.bytes_at(buffer1_rate), fault, size);
      });
  if (call.a.wide || run.products <= std::numeric_limits<std::int32_t>::max()) return status;
  run.failed = true;
  return CUSPARSE_STATUS_INSUFFICIENT_RESOURCES;
}

cusparseStatus_t estimate_memory(const SpgemmCall& call, float chunk_fraction, std::size_t* size3,
                                 void* buffer3, std::size_t* size2) {
  SpgemmRun& run = *call.run;
  const float share = run.operands.algorithm == 3 ? chunk_fraction : 1;
  require(share > 0 && share <= 1, "the chunk fraction {} is not in (0, 1]", share);
  if (buffer3 == nullptr) {
    return take_turn(run, SpgemmStage::memory_query, [&](const PlantedFault& fault) {
      run.chunk_fraction = share;
      answer_size(run.buffer3, call.bytes_at(share * buffer3_rate), fault, size3);
    });
  }
  return take_turn(run, SpgemmStage::memory, [&](const PlantedFault& fault) {
    require(share == run.chunk_fraction, "the chunk fraction is not the query's");
    call.accept(run.buffer3, buffer3, size3, "buffer 3");
    answer_size(run.buffer2, call.bytes_at(share * alg2_buffer2_rate), fault, size2);
  });
}

cusparseStatus_t compute_product(const SpgemmCall& call, std::size_t* size, void* buffer) {
  SpgemmRun& run = *call.run;
  if (buffer == nullptr) {
    return take_turn(run, SpgemmStage::compute_query, [&](const PlantedFault& fault) {
      answer_size(run.buffer2, call.bytes_at(alg1_buffer2_rate), fault, size);
    });
  }
  return take_turn(run, SpgemmStage::compute, [&](const PlantedFault& /*fault*/) {
    call.accept(run.buffer2, buffer, size, "buffer 2");
    const HostCsr a = read_sorted(call.a), b = read_sorted(call.b);
    require(same_pattern(a, run.a) && same_pattern(b, run.b),
            "a pattern has changed since workEstimation");
    run.result = scaled_product(call.alpha, a, b);
  });
}

cusparseStatus_t copy_product(const SpgemmCall& call) {
  SpgemmRun& run = *call.run;
  return take_turn(run, SpgemmStage::copy, [&](const PlantedFault& fault) {
    const auto arrays = csr_arrays(call.c.matrix);
    for (const Bytes array : arrays) call.require_apart(array, "an array of C");
    require(!overlap(arrays[0], arrays[1]) && !overlap(arrays[0], arrays[2]) &&
                !overlap(arrays[1], arrays[2]),
            "the arrays of C overlap");
    const bool right = fault.distort(run.result) && run.answered_the_true_size;
    ++state().traffic.launches;
    write_csr(run.result, call.c.matrix);
    if (right) state().completed_spgemms.push_back({run.operands.algorithm, run.a.rows()});
  });
}

/// Gives `Run` the signature of its cuSPARSE function, which ends with `Rest`.
template <auto Run, class... Rest>
cusparseStatus_t spgemm_entry(cusparseHandle_t handle, cusparseOperation_t op_a,
                              cusparseOperation_t op_b, const void* alpha,
                              cusparseConstSpMatDescr_t a, cusparseConstSpMatDescr_t b,
                              const void* beta, cusparseSpMatDescr_t c, cudaDataType type,
                              cusparseSpGEMMAlg_t algorithm, cusparseSpGEMMDescr_t descriptor,
                              Rest... rest) {
  return Run(SpgemmCall(handle, op_a, op_b, alpha, beta, {a, b, c, type, number_of(algorithm)},
                        descriptor),
             rest...);
}

constexpr auto& cusparseSpGEMM_workEstimation = spgemm_entry<estimate_work, std::size_t*, void*>;
constexpr auto& cusparseSpGEMM_estimateMemory =
    spgemm_entry<estimate_memory, float, std::size_t*, void*, std::size_t*>;
constexpr auto& cusparseSpGEMM_compute = spgemm_entry<compute_product, std::size_t*, void*>;
constexpr auto& cusparseSpGEMM_copy = spgemm_entry<copy_product>;

cusparseStatus_t cusparseSpGEMM_createDescr(cusparseSpGEMMDescr_t* descriptor) {
  const cusparseStatus_t status = PlantedFault(SpgemmStage::create, 0, 0).status();
  if (status != CUSPARSE_STATUS_SUCCESS) return status;
  *descriptor = spgemms().runs.add(std::make_shared<SpgemmRun>());
  ++state().live.descriptors;
  return status;
}

cusparseStatus_t cusparseSpGEMM_destroyDescr(cusparseSpGEMMDescr_t descriptor) {
  spgemms().runs.remove(descriptor, "the SpGEMM descriptor");
  --state().live.descriptors;
  return CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t cusparseSpMatGetSize(cusparseConstSpMatDescr_t descriptor, int64_t* rows,
                                      int64_t* cols, int64_t* entries) {
  SparseDescriptor& c = sparse_descriptor(descriptor, "the sparse descriptor");
  const auto answer = [&](const MatrixSize& size) {
    *rows = size.rows;
    *cols = size.cols;
    *entries = size.entries;
  };
  if (c.result_of == nullptr || c.result_of->reached >= SpgemmStage::get_size) {
    answer({c.matrix.rows, c.matrix.cols, c.matrix.entries});
    return CUSPARSE_STATUS_SUCCESS;
  }
  SpgemmRun& run = *c.result_of;
  return take_turn(run, SpgemmStage::get_size, [&](const PlantedFault& fault) {
    const MatrixSize honest{c.matrix.rows, c.matrix.cols, std::ssize(run.result.columns)};
    const MatrixSize size = fault.result_size(honest);
    run.answered_the_true_size = size == honest;
    // The caller answers only for arrays as long as it was told.
    c.matrix.entries = std::max<int64_t>(size.entries, 0);
    answer(size);
  });
}

cusparseStatus_t cusparseCsrSetPointers(cusparseSpMatDescr_t descriptor, void* offsets,
                                        void* columns, void* values) {
  SparseDescriptor& c = sparse_descriptor(descriptor, "the sparse descriptor");
  require(c.result_of != nullptr, "the emulator sets the pointers of a SpGEMM's C only");
  return take_turn(*c.result_of, SpgemmStage::set_pointers, [&](const PlantedFault& /*fault*/) {
    c.matrix.offsets = offsets;
    c.matrix.columns = columns;
    c.matrix.values = values;
  });
}

}  // namespace

Exports spgemm_exports() {
  return {SPARSEFUSE_EMULATED(cusparseSpGEMM_createDescr),
          SPARSEFUSE_EMULATED(cusparseSpGEMM_destroyDescr),
          SPARSEFUSE_EMULATED(cusparseSpGEMM_workEstimation),
          SPARSEFUSE_EMULATED(cusparseSpGEMM_estimateMemory),
          SPARSEFUSE_EMULATED(cusparseSpGEMM_compute),
          SPARSEFUSE_EMULATED(cusparseSpGEMM_copy),
          SPARSEFUSE_EMULATED(cusparseSpMatGetSize),
          SPARSEFUSE_EMULATED(cusparseCsrSetPointers)};
}

}  // namespace sparsefuse_test::emulator
