#include "runtime/cuda/driver/api.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>
#include <pthread.h>
#include <sys/stat.h>

#include <array>
#include <atomic>
#include <filesystem>
#include <memory>

#include "dsl/errors.hpp"
#include "runtime/cuda/driver/cudss_api.hpp"
#include "runtime/cuda/driver/nccl_api.hpp"
#include "support/locks.hpp"
#include "support/log.hpp"

namespace dsl::detail::cuda_api {
namespace {

struct LibraryName {
  std::string_view product;
  const char* soname;
};

const LibraryName& name_of(Library library) {
  static constexpr std::array<LibraryName, 7> names = {{{"the NVIDIA driver", "libcuda.so.1"},
                                                        {"NVRTC", "libnvrtc.so.13"},
                                                        {"cuSPARSE", "libcusparse.so.12"},
                                                        {"cuBLAS", "libcublas.so.13"},
                                                        {"cuSOLVER", "libcusolver.so.12"},
                                                        {"cuDSS", "libcudss.so.1"},
                                                        {"NCCL", "libnccl.so.2"}}};
  return names[static_cast<std::size_t>(library)];
}

std::filesystem::path file_of(void* library) {
  const link_map* loaded = nullptr;
  return dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&loaded)) == 0 ? loaded->l_name : "";
}

/// NVRTC opens its builtins by name alone, so off the library path, as in NVIDIA's wheels, it finds
/// them only if they are loaded already. If they are not beside it, its log says what it lacks.
void load_builtins_beside(void* nvrtc) {
  const auto version = reinterpret_cast<decltype(&nvrtcVersion)>(dlsym(nvrtc, "nvrtcVersion"));
  int major = 0, minor = 0;
  if (version == nullptr || version(&major, &minor) != NVRTC_SUCCESS) return;
  const std::string name = fmt::format("libnvrtc-builtins.so.{}.{}", major, minor);
  const std::filesystem::path opened = file_of(nvrtc);
  std::error_code ignored;
  for (const std::filesystem::path& file : {opened, canonical(opened, ignored)}) {
    if (dlopen((file.parent_path() / name).c_str(), RTLD_NOW | RTLD_LOCAL) != nullptr) return;
  }
}

/// Nothing is ever closed: tensors may be freed while the process exits.
class InstalledLibraries final : public SymbolSource {
 public:
  std::string open(Library library) override {
    void*& handle = handle_of(library);
    if (handle != nullptr) return "";
    if (library == Library::cudss) {
      // It needs these, which it would not find in the toolkit. Its own error says if they lack.
      open(Library::nvrtc);
      open(Library::cublas);
    }
    const char* soname = name_of(library).soname;
    handle = dlopen(soname, RTLD_NOW | RTLD_LOCAL);
    if (handle == nullptr) {
      std::string cause = dlerror();
      // A toolkit has no driver, only a stub.
      if (library == Library::driver) return cause;
      const std::string in_toolkit = fmt::format("{}/{}", SPARSEFUSE_TOOLKIT_LIBRARIES, soname);
      handle = dlopen(in_toolkit.c_str(), RTLD_NOW | RTLD_LOCAL);
      if (handle == nullptr) return cause;
    }
    if (library == Library::nvrtc) load_builtins_beside(handle);
    return "";
  }

  void* find(Library library, const char* symbol) override {
    return dlsym(handle_of(library), symbol);
  }

  std::string identity(Library library) override {
    struct stat status = {};
    stat(file_of(handle_of(library)).c_str(), &status);
    return fmt::format("{} {} {}", name_of(library).soname, status.st_size, status.st_mtim.tv_sec);
  }

 private:
  void*& handle_of(Library library) { return handles_[static_cast<std::size_t>(library)]; }

  std::array<void*, 7> handles_ = {};
};

constinit std::atomic<SymbolSource*> chosen_source = nullptr;

