#include "runtime/cuda/gpu_queue.hpp"
#include "runtime/cuda/links/gpu_links.hpp"
#include "runtime/transfers.hpp"

namespace dsl::detail {
namespace {

constexpr std::string_view purpose_of_mirrors = "messages between ranks";

class GpuPinnedMirror final : public PinnedMirror {
 public:
  GpuPinnedMirror(const GpuQueue& queue, std::span<const Range> ranges)
      : queue_(queue), downloaded_(queue.context) {
    for (const Range& range : ranges) place(range);
    if (bytes_ > 0) memory_ = pinned_memory(queue.context, bytes_);
  }

  std::byte* twin_of(std::size_t range) const override { return memory_.get() + offsets_[range]; }
  Index bytes() const override { return bytes_; }

  // The event also follows the last upload, which reads what the host is about to write.
  void start_download() override {
    const TransferPurpose purpose(purpose_of_mirrors);
    queue_.stream.submit_once([&](CUstream stream) {
      for (const auto& [run, offset] : runs_) {
        if (!run.is_downloaded) continue;
        driver_.cuMemcpyDtoHAsync(memory_.get() + offset, device_address(run.data), run.bytes,
                                  stream);
        note_download(run.bytes);
      }
      driver_.cuEventRecord(downloaded_.get(), stream);
    });
  }

  void finish_download() override {
    const TransferPurpose purpose(purpose_of_mirrors);
    queue_.context.within([&] { driver_.cuEventSynchronize(downloaded_.get()); });
    note_wait();
  }

  void upload() override {
    const TransferPurpose purpose(purpose_of_mirrors);
    queue_.stream.submit_once([&](CUstream stream) {
      for (const auto& [run, offset] : runs_) {
        if (!run.is_uploaded) continue;
        driver_.cuMemcpyHtoDAsync(device_address(run.data), memory_.get() + offset, run.bytes,
                                  stream);
        note_upload(run.bytes);
      }
    });
  }

 private:
  /// Ranges that lie end to end, and so share a copy.
  struct Run {
    Range range;
    Index offset;
  };

  bool extends_last_run(const Range& range) const {
    if (runs_.empty()) return false;
    const Range& last = runs_.back().range;
    return last.data + last.bytes == range.data && last.is_downloaded == range.is_downloaded &&
           last.is_uploaded == range.is_uploaded;
  }

  /// A twin is aligned as its range is.
  void place(const Range& range) {
    constexpr Index alignment = alignof(double);
    if (extends_last_run(range)) {
      runs_.back().range.bytes += range.bytes;
    } else if (range.bytes > 0) {
      bytes_ += static_cast<Index>((device_address(range.data) - bytes_) % alignment);
      runs_.push_back({range, bytes_});
    }
    offsets_.push_back(bytes_);
    bytes_ += range.bytes;
  }

  const GpuQueue& queue_;
  const cuda_api::Driver& driver_ = queue_.context.driver;
  GpuEvent downloaded_;
  std::vector<Run> runs_;
  std::vector<Index> offsets_;
  Index bytes_ = 0;
  std::shared_ptr<std::byte> memory_;
};

}  // namespace

std::unique_ptr<PinnedMirror> new_pinned_mirror(const Queue& queue,
                                                std::span<const PinnedMirror::Range> ranges) {
  return std::make_unique<GpuPinnedMirror>(static_cast<const GpuQueue&>(queue), ranges);
}

}  // namespace dsl::detail
