// Memory that changes hands while another library's stream, which is not ordered with ours, is at
// work on it. These run on a real GPU as they do on the emulator.
#include <cstdint>
#include <dsl/dlpack.hpp>
#include <vector>

#include "cuda/on_a_gpu.hpp"
#include "cuda/other_stream.hpp"
#include "cuda/traffic.hpp"

namespace sparsefuse_test {
namespace {

struct GpuStreams : testing::TestWithParam<CUstream_flags> {
  static constexpr std::size_t bytes = 3 * sizeof(float);

  void SetUp() override { dsl::synchronize(); }

  dsl::Vector<float> imported(const dsl::Vector<float>& memory, DLDeviceType place) {
    managed.dl_tensor = {memory.data(), {place, 0}, 1, {kDLFloat, 32, 1}, &size, nullptr, 0};
    return dsl::from_dlpack<dsl::Vector<float>>(&managed);
  }

  const dsl::Vector<float> numbers = dsl::Vector<float>{1, 2, 3}.to(the_gpu),
                           blank = dsl::Vector<float>{0, 0, 0}.to(the_gpu), on_the_host = {0, 0, 0};
  const oracle::Reference expected = oracle::vector({1, 2, 3});
  std::int64_t size = 3;
  DLManagedTensor managed = {};
  const OtherStream other{GetParam()};
};

// The prefix puts them among the tests that need a GPU.
INSTANTIATE_TEST_SUITE_P(Gpu, GpuStreams,
                         testing::Values(CU_STREAM_DEFAULT, CU_STREAM_NON_BLOCKING));

TEST_P(GpuStreams, OursIsNotOrderedWithAnother) {
  if (!gpu_is_emulated()) GTEST_SKIP() << "on a GPU this is a race";
  other.copy_late(blank.data(), numbers.data(), bytes);
  dsl::synchronize();
  EXPECT_TRUE(holds(blank, oracle::vector({0, 0, 0})));
  other.wait();
  EXPECT_TRUE(holds(blank, expected));
}

TEST_P(GpuStreams, AnImportHoldsWhatItsProducerWasStillWriting) {
  other.copy_late(blank.data(), numbers.data(), bytes);
  EXPECT_TRUE(holds(imported(blank, kDLCUDA), expected));
}

TEST_P(GpuStreams, SoDoesOneOfManagedMemory) {
  other.copy_late(blank.data(), numbers.data(), bytes);
  EXPECT_TRUE(holds(imported(blank, kDLCUDAManaged), expected));
}

TEST_P(GpuStreams, SoDoesOneOfPinnedMemory) {
  other.copy_late(on_the_host.data(), numbers.data(), bytes);
  EXPECT_TRUE(holds(imported(on_the_host, kDLCUDAHost), expected));
}

TEST_P(GpuStreams, AnExportIsCompleteForAnyStream) {
  other.copy_late(blank.data(), numbers.data(), bytes);
  DLManagedTensor* const exported = dsl::to_dlpack(blank);
  {
    const OtherStream consumer(GetParam());
    consumer.copy_late(on_the_host.data(), exported->dl_tensor.data, bytes);
  }
  exported->deleter(exported);
  EXPECT_TRUE(holds(on_the_host, expected));
}

TEST_P(GpuStreams, AnExportIsNotReusedWhileItsConsumerStillReadsIt) {
  DLManagedTensor* const exported = dsl::to_dlpack(dsl::Vector<float>{1, 2, 3}.to(the_gpu));
  other.copy_late(blank.data(), exported->dl_tensor.data, bytes);
  exported->deleter(exported);
  const auto in_the_same_block = dsl::Vector<float>{7, 7, 7}.to(the_gpu);
  other.wait();
  EXPECT_TRUE(holds(blank, expected));
}

TEST_P(GpuStreams, InAScopeAnExchangeNeedsNoWait) {
  const auto twice = dsl::Vector<float>::zeros(3, the_gpu), result = twice.clone();
  const dsl::Plan doubling = compile(library_lowering, assign(twice, 2 * blank));
  const emulator::Traffic traffic = traffic_during([&] {
    const dsl::StreamScope scope = other.scope();
    other.copy_late(blank.data(), numbers.data(), bytes);
    const dsl::Vector<float> borrowed = imported(blank, kDLCUDA);
    doubling.run();
    DLManagedTensor* const exported = dsl::to_dlpack(twice);
    other.copy_late(result.data(), exported->dl_tensor.data, bytes);
    exported->deleter(exported);
  });
  EXPECT_EQ(traffic.waits, 0);
  EXPECT_TRUE(holds(result, oracle::vector({2, 4, 6})));
}

TEST_P(GpuStreams, ALoanThatEndsOnAnotherStreamStillWaits) {
  DLManagedTensor* const exported = dsl::to_dlpack(dsl::Vector<float>{1, 2, 3}.to(the_gpu));
  other.copy_late(blank.data(), exported->dl_tensor.data, bytes);
  const OtherStream third;
  const dsl::StreamScope scope = third.scope();
  exported->deleter(exported);
  const auto in_the_same_block = dsl::Vector<float>{7, 7, 7}.to(the_gpu);
  dsl::synchronize();
  other.wait();
  EXPECT_TRUE(holds(blank, expected));
}

TEST_P(GpuStreams, ALoanThatEndsInACaptureOutlastsIt) {
  bool is_given_back = false;
  managed.manager_ctx = &is_given_back;
  managed.deleter = [](DLManagedTensor* self) { *static_cast<bool*>(self->manager_ctx) = true; };
  std::optional borrowed = imported(numbers, kDLCUDA);
  DLManagedTensor* const exported = dsl::to_dlpack(numbers);
  const dsl::Plan copying = compile(library_lowering, assign(blank, numbers));
  const dsl::StreamScope scope = other.scope();
  const OtherStream::Graph graph = other.capture([&] {
    borrowed.reset();
    exported->deleter(exported);
    copying.run();
  });
  EXPECT_FALSE(is_given_back);
  other.launch(graph);
  dsl::synchronize();
  EXPECT_TRUE(is_given_back);
  EXPECT_TRUE(holds(blank, expected));
}

TEST_P(GpuStreams, ACsrViewReadsIndicesThatWereStillBeingWritten) {
  const auto indices_in = [](const dsl::Vector<float>& memory) {
    return reinterpret_cast<const std::int32_t*>(memory.data());
  };
  const std::vector<std::int32_t> counting = {0, 1, 2};
  const auto on_the_gpu =
      dsl::Vector<float>::view(reinterpret_cast<const float*>(counting.data()), 3).to(the_gpu);
  dsl::synchronize();
  other.copy_late(blank.data(), on_the_gpu.data(), bytes);
  const auto A = dsl::Sparse<float>::view_csr(2, 2, indices_in(blank), indices_in(on_the_gpu),
                                              numbers.data(), the_gpu);
  EXPECT_EQ(A.to_coo().values, (std::vector<float>{1, 2}));
}

}  // namespace
}  // namespace sparsefuse_test