SymbolSource& symbol_source() {
  SymbolSource* chosen = chosen_source;
  return chosen != nullptr ? *chosen : installed_libraries();
}

void open_library(Library library) {
  const std::string cause = symbol_source().open(library);
  if (cause.empty()) return;
  const LibraryName& name = name_of(library);
  if (library == Library::driver) {
    throw DeviceError(
        fmt::format("there is no NVIDIA driver: {} cannot be loaded ({})", name.soname, cause));
  }
  if (library == Library::nccl)
    throw DeviceError(fmt::format("{} cannot be loaded ({})", name.soname, cause));
  throw DeviceError(
      fmt::format("{} is missing: {} cannot be loaded ({}); install the CUDA 13 toolkit, or add "
                  "its libraries to LD_LIBRARY_PATH",
                  name.product, name.soname, cause));
}

template <class Signature>
void resolve(Library library, Call<Signature>& call, const char* symbol) {
  call.unchecked = reinterpret_cast<Signature*>(symbol_source().find(library, symbol));
  if (call.unchecked == nullptr) {
    throw DeviceError(fmt::format("{} is too old: {} has no {}", name_of(library).product,
                                  name_of(library).soname, symbol));
  }
}

/// A table is published once `fill` has succeeded, and is never destroyed.
template <class Table, class Fill>
const Table& loaded_table(Library library, Fill fill) {
  static constinit std::atomic<const Table*> published = nullptr;
  if (const Table* table = published) return *table;
  const auto lock = hold(Lock::libraries);
  if (published == nullptr) {
    open_library(library);
    auto table = std::make_unique<Table>();
    fill(*table, library);
    published = table.release();
  }
  return *published;
}

constinit std::atomic<decltype(&cuGetErrorName)> driver_error_namer = nullptr;

constinit std::atomic<bool> driver_started = false, driver_inherited = false;

[[gnu::constructor(101)]] void notice_forks() {
  pthread_atfork(nullptr, nullptr, [] { driver_inherited = driver_started.load(); });
}

std::string_view advice_for(CUresult status) {
  switch (status) {
    case CUDA_ERROR_NOT_INITIALIZED:
      return ": this may be a process that was forked after its parent had started CUDA";
    case CUDA_ERROR_STUB_LIBRARY:
      return ": libcuda.so.1 is the toolkit's stub driver, not a real one";
    case CUDA_ERROR_NO_DEVICE: return ": the NVIDIA driver finds no GPU";
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION: return ": the NVIDIA driver is too old for this NVRTC";
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_LAUNCH_FAILED:
      return ": a kernel faulted, and the GPU is unusable until the process ends; "
             "SPARSEFUSE_SYNC=1 pins such a fault to its step";
    default: return "";
  }
}

void start_driver(const Driver& calls) {
  driver_error_namer = calls.cuGetErrorName.unchecked;
  int version = 0;
  calls.cuDriverGetVersion(&version);
  if (version / 1000 < CUDA_VERSION / 1000) {
    throw DeviceError(
        fmt::format("the NVIDIA driver is too old: it runs CUDA {}.{}, and CUDA {} is needed "
                    "(driver 580 or later)",
                    version / 1000, version % 1000 / 10, CUDA_VERSION / 1000));
  }
  calls.cuInit(0);
  driver_started = true;
}

/// Asking a library for a status's name would need that library, which may be what is failing.
[[noreturn]] void fail(const char* call, int status,
                       std::initializer_list<std::pair<int, std::string_view>> names) {
  for (const auto& [code, name] : names) {
    if (code == status) throw DeviceError(fmt::format("{} failed with {}", call, name));
  }
  throw DeviceError(fmt::format("{} failed with status {}", call, status));
}

}  // namespace

SymbolSource& installed_libraries() {
  static auto& libraries = *new InstalledLibraries;
  return libraries;
}

void use_symbol_source(SymbolSource& source) { chosen_source = &source; }

