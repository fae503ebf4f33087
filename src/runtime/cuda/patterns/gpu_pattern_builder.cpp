#include "runtime/cuda/patterns/gpu_pattern_builder.hpp"

#include "runtime/cuda/patterns/scan_and_sort.hpp"

namespace dsl::detail {

GpuPatternBuilder::GpuPatternBuilder(const GpuQueue& queue, const PatternRequest& wanted,
                                     Contents counts)
    : request(wanted),
      work(queue, wanted.limit),
      offsets(request.new_offsets(work.device(), counts)),
      summary_(queue) {}

void GpuPatternBuilder::foresee(const PatternMeasures& known) {
  read_ = {known.entries, known.rows, {}};
  is_foreseen_ = true;
}

Index GpuPatternBuilder::sum_counts() {
  if (!is_foreseen_) measure_lines(work, offsets, request.rows, &summary_->rows);
  exclusive_scan(work, offsets, request.rows, &summary_->entries);
  if (!is_foreseen_) read_ = summary_.read();
  return entries();
}

Index GpuPatternBuilder::check_counted_entries() {
  request.check_entries(sum_counts(), work.device());
  return entries();
}

void GpuPatternBuilder::allocate_entries(Index entries) {
  columns = request.new_columns(entries, work.device());
}

PatternPtr GpuPatternBuilder::finished(std::uint64_t identity) const {
  return std::make_shared<const Pattern>(request.rows, request.cols, offsets, columns,
                                         PatternMeasures{entries(), row_lengths()}, identity);
}

}  // namespace dsl::detail
