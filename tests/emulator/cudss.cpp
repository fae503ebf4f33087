// The emulated cuDSS's objects, and the order of its phases.
#include <cmath>
#include <cstring>

#include "emulator/device_memory.hpp"
#include "emulator/exports.hpp"
#include "emulator/library_handle.hpp"
#include "emulator/solver_arrays.hpp"

namespace sparsefuse_test::emulator {
namespace {

namespace dss = dsl::detail::cuda_api::dss;

struct DssConfig {
  bool matching = true, transposed = false;
  std::optional<double> pivot_epsilon;
  int batch = 1;
};

struct DssMatrix {
  std::optional<CsrMatrix> sparse;
  DenseMatrix dense;
  bool positive_definite;
};

struct DssData {
  dss::Handle handle = nullptr;
  dss::Config config = nullptr;
  std::optional<EliminationOrder> order;
  DssMatrix analysed = {};
  cudaDataType type = CUDA_R_32F;
  int batch = 0, info = 0;
  std::vector<StaticFactor> factors;
  Ticket last_phase = 0;
};

struct DssLibrary {
  Registry<dss::Handle, LibraryHandle> handles;
  Registry<dss::Config, DssConfig> configs;
  Registry<dss::Matrix, DssMatrix> matrices;
  Registry<dss::Data, DssData> data;
};

DssLibrary& dss_library() { return immortal<DssLibrary>(); }

LibraryHandle& dss_handle(dss::Handle handle) {
  return dss_library().handles.at(handle, "the handle");
}

DssData& dss_data(dss::Handle handle, dss::Data data) {
  dss_handle(handle).require_context();
  DssData& found = dss_library().data.at(data, "the data");
  require(found.handle == handle, "the data belongs to another handle");
  return found;
}

template <class Handle, class Object>
dss::Status dss_create(Registry<Handle, Object>& registry, Handle* made, Object object) {
  *made = registry.add(std::move(object));
  ++state().live.descriptors;
  return dss::Status::success;
}

template <class Handle, class Object>
dss::Status dss_destroy(Registry<Handle, Object>& registry, Handle dying) {
  registry.remove(dying, "the object");
  --state().live.descriptors;
  return dss::Status::success;
}

template <class T>
T dss_value(const void* value, std::size_t size) {
  require(size == sizeof(T), "the value has {} bytes, and not {}", size, sizeof(T));
  require_host_pointer(value, "the value");
  return *static_cast<const T*>(value);
}

dss::Status cudssCreate(dss::Handle* handle) {
  return dss_create(dss_library().handles, handle, {});
}

dss::Status cudssDestroy(dss::Handle handle) {
  dss_handle(handle).require_context();
  for (const auto& [name, data] : dss_library().data)
    require(data.handle != handle, "data of the handle is still live");
  return dss_destroy(dss_library().handles, handle);
}

dss::Status cudssSetStream(dss::Handle handle, CUstream stream) {
  dss_handle(handle).set_stream(stream);
  return dss::Status::success;
}

dss::Status cudssConfigCreate(dss::Config* config) {
  return dss_create(dss_library().configs, config, {});
}

dss::Status cudssConfigDestroy(dss::Config config) {
  return dss_destroy(dss_library().configs, config);
}

dss::Status cudssConfigSet(dss::Config config, dss::Setting setting, const void* value,
                           std::size_t size) {
  DssConfig& to = dss_library().configs.at(config, "the config");
  switch (setting) {
    case dss::Setting::matching: to.matching = dss_value<int>(value, size) != 0; break;
    case dss::Setting::transposed: to.transposed = dss_value<int>(value, size) != 0; break;
    case dss::Setting::pivot_epsilon: to.pivot_epsilon = dss_value<double>(value, size); break;
    case dss::Setting::batch: to.batch = dss_value<int>(value, size); break;
  }
  return dss::Status::success;
}

dss::Status cudssDataCreate(dss::Handle handle, dss::Data* data) {
  dss_handle(handle).require_context();
  DssData made;
  made.handle = handle;
  return dss_create(dss_library().data, data, std::move(made));
}

dss::Status cudssDataDestroy(dss::Handle handle, dss::Data data) {
  require_unsafe_calls_allowed();
  require(!is_pending(dss_data(handle, data).last_phase), "work on the data may still be running");
  return dss_destroy(dss_library().data, data);
}

dss::Status cudssDataSet(dss::Handle handle, dss::Data data, dss::Finding finding,
                         const void* value, std::size_t size) {
  require(finding == dss::Finding::info, "only the info can be set");
  dss_data(handle, data).info = dss_value<int>(value, size);
  return dss::Status::success;
}

std::size_t write_diagonals(const DssData& data, void* into, std::size_t size) {
  require(!data.factors.empty() && data.info == 0, "there is no successful factorization");
  std::vector<double> all;
  for (const StaticFactor& factor : data.factors) {
    for (const double pivot : factor.pivots)
      all.push_back(data.analysed.positive_definite ? std::sqrt(pivot) : pivot);
    if (state().cudss_fault == CudssFault::gives_one_diagonal) break;
  }
  const std::size_t needed = all.size() * (data.type == CUDA_R_64F ? 8 : 4);
  require(size >= needed, "the diagonals need {} bytes", needed);
  write_numbers(into, data.type, 0, all);
  return needed;
}

dss::Status cudssDataGet(dss::Handle handle, dss::Data data, dss::Finding finding, void* into,
                         std::size_t size, std::size_t* written) {
  const DssData& from = dss_data(handle, data);
  if (!from.order) throw Violation("nothing has been analysed");
  const auto answer = [&](const auto& value) {
    require(!is_pending(from.last_phase), "the stream has not been synchronized");
    require(size == sizeof(value), "the answer has {} bytes, and not {}", sizeof(value), size);
    require_host_pointer(into, "the answer");
    std::memcpy(into, &value, *written = size);
  };
  const auto entries =
      static_cast<std::int64_t>(from.order->entries) * (from.analysed.positive_definite ? 1 : 2);
  const std::int64_t bytes = 8 * entries * from.batch;
  switch (finding) {
    case dss::Finding::info: answer(from.info); break;
    case dss::Finding::factor_entries: answer(entries); break;
    case dss::Finding::memory: answer(dss::MemoryEstimates{bytes, 2 * bytes, {}}); break;
    case dss::Finding::diagonal:
      dss_handle(handle).catch_up();
      *written = write_diagonals(from, into, size);
      break;
  }
  return dss::Status::success;
}

dss::Status cudssMatrixCreateDn(dss::Matrix* matrix, std::int64_t rows, std::int64_t cols,
                                std::int64_t leading, const void* values, cudaDataType type,
                                dss::Order /*order*/) {
  const DenseMatrix dense{rows, cols, leading, const_cast<void*>(values), type, CUSPARSE_ORDER_COL};
  return dss_create(dss_library().matrices, matrix, {std::nullopt, dense, false});
}

dss::Status cudssMatrixCreateCsr(dss::Matrix* matrix, std::int64_t rows, std::int64_t cols,
                                 std::int64_t entries, const void* offsets, const void* ends,
                                 const void* columns, const void* values, cudaDataType offset_type,
                                 cudaDataType column_type, cudaDataType type,
                                 dss::Structure structure, dss::Stored /*stored*/,
                                 dss::Base /*base*/) {
  require(ends == nullptr, "rows cannot have ends of their own");
  require(offset_type == column_type && (offset_type == CUDA_R_32I || offset_type == CUDA_R_64I),
          "the indices are not all of 32 bits, or all of 64");
  const CsrMatrix sparse{
      rows, cols, entries, offsets, columns, const_cast<void*>(values), offset_type == CUDA_R_64I,
      type};
  return dss_create(dss_library().matrices, matrix,
                    {sparse, {}, structure == dss::Structure::positive_definite});
}

dss::Status cudssMatrixDestroy(dss::Matrix matrix) {
  return dss_destroy(dss_library().matrices, matrix);
}

void require_symmetry(const RowLists& rows, const double* values) {
  std::vector<std::vector<std::pair<std::size_t, double>>> by_row(rows.size()), by_column = by_row;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    for (const std::size_t j : rows[i]) {
      by_row[i].emplace_back(j, *values);
      by_column[j].emplace_back(i, *values++);
    }
  }
  require(by_row == by_column, "a matrix that is given whole is not symmetric");
}

void dss_factor(const CsrMatrix& a, const EliminationOrder& order, const DssConfig& config,
                DssData& data) {
  const CudssFault fault = state().cudss_fault;
  const bool single = a.type == CUDA_R_32F;
  const double usual = single ? 1e-5 : 1e-13;
  const double epsilon =
      fault == CudssFault::always_perturbs ? usual : config.pivot_epsilon.value_or(usual);
  for (int k = 0; k < data.batch; ++k) {
    const std::vector<double> values = read_numbers(a.values, a.type, k * a.entries, a.entries);
    for (const double value : values) require(std::isfinite(value), "a value is not finite");
    if (data.analysed.positive_definite) require_symmetry(order.rows, values.data());
    StaticFactor& factor = data.factors.emplace_back(order, values.data(), single, epsilon);
    if (data.analysed.positive_definite && factor.first_not_positive)
      data.info = static_cast<int>(*factor.first_not_positive);
    if (fault == CudssFault::spoils_the_last_factor && k + 1 == data.batch)
      factor.pivots.back() *= 1 + (single ? 1e-3 : 1e-10);
  }
}

void dss_solve(const EliminationOrder& order, const DssConfig& config, const DssData& data,
               const DenseMatrix& b, const DenseMatrix& x) {
  require(!data.factors.empty() && data.info == 0, "there is no successful factorization");
  for (std::int64_t column = 0; column < data.batch * b.cols; ++column) {
    std::vector<double> numbers = read_numbers(b.values, b.type, column * b.ld, b.rows);
    data.factors.begin()[column / b.cols].solve(order, numbers, config.transposed);
    write_numbers(x.values, x.type, column * x.ld, numbers);
  }
}

dss::Status cudssExecute(dss::Handle handle, dss::Phase phase, dss::Config config, dss::Data data,
                         dss::Matrix matrix, dss::Matrix solution, dss::Matrix right) {
  DssLibrary& library = dss_library();
  dss_handle(handle).require_ready();
  DssData& on = dss_data(handle, data);
  const DssConfig& settings = library.configs.at(config, "the config");
  const DssMatrix& a = library.matrices.at(matrix, "A");
  const DenseMatrix &b = library.matrices.at(right, "B").dense,
                    &x = library.matrices.at(solution, "X").dense;
  if (!a.sparse) throw Violation("A is not sparse");
  require(settings.batch > 0, "the batch is empty");
  require(!settings.matching, "the emulator does no matching");
  check_solver_operands(*a.sparse, b, x, settings.batch);
  dss_handle(handle).catch_up();
  on.last_phase = dss_handle(handle).launch(Capturable::never, [] {});

  RowLists pattern = read_solver_pattern(*a.sparse);
  if (phase == dss::Phase::analysis) {
    ++state().traffic.waits;  // the host orders the matrix
    on.order.emplace(std::move(pattern));
    on.config = config;
    on.analysed = a;
    on.type = a.sparse->type;
    on.batch = settings.batch;
    on.factors.clear();
    return dss::Status::success;
  }
  if (!on.order) throw Violation("nothing has been analysed");
  require(pattern == on.order->rows && a.sparse->type == on.type &&
              a.positive_definite == on.analysed.positive_definite,
          "the matrix is not like the one that was analysed");
  require(config == on.config && settings.batch == on.batch, "the analysis had another config");
  if (phase == dss::Phase::solve) {
    dss_solve(*on.order, settings, on, b, x);
    return dss::Status::success;
  }
  on.factors.clear();
  if (state().cudss_fault == CudssFault::has_no_memory_to_factor) return dss::Status::out_of_memory;
  dss_factor(*a.sparse, *on.order, settings, on);
  return dss::Status::success;
}

}  // namespace

Exports cudss_exports() {
#define SPARSEFUSE_EMULATED_CUDSS(function, ...) \
  Doubled<&(function), dss::Status(__VA_ARGS__)>::exported(#function, #function),
  return {SPARSEFUSE_CUDSS_CALLS(SPARSEFUSE_EMULATED_CUDSS)};
#undef SPARSEFUSE_EMULATED_CUDSS
}

}  // namespace sparsefuse_test::emulator
