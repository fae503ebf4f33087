#include <atomic>
#include <bit>

#include "runtime/cuda/driver/nccl_api.hpp"
#include "runtime/cuda/gpu_queue.hpp"
#include "runtime/cuda/links/gpu_links.hpp"

namespace dsl::detail {
namespace {

namespace nccl = cuda_api::nccl;

/// Its messages have a stream of their own.
class GpuNcclLink final : public NcclLink {
 public:
  explicit GpuNcclLink(const GpuQueue& queue)
      : queue_(queue), stream_(new_stream(queue.context, CU_STREAM_NON_BLOCKING)) {}

  Address new_address() const override {
    nccl::UniqueId id = {};
    context_.within([&] { calls_.ncclGetUniqueId(&id); });
    return id.bytes;
  }

  void join(const Address& address, int rank, int ranks) override {
    nccl::Communicator joined = nullptr;
    context_.within([&] { calls_.ncclCommInitRank(&joined, ranks, {address}, rank); });
    communicator_ = joined;
  }

  // ncclCommDestroy may wait for the other processes of the node.
  void leave() noexcept override {
    const nccl::Communicator joined = communicator_.exchange(nullptr);
    if (joined == nullptr || cuda_api::driver_is_inherited()) return;
    context_.release_now([&] {
      context_.within([&] {
        calls_.ncclCommAbort.unchecked(joined);
        context_.driver.cuStreamSynchronize.unchecked(stream_.get());
      });
    });
  }

  std::unique_ptr<NcclMessages> prepare(std::vector<Range> sent,
                                        std::vector<Range> received) const override {
    return std::make_unique<Group>(*this, std::move(sent), std::move(received));
  }

 private:
  class Group final : public NcclMessages {
   public:
    Group(const GpuNcclLink& link, std::vector<Range> sent, std::vector<Range> received)
        : link_(link), sent_(std::move(sent)), received_(std::move(received)) {}

    void start() override {
      link_.queue_.stream.submit_once(
          [&](CUstream stream) { driver_.cuEventRecord(ready_.get(), stream); });
      link_.context_.within([&] {
        driver_.cuStreamWaitEvent(stream_, ready_.get(), CU_EVENT_WAIT_DEFAULT);
        launch();
        driver_.cuEventRecord(done_.get(), stream_);
      });
    }

    bool are_done() override {
      CUresult status = CUDA_SUCCESS;
      link_.context_.within([&] {
        status = driver_.cuEventQuery.unchecked(done_.get());
        if (status != CUDA_ERROR_NOT_READY) cuda_api::check(status, "cuEventQuery");
        nccl::Status of_the_network = nccl::Status::success;
        calls_.ncclCommGetAsyncError(link_.communicator_, &of_the_network);
        nccl::check(of_the_network, "an exchange");
      });
      return status == CUDA_SUCCESS;
    }

   private:
    void launch() const {
      const nccl::Communicator ranks = link_.communicator_;
      calls_.ncclGroupStart();
      try {
        for (const auto& [rank, data, bytes] : received_)
          calls_.ncclRecv(data, bytes, nccl::Type::uint8, rank, ranks, stream_);
        for (const auto& [rank, data, bytes] : sent_)
          calls_.ncclSend(data, bytes, nccl::Type::uint8, rank, ranks, stream_);
      } catch (...) {
        calls_.ncclGroupEnd.unchecked();  // or it would take in the thread's later calls
        throw;
      }
      calls_.ncclGroupEnd();
    }

    const GpuNcclLink& link_;
    const cuda_api::Driver& driver_ = link_.context_.driver;
    const cuda_api::Nccl& calls_ = link_.calls_;
    CUstream stream_ = link_.stream_.get();
    std::vector<Range> sent_, received_;
    GpuEvent ready_{link_.context_}, done_{link_.context_};
  };

  const GpuQueue& queue_;
  const GpuContext& context_ = queue_.context;
  const cuda_api::Nccl calls_ = cuda_api::load_nccl();
  std::shared_ptr<CUstream_st> stream_;
  std::atomic<nccl::Communicator> communicator_ = nullptr;
};

}  // namespace

std::array<Index, 2> card_identity(const Queue& queue) {
  const GpuContext& context = static_cast<const GpuQueue&>(queue).context;
  CUdevice device = 0;
  CUuuid identity = {};
  context.driver.cuDeviceGet(&device, context.ordinal());
  context.driver.cuDeviceGetUuid(&identity, device);
  return std::bit_cast<std::array<Index, 2>>(identity);
}

std::shared_ptr<NcclLink> new_nccl_link(const Queue& queue) {
  return std::make_shared<GpuNcclLink>(static_cast<const GpuQueue&>(queue));
}

}  // namespace dsl::detail