std::string identity_of(Library library) { return symbol_source().identity(library); }

bool driver_is_inherited() { return driver_inherited; }

void refuse_an_inherited_driver() {
  if (!driver_inherited) return;
  throw DeviceError(
      "this process was forked after its parent had started CUDA, which does not survive a fork; "
      "fork before the first use of a GPU, or start the child with exec");
}

void check(CUresult status, const char* call) {
  if (status == CUDA_SUCCESS) return;
  const char* name = nullptr;
  const auto namer = driver_error_namer.load();
  const bool named = namer != nullptr && namer(status, &name) == CUDA_SUCCESS && name != nullptr;
  throw DeviceError(fmt::format("{} failed with {}{}", call,
                                named ? name : fmt::format("status {}", static_cast<int>(status)),
                                advice_for(status)));
}

#define SPARSEFUSE_NAMED(status) {status, #status}

void check(nvrtcResult status, const char* call) {
  if (status == NVRTC_SUCCESS) return;
  fail(call, status,
       {SPARSEFUSE_NAMED(NVRTC_ERROR_OUT_OF_MEMORY), SPARSEFUSE_NAMED(NVRTC_ERROR_INVALID_OPTION),
        SPARSEFUSE_NAMED(NVRTC_ERROR_BUILTIN_OPERATION_FAILURE),
        SPARSEFUSE_NAMED(NVRTC_ERROR_INTERNAL_ERROR)});
}

void check(cusparseStatus_t status, const char* call) {
  if (status == CUSPARSE_STATUS_SUCCESS) return;
  fail(call, status,
       {SPARSEFUSE_NAMED(CUSPARSE_STATUS_NOT_INITIALIZED),
        SPARSEFUSE_NAMED(CUSPARSE_STATUS_ALLOC_FAILED),
        SPARSEFUSE_NAMED(CUSPARSE_STATUS_INVALID_VALUE),
        SPARSEFUSE_NAMED(CUSPARSE_STATUS_EXECUTION_FAILED),
        SPARSEFUSE_NAMED(CUSPARSE_STATUS_INTERNAL_ERROR),
        SPARSEFUSE_NAMED(CUSPARSE_STATUS_NOT_SUPPORTED),
        SPARSEFUSE_NAMED(CUSPARSE_STATUS_INSUFFICIENT_RESOURCES)});
}

void check(cublasStatus_t status, const char* call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  fail(call, status,
       {SPARSEFUSE_NAMED(CUBLAS_STATUS_NOT_INITIALIZED),
        SPARSEFUSE_NAMED(CUBLAS_STATUS_ALLOC_FAILED), SPARSEFUSE_NAMED(CUBLAS_STATUS_INVALID_VALUE),
        SPARSEFUSE_NAMED(CUBLAS_STATUS_EXECUTION_FAILED),
        SPARSEFUSE_NAMED(CUBLAS_STATUS_INTERNAL_ERROR),
        SPARSEFUSE_NAMED(CUBLAS_STATUS_NOT_SUPPORTED)});
}

void check(cusolverStatus_t status, const char* call) {
  if (status == CUSOLVER_STATUS_SUCCESS) return;
  fail(call, status,
       {SPARSEFUSE_NAMED(CUSOLVER_STATUS_NOT_INITIALIZED),
        SPARSEFUSE_NAMED(CUSOLVER_STATUS_ALLOC_FAILED),
        SPARSEFUSE_NAMED(CUSOLVER_STATUS_INVALID_VALUE),
        SPARSEFUSE_NAMED(CUSOLVER_STATUS_EXECUTION_FAILED),
        SPARSEFUSE_NAMED(CUSOLVER_STATUS_INTERNAL_ERROR),
        SPARSEFUSE_NAMED(CUSOLVER_STATUS_NOT_SUPPORTED)});
}

#undef SPARSEFUSE_NAMED

