// The emulator is worth something only if it catches mistakes, so each test plants one.
#pragma once

#include <gmock/gmock.h>

#include <array>
#include <bit>
#include <numeric>
#include <string>
#include <vector>

#include "emulator/direct_call.hpp"
#include "support/sanitizers.hpp"

namespace sparsefuse_test::emulator_test {

using dsl::detail::cuda_api::cublas;
using dsl::detail::cuda_api::cusparse;
using dsl::detail::cuda_api::driver;
using dsl::detail::cuda_api::nvrtc;
using emulator::StreamOrder;
using emulator::ThreadOrder;
using emulator::Traffic;
using testing::ElementsAre;
using testing::HasSubstr;

inline constexpr const char* kernels = R"(
extern "C" __global__ void copy(float* data, int to, int from) { data[to] = data[from]; }
extern "C" __global__ void copy4(float* data, int to, int from) {
  *(float4*)(data + to) = *(const float4*)(data + from);
}
extern "C" __global__ void take_from_the_left(float* data, int synchronized, int) {
  __shared__ float shared[64];
  shared[threadIdx.x] = 0;
  __syncthreads();
  shared[threadIdx.x] = data[threadIdx.x];
  if (synchronized) __syncthreads();
  data[threadIdx.x] = shared[threadIdx.x == 0 ? 0 : threadIdx.x - 1];
}
extern "C" __global__ void __launch_bounds__(64) sum_eights(float* data, int mask, int idle) {
  if (threadIdx.x != idle) {
    float& x = data[blockIdx.x * blockDim.x + threadIdx.x];
    for (int distance = 4; distance > 0; distance /= 2) x += __shfl_xor_sync(mask, x, distance, 8);
  }
  __syncthreads();
}
extern "C" __global__ void vote_and_shift(float* data, int, int) {
  const unsigned odd = __ballot_sync(15, threadIdx.x % 2);
  data[threadIdx.x] = odd * __shfl_sync(15, data[threadIdx.x], 1) + __shfl_down_sync(15, threadIdx.x, 1, 4);
}
extern "C" __global__ void leave_early(float*, int thread, int) {
  if (threadIdx.x != thread) __syncthreads();
}
extern "C" __global__ void load_squares(float* data, int offset, int) {
  __shared__ __align__(16) float rows[33 * 4];
  for (int j = 0; j < 4; ++j) rows[4 * threadIdx.x + j] = data[4 * threadIdx.x + j];
  __syncwarp();
  unsigned x[4], address = __cvta_generic_to_shared(rows + 4 * (31 - threadIdx.x) + offset);
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%3, %2, %1, %0}, [%4];"
               : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3]) : "r"(address) : "memory");
  data[threadIdx.x] = *(float*)x;
}
extern "C" __global__ void take_root(float* data, int, int) {
  asm("sqrt.approx.f32 %0, %0;" : "+f"(data[0]));
}
extern "C" __global__ void add(float* data, int to, int term) { data[to] += term; }
extern "C" __global__ void tally(float* data, int, int) {
  __shared__ int largest, owner;
  __shared__ unsigned long long bits;
  const int me = threadIdx.x;
  if (me == 0) largest = owner = bits = 0;
  const int thirds = __syncthreads_count(me % 3 == 0);
  atomicMax(&largest, me * 7 % 40);
  atomicOr(&bits, 1ULL << me);
  const bool won = atomicCAS(&owner, 0, me + 1) == 0;
  const unsigned alike = __match_any_sync(~0U, me % 4);
  const int below = __shfl_up_sync(~0U, me, 2, 8), all_small = __all_sync(~0U, me < 39);
  const int winners = __syncthreads_count(won);
  const int answers[] = {thirds, largest, __clzll(bits), winners, __popc(alike), below, all_small};
  for (int k = 0; k < 7; ++k) data[7 * me + k] = answers[k];
}
extern "C" __device__ void cudaGraphSetConditional(unsigned long long, unsigned);
extern "C" __global__ void go_on_unless_multiple(float* count, unsigned long long handle, int of) {
  cudaGraphSetConditional(handle, int(*count) % of != 0);
})";

inline CUdeviceptr address_of(const void* pointer) { return std::bit_cast<CUdeviceptr>(pointer); }

inline std::string compiled_for(const char* architecture) {
  nvrtcProgram program = nullptr;
  nvrtc().nvrtcCreateProgram(&program, kernels, "planted.cu", 0, nullptr, nullptr);
  nvrtc().nvrtcCompileProgram(program, 1, &architecture);
  const bool ptx = std::string(architecture).starts_with("-arch=compute");
  std::size_t size = 0;
  (ptx ? nvrtc().nvrtcGetPTXSize : nvrtc().nvrtcGetCUBINSize)(program, &size);
  std::string image(size, ' ');
  (ptx ? nvrtc().nvrtcGetPTX : nvrtc().nvrtcGetCUBIN)(program, image.data());
  nvrtc().nvrtcDestroyProgram(&program);
  return image;
}

