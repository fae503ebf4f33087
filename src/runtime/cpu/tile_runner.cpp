#include "runtime/cpu/tile_runner.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/cpu/loops.hpp"
#include "runtime/jit/host_kernels.hpp"
#include "runtime/tile_operands.hpp"
#include "support/parallel.hpp"
#include "support/stack_room.hpp"

namespace dsl::detail {
namespace {

using prelude::strip_rows;

class TileRunner final : public BoundStep {
 public:
  explicit TileRunner(const StepContext& context)
      : kernel_(static_cast<const HostKernel&>(*context.kernel)),
        bound_(context.operands, cpu_tile_size,
               {[](const Pattern& of) { return of.offsets().data(); },
                [](const Pattern& of) { return of.columns().data(); },
                [](const IndexArray& array) { return array.data(); }}),
        batch_(bound_.domain.batch),
        strips_(ceil_div(bound_.domain.rows, strip_rows)),
        parts_(strips_),
        workspace_(context.workspace) {
    const TileProgram& program = context.form<TileKernel>().program;
    for (std::size_t place = 0; place < program.results.size(); ++place) {
      if (program.results[place].code != TileResult::Code::transposed_product) continue;
      const int operand = context.step.written[place];
      column_sums_.push_back({&context.operands[operand], part_bytes_});
      part_bytes_ += column_sum_bytes(context.step.operands[operand]);
      parts_ = column_sum_parts(static_cast<double>(batch_));
    }
    const BoundOperand& mask = context.operands.front();
    workers_ = static_cast<int>(std::min<Index>(
        batch_ * parts_, workers_for(static_cast<double>(element_count(stored_shape(mask))) *
                                     static_cast<double>(program.values.size()))));
    frame_bytes_ = stack_for_kernel_calls + program.values.size() * stack_for_value;
    prelude::StripWork measured = work_for(0, 0);
    with_stack_room(frame_bytes_, [&] { kernel_.strip(measured); });
    scratch_bytes_ = measured.scratch_bytes + cache_line;
    scratch_ = allocate_host(scratch_bytes_ * workers_);
  }

  void run() override {
    parallel_for_workers(batch_ * parts_, workers_, Dealing::uneven,
                         [&](int worker, Index first, Index last) {
                           with_stack_room(frame_bytes_, [&] {
                             for (Index task = first; task < last; ++task) run_part(worker, task);
                           });
                         });
    for (const ColumnSums& sums : column_sums_)
      with_compute_type(sums.result->dtype, [&]<class T>(T) { add_parts<T>(sums); });
  }

  Index workspace_bytes() const override { return scratch_bytes_ * workers_; }

 private:
  /// Of a transposed product: its result, and its place in each part's workspace.
  struct ColumnSums {
    const BoundOperand* result;
    Index offset;
  };

  /// More than its rows and its vectors take, even unoptimized.
  static constexpr std::size_t stack_for_value = 4096;

  prelude::StripWork work_for(Index member, Index strip) const {
    // What is not kept is computed again to the same bits.
    const Index kept_bytes = std::min(1 << 20, (8 << 20) / workers_);
    return {bound_.domain, bound_.operands.data(), member, strip, kept_bytes, nullptr, nullptr, 0};
  }

  void run_part(int worker, Index task) const {
    std::byte* const column_sums = column_sums_.empty() ? nullptr : workspace_ + task * part_bytes_;
    if (column_sums != nullptr) std::memset(column_sums, 0, part_bytes_);
    for (Index strip = task % parts_; strip < strips_; strip += parts_) {
      prelude::StripWork work = work_for(task / parts_, strip);
      work.scratch = static_cast<std::byte*>(scratch_.get()) + worker * scratch_bytes_;
      work.column_sums = column_sums;
      kernel_.strip(work);
    }
  }

  template <class T>
  void add_parts(const ColumnSums& sums) const {
    const BoundOperand& out = *sums.result;
    const Index rows = out.shape.rows, cols = out.shape.cols;
    for_each_row(out.shape, work_in(out), [&](Index member, Index i) {
      for (Index left = 0; left < cols; left += strip_rows) {
        std::array<T, strip_rows> total = {};
        for (Index task = member * parts_; task < (member + 1) * parts_; ++task) {
          const T* const line =
              reinterpret_cast<const T*>(workspace_ + task * part_bytes_ + sums.offset) +
              left * rows + i * strip_rows;
          for (int j = 0; j < strip_rows; ++j) total[j] += line[j];
        }
        T* const to = out.as<T>() + out.layout.at(member, i, left);
        for (Index j = 0; j < std::min<Index>(strip_rows, cols - left); ++j)
          to[j * out.layout.col] = total[j];
      }
    });
  }

  const HostKernel& kernel_;
  TileOperands bound_;
  Index batch_, strips_;
  Index parts_;  ///< of each matrix. One thread does the strips of a part, in order.
  std::byte* workspace_;
  std::vector<ColumnSums> column_sums_;
  Index part_bytes_ = 0;
  int workers_ = 1;
  std::size_t frame_bytes_ = 0;
  Index scratch_bytes_ = 0;  ///< of each worker
  std::shared_ptr<void> scratch_;
};

}  // namespace

std::unique_ptr<BoundStep> bind_tile_kernel(const StepContext& context) {
  return std::make_unique<TileRunner>(context);
}

}  // namespace dsl::detail