namespace {

std::pair<int, std::string_view> named_status(auto status, std::string_view name) {
  return {static_cast<int>(status), name};
}

}  // namespace

void dss::check(Status status, const char* call) {
  if (status == Status::success) return;
  fail(call, static_cast<int>(status),
       {named_status(Status::not_initialized, "CUDSS_STATUS_NOT_INITIALIZED"),
        named_status(Status::out_of_memory, "CUDSS_STATUS_ALLOC_FAILED"),
        named_status(Status::invalid_value, "CUDSS_STATUS_INVALID_VALUE"),
        named_status(Status::not_supported, "CUDSS_STATUS_NOT_SUPPORTED"),
        named_status(Status::execution_failed, "CUDSS_STATUS_EXECUTION_FAILED"),
        named_status(Status::internal_error, "CUDSS_STATUS_INTERNAL_ERROR")});
}

void nccl::check(Status status, const char* call) {
  if (status == Status::success) return;
  fail(call, static_cast<int>(status),
       {named_status(Status::cuda_error, "ncclUnhandledCudaError"),
        named_status(Status::system_error, "ncclSystemError"),
        named_status(Status::internal_error, "ncclInternalError"),
        named_status(Status::invalid_argument, "ncclInvalidArgument"),
        named_status(Status::invalid_usage, "ncclInvalidUsage"),
        named_status(Status::remote_error, "ncclRemoteError")});
}

// The symbol is named after macro expansion: the bare `cuMemAlloc` has an obsolete signature.
#define SPARSEFUSE_SYMBOL(function) #function
#define SPARSEFUSE_RESOLVE(function) resolve(library, calls.function, SPARSEFUSE_SYMBOL(function));

const Driver& driver() {
  return loaded_table<Driver>(Library::driver, [](Driver& calls, Library library) {
    SPARSEFUSE_DRIVER_CALLS(SPARSEFUSE_RESOLVE)
    start_driver(calls);
  });
}

const Nvrtc& nvrtc() {
  return loaded_table<Nvrtc>(Library::nvrtc, [](Nvrtc& calls, Library library) {
    SPARSEFUSE_NVRTC_CALLS(SPARSEFUSE_RESOLVE)
  });
}

const Cusparse& cusparse() {
  return loaded_table<Cusparse>(Library::cusparse, [](Cusparse& calls, Library library) {
    SPARSEFUSE_CUSPARSE_CALLS(SPARSEFUSE_RESOLVE)
  });
}

const Cublas& cublas() {
  return loaded_table<Cublas>(Library::cublas, [](Cublas& calls, Library library) {
    SPARSEFUSE_CUBLAS_CALLS(SPARSEFUSE_RESOLVE)
  });
}

const Cusolver& cusolver() {
  return loaded_table<Cusolver>(Library::cusolver, [](Cusolver& calls, Library library) {
    SPARSEFUSE_CUSOLVER_CALLS(SPARSEFUSE_RESOLVE)
  });
}

#define SPARSEFUSE_RESOLVE_DECLARED(function, ...) SPARSEFUSE_RESOLVE(function)

const Cudss* cudss() {
  try {
    return &loaded_table<Cudss>(Library::cudss, [](Cudss& calls, Library library) {
      SPARSEFUSE_CUDSS_CALLS(SPARSEFUSE_RESOLVE_DECLARED)
    });
  } catch (const DeviceError& error) {
    log_line(error.what());
    return nullptr;
  }
}

Nccl load_nccl() {
  const Library library = Library::nccl;
  const auto lock = hold(Lock::libraries);
  open_library(library);
  Nccl calls;
  SPARSEFUSE_NCCL_CALLS(SPARSEFUSE_RESOLVE_DECLARED)
  return calls;
}

#undef SPARSEFUSE_RESOLVE_DECLARED
#undef SPARSEFUSE_RESOLVE
#undef SPARSEFUSE_SYMBOL

}  // namespace dsl::detail::cuda_api