inline const std::string& image_for_sm_90() {
  static const std::string image = compiled_for("-arch=sm_90");
  return image;
}

inline bool sanitized_for(const char* what) {
  return dsl::detail::sanitizers.find(what) != std::string_view::npos;
}

template <class Status>
void expect_violation(Status status, const char* message) {
  EXPECT_NE(status, Status{});
  EXPECT_THAT(emulator::take_violations(), ElementsAre(HasSubstr(message)));
}

class GpuEmulatedLibraries : public testing::Test {
 protected:
  void SetUp() override {
    emulator::install();
    before_ = emulator::live();
    CUcontext context = nullptr;
    driver().cuDevicePrimaryCtxRetain(&context, 0);
    driver().cuCtxPushCurrent(context);
    driver().cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    driver().cuModuleLoadData(&module_, image_for_sm_90().data());
  }

  void TearDown() override {
    emulator::clear_calls();
    emulator::set_machine({});
    emulator::set_thread_order(order_before_);
    emulator::set_stream_order(StreamOrder::latest);
    driver().cuCtxSynchronize();
    for (CUstream other : streams_) driver().cuStreamDestroy(other);
    for (CUevent event : events_) driver().cuEventDestroy(event);
    for (void* memory : pinned_) driver().cuMemFreeHost(memory);
    for (const CUdeviceptr address : allocations_) driver().cuMemFree(address);
    driver().cuModuleUnload(module_);
    driver().cuStreamDestroy(stream);
    driver().cuCtxPopCurrent(nullptr);
    driver().cuDevicePrimaryCtxRelease(0);
    EXPECT_THAT(emulator::take_violations(), testing::IsEmpty());
    EXPECT_EQ(emulator::live(), before_);
  }

  template <class T = float>
  T* allocate(std::size_t count) {
    driver().cuMemAlloc(&allocations_.emplace_back(), count * sizeof(T));
    return std::bit_cast<T*>(allocations_.back());
  }

  template <class T = float>
  T* upload(const std::vector<T>& values) {
    T* const data = allocate<T>(values.size());
    driver().cuMemcpyHtoDAsync(allocations_.back(), values.data(), values.size() * sizeof(T),
                               stream);
    driver().cuStreamSynchronize(stream);
    return data;
  }

  /// 1, 2, 3 and so on.
  float* counting(std::size_t count) {
    std::vector<float> values(count);
    std::iota(values.begin(), values.end(), 1.0F);
    return upload(values);
  }

  std::vector<float> download(const float* data, std::size_t count) {
    std::vector<float> values(count);
    driver().cuMemcpyDtoHAsync(values.data(), std::bit_cast<CUdeviceptr>(data),
                               count * sizeof(float), stream);
    driver().cuStreamSynchronize(stream);
    return values;
  }

  float* pinned(std::size_t count) {
    driver().cuMemHostAlloc(&pinned_.emplace_back(), count * sizeof(float), 0);
    return static_cast<float*>(pinned_.back());
  }

  CUstream new_stream(CUstream_flags flags = CU_STREAM_NON_BLOCKING) {
    driver().cuStreamCreate(&streams_.emplace_back(), flags);
    return streams_.back();
  }

  CUevent event_on(CUstream recorded) {
    driver().cuEventCreate(&events_.emplace_back(), CU_EVENT_DISABLE_TIMING);
    driver().cuEventRecord(events_.back(), recorded);
    return events_.back();
  }

  CUfunction kernel(const char* name) const {
    CUfunction function = nullptr;
    driver().cuModuleGetFunction(&function, module_, name);
    return function;
  }

  template <class Second = int>
  CUresult start(CUstream on, const char* name, float* data, Second a = 0, int b = 0,
                 unsigned blocks = 1, unsigned threads = 1) const {
    std::array<void*, 3> arguments{static_cast<void*>(&data), &a, &b};
    return driver().cuLaunchKernel.unchecked(kernel(name), blocks, 1, 1, threads, 1, 1, 0, on,
                                             arguments.data(), nullptr);
  }

  /// The status of the call, or else of the work that it queued.
  template <class Status>
  int outcome(Status of_call) const {
    if (of_call != Status{}) return of_call;
    return driver().cuStreamSynchronize.unchecked(stream);
  }

  int launch(const char* name, unsigned blocks, unsigned threads, float* data, int a = 0,
             int b = 0) const {
    return outcome(start(stream, name, data, a, b, blocks, threads));
  }

  CUstream stream = nullptr;

 private:
  emulator::Live before_;
  ThreadOrder order_before_ = emulator::thread_order();
  CUmodule module_ = nullptr;
  std::vector<CUdeviceptr> allocations_;
  std::vector<void*> pinned_;
  std::vector<CUstream> streams_;
  std::vector<CUevent> events_;
};

}  // namespace sparsefuse_test::emulator_test
