// Work on the caller's stream, and copies that do not wait.
#include <numeric>
#include <optional>

#include "cuda/on_a_gpu.hpp"
#include "cuda/other_stream.hpp"
#include "cuda/solver_operands.hpp"
#include "cuda/traffic.hpp"

namespace sparsefuse_test {
namespace {

struct GpuStreamScope : testing::Test {
  using Vector = dsl::Vector<float>;
  static constexpr std::size_t bytes = 3 * sizeof(float);

  void SetUp() override { dsl::synchronize(); }

  const Vector numbers = Vector{1, 2, 3}.to(the_gpu), x = Vector::zeros(3, the_gpu),
               copy = Vector::zeros(3, the_gpu);
  const dsl::Plan take = compile(library_lowering, assign(x, numbers)),
                  clear = compile(library_lowering, assign(x, 0 * numbers)),
                  twice = compile(library_lowering, assign(x, 2 * x)),
                  add = compile(library_lowering, assign(x, x + numbers));
  const OtherStream first, second;
};

TEST_F(GpuStreamScope, OrdersOurWorkAndTheCallersBothWays) {
  take.run();
  {
    const dsl::StreamScope scope = first.scope();
    first.copy_late(copy.data(), x.data(), bytes);
    twice.run();
    first.copy_late(numbers.data(), x.data(), bytes);
  }
  add.run();
  EXPECT_TRUE(holds(copy, oracle::vector({1, 2, 3})));
  EXPECT_TRUE(holds(x, oracle::vector({4, 8, 12})));
}

TEST_F(GpuStreamScope, KeepsABlockFromItsNextOwnerWhileTheStreamReadsIt) {
  {
    const dsl::StreamScope scope = first.scope();
    const Vector dying = Vector{4, 5, 6}.to(the_gpu);
    first.copy_late(copy.data(), dying.data(), bytes);
  }
  const Vector in_the_same_block = Vector{7, 7, 7}.to(the_gpu);
  dsl::synchronize();
  EXPECT_TRUE(holds(copy, oracle::vector({4, 5, 6})));
}

TEST_F(GpuStreamScope, KeepsItFromAnotherThreadToo) {
  {
    const dsl::StreamScope scope = first.scope();
    {
      const Vector dying = Vector{4, 5, 6}.to(the_gpu);
      first.copy_late(copy.data(), dying.data(), bytes);
    }
    std::thread([] {
      EXPECT_TRUE(holds(Vector{7, 7, 7}.to(the_gpu), oracle::vector({7, 7, 7})));
    }).join();
  }
  EXPECT_TRUE(holds(copy, oracle::vector({4, 5, 6})));
}

TEST_F(GpuStreamScope, AnInnerOneFollowsTheCallersWorkInTheOuter) {
  const dsl::StreamScope outer = first.scope();
  first.copy_late(x.data(), numbers.data(), bytes);
  const dsl::StreamScope inner = second.scope();
  twice.run();
  EXPECT_TRUE(holds(x, oracle::vector({2, 4, 6})));
}

TEST_F(GpuStreamScope, TheCallersWorkInTheOuterFollowsAnInnerOne) {
  const dsl::StreamScope outer = first.scope();
  {
    const dsl::StreamScope inner = second.scope();
    second.copy_late(x.data(), numbers.data(), bytes);
    twice.run();
  }
  first.copy_late(copy.data(), x.data(), bytes);
  first.wait();
  EXPECT_TRUE(holds(copy, oracle::vector({2, 4, 6})));
}

TEST_F(GpuStreamScope, WorkOnOurOwnStreamFollowsTheCallers) {
  const dsl::StreamScope scope = first.scope();
  first.copy_late(x.data(), numbers.data(), bytes);
  gpu_queue().stream.submit_at_home([&](CUstream own) {  // as cuDSS's is
    using dsl::detail::device_address;
    gpu_queue().context.driver.cuMemcpyDtoDAsync(device_address(copy.data()),
                                                 device_address(x.data()), bytes, own);
  });
  EXPECT_TRUE(holds(copy, oracle::vector({1, 2, 3})));
}

TEST_F(GpuStreamScope, TakesTheVendorsRoutinesAlong) {
  const NamedOperands in = operands_on_the_gpu(16, 16, 3);
  const oracle::Reference U = contents(in.U), V = contents(in.V), S = contents(in.S);
  const dsl::Matrix<float> late = dsl::Matrix<float>::zeros(16, 16, the_gpu);
  const auto product = [&] { return dsl::eval(library_lowering, in.S * late + late * in.V); };
  product();
  std::optional<dsl::Matrix<float>> result;
  {
    const dsl::StreamScope scope = first.scope();
    first.copy_late(late.data(), in.U.data(), sizeof(float) * 16 * 16);
    result = product();
  }
  EXPECT_TRUE(holds(*result, S * U + U * V));
  EXPECT_TRUE(holds(product(), S * U + U * V));
}

TEST_F(GpuStreamScope, MayEndInAnyOrderAndOutliveNoStream) {
  take.run();
  {
    const OtherStream brief;
    std::optional<dsl::StreamScope> outer(std::in_place, the_gpu, brief.handle());
    twice.run();
    const dsl::StreamScope inner = second.scope();
    outer.reset();
    add.run();
    second.copy_late(copy.data(), x.data(), bytes);
  }
  EXPECT_TRUE(holds(copy, oracle::vector({3, 6, 9})));
}

TEST_F(GpuStreamScope, IsOneThreadsAlone) {
  const dsl::StreamScope scope = first.scope();
  take.run();
  std::thread([&] { twice.run(); }).join();
  std::thread([&] {
    const dsl::StreamScope own = second.scope();
    add.run();
  }).join();
  twice.run();
  EXPECT_TRUE(holds(x, oracle::vector({6, 12, 18})));
}

TEST_F(GpuStreamScope, TakesTheDefaultStreamsAndTheCpu) {
  take.run();
  for (CUstream stream : {CUstream{}, CU_STREAM_LEGACY, CU_STREAM_PER_THREAD}) {
    const dsl::StreamScope scope(the_gpu, stream), of_nothing(dsl::cpu(), stream);
    twice.run();
  }
  EXPECT_TRUE(holds(x, oracle::vector({8, 16, 24})));
}

using GpuEmulatedScope = GpuStreamScope;

TEST_F(GpuEmulatedScope, RefusesAStreamOfAnotherGpu) {
  const OtherStream foreign(CU_STREAM_NON_BLOCKING, 1);
  EXPECT_ERROR(dsl::DeviceError, dsl::StreamScope(the_gpu, foreign.handle()), "not one of cuda:0");
  take.run();
  EXPECT_TRUE(holds(x, oracle::vector({1, 2, 3})));
}

TEST_F(GpuEmulatedScope, WaitsForNothingAndNeedsEachOfItsEvents) {
  const auto relay_without = [&](std::optional<std::size_t> event) {
    clear.run();
    emulator::finish_all_work();
    const emulator::Traffic traffic = traffic_during([&] {
      if (event) emulator::ignore_event_wait(*event);
      add.run();
      for (const OtherStream* stream : {&first, &second}) {
        const dsl::StreamScope scope = stream->scope();
        twice.run();
        add.run();
      }
      twice.run();
    });
    EXPECT_EQ(traffic.waits, 0);
    EXPECT_EQ(std::ranges::count(emulator::calls(), "cuStreamWaitEvent"), 3);
    return holds(x, oracle::vector({14, 28, 42}));
  };
  EXPECT_TRUE(relay_without({}));
  for (const std::size_t event : {0, 1, 2}) EXPECT_FALSE(relay_without(event)) << event;
}

std::vector<float> counting_from(float first, std::size_t count) {
  std::vector<float> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

dsl::Vector<float> uploaded(const std::vector<float>& numbers, dsl::Device device = the_gpu) {
  return dsl::Vector<float>::view(numbers.data(), std::ssize(numbers)).to(device);
}

bool has_elements(const dsl::Vector<float>& vector, const std::vector<float>& numbers) {
  const dsl::Vector<float> back = vector.to(dsl::cpu());
  return std::equal(numbers.begin(), numbers.end(), back.data(), back.data() + back.rows());
}

TEST(GpuEmulatedCopies, AnUploadDoesNotWaitAndADownloadWaitsOnce) {
  std::vector<dsl::Vector<float>> copies;
  const auto upload_three = [&] {
    for (const float first : {1.0F, 2.0F, 3.0F})
      copies.push_back(uploaded(counting_from(first, 999)));
  };
  EXPECT_EQ(traffic_during(upload_three), (emulator::Traffic{.bytes_to_device = 3L * 999 * 4}));
  for (const int index : {0, 1, 2}) {
    const auto download = [&] {
      EXPECT_TRUE(has_elements(copies[index], counting_from(static_cast<float>(index + 1), 999)));
    };
    EXPECT_EQ(traffic_during(download), (emulator::Traffic{.bytes_to_host = 999L * 4, .waits = 1}));
  }
}

TEST(GpuEmulatedCopies, ALargeOneReusesItsPinnedBuffers) {
  constexpr long most_pinned_bytes = 32L << 20;
  const std::vector<float> numbers = counting_from(0, most_pinned_bytes / 4 + 1234567);
  EXPECT_TRUE(has_elements(uploaded(numbers), numbers));
  EXPECT_LE(emulator::reusable().pinned_bytes, most_pinned_bytes + (4L << 20));
  dsl::release_memory();
  EXPECT_LT(emulator::reusable().pinned_bytes, 1 << 20);
}

TEST(GpuEmulatedCopies, OneBetweenGpusIsOrderedWithBoth) {
  const std::vector<float> numbers = counting_from(1, 100);
  const dsl::Vector<float> source = uploaded(numbers);
  const dsl::Plan spoil = compile(library_lowering, assign(source, 0 * source));
  dsl::Vector<float> copy = source;
  const emulator::Traffic traffic = traffic_during([&] { copy = source.to(dsl::cuda(1)); });
  EXPECT_EQ(traffic, emulator::Traffic{.launches = 1});
  spoil.run();
  EXPECT_TRUE(has_elements(source, std::vector<float>(100)));
  EXPECT_TRUE(has_elements(copy, numbers));
}

}  // namespace
}  // namespace sparsefuse_test
