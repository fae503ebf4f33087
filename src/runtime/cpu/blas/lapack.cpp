#include "runtime/cpu/blas/lapack.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "dsl/errors.hpp"
#include "runtime/counters.hpp"
#include "runtime/cpu/blas/blas_integers.hpp"
#include "runtime/cpu/blas/blas_threads.hpp"
#include "runtime/cpu/blas/lapack_operations.hpp"
#include "support/parallel.hpp"

namespace dsl::detail {
namespace {

/// Up to this order, a matrix for each thread beats all threads on each matrix.
constexpr Index largest_order_across_batch = 512;

/// What a LAPACK call costs before it computes anything, in simple operations.
constexpr double lapack_call_work = 400;

int lapack_extent(const StepPlan& step, Index extent) {
  if (extent > most_lapack_extent) {
    throw ShapeError(fmt::format("{}: an extent of {} is above LAPACK's limit of {}", step.name,
                                 extent, most_lapack_extent));
  }
  return static_cast<int>(extent);
}

/// Where the parts of one worker's scratch memory start, in bytes.
struct LapackScratch {
  Index swaps = 0, work = 0, triangle = 0, factor = 0, result = 0;
  Index bytes = 0;

  /// Whole cache lines, so that workers share none.
  template <class Item>
  Index reserve(Index count) {
    const Index start = bytes;
    bytes += (count * static_cast<Index>(sizeof(Item)) + 63) / 64 * 64;
    return start;
  }
};

template <class T>
class LapackStep final : public BoundStep {
  using Matrix = StridedMatrix<T>;
  using Routine = Factorization::Routine;

 public:
  explicit LapackStep(const StepContext& context)
      : routine_(context.form<Factorization>().routine),
        transposed_(context.form<Factorization>().transposed),
        factors_first_(context.step.setup.contains(Setup::thread_factors)),
        operands_(context.operands),
        result_(operands_[context.step.written.front()]),
        n_(lapack_extent(context.step, operands_[0].shape.cols)),
        result_cols_(lapack_extent(context.step, result_.shape.cols)) {
    choose_threads();
    reserve_scratch(context.step.setup);
  }

  Index workspace_bytes() const override { return workers_ * scratch_.bytes; }

  void run() override {
    if (threads_inside_) {
      const BlasTurn turn;
      return compute_range(0, 0, result_.shape.batch);
    }
    const Chunks chunks(result_.shape.batch);
    parallel_for_chunks(chunks, workers_, [&](int worker, Index chunk) {
      const BlasThreads one(1);
      compute_range(worker, chunks.first(chunk), chunks.last(chunk));
    });
  }

 private:
  void choose_threads() {
    const Index batch = result_.shape.batch;
    const bool calls_lapack = routine_ != Routine::lu_logdet || factors_first_;
    const int passes = factors_first_ ? std::max(n_, result_cols_) : result_cols_;
    const double terms = calls_lapack ? static_cast<double>(n_) * n_ * passes : 100.0 * n_;
    const bool fills_threads = batch >= num_threads() && n_ <= largest_order_across_batch;
    threads_inside_ = calls_lapack && terms >= blas_threads_from_terms && !fills_threads;
    if (threads_inside_) return;
    const double work = (lapack_call_work + terms / 4) * static_cast<double>(batch);
    workers_ = static_cast<int>(std::min<Index>(batch, workers_for(work)));
  }

  void reserve_scratch(const std::set<Setup>& setup) {
    if (factors_first_) scratch_.factor = scratch_.reserve<T>((Index{n_} + 1) * n_);
    if (setup.contains(Setup::thread_pivots)) scratch_.swaps = scratch_.reserve<int>(n_);
    if (setup.contains(Setup::workspace_query)) {
      ++counters.workspace_queries;
      work_length_ = lapack::getri_workspace<T>(n_);
    }
    if (setup.contains(Setup::thread_workspaces)) scratch_.work = scratch_.reserve<T>(work_length_);
    stages_triangle_ =
        routine_ == Routine::substitute && !Matrix::of(operands_[0], 0).suits_lapack();
    if (stages_triangle_) scratch_.triangle = scratch_.reserve<T>(Index{n_} * n_);
    stages_result_ = !Matrix::of(result_, 0).suits_lapack();
    if (stages_result_) scratch_.result = scratch_.reserve<T>(result_.shape.rows * result_cols_);
    if (scratch_.bytes > 0) memory_ = allocate_host(workers_ * scratch_.bytes);
  }

  template <class Item>
  Item* scratch(int worker, Index part) const {
    return reinterpret_cast<Item*>(static_cast<std::byte*>(memory_.get()) +
                                   worker * scratch_.bytes + part);
  }

  void compute_range(int worker, Index first, Index last) const {
    for (Index batch = first; batch < last; ++batch) {
      const Matrix result = Matrix::of(result_, batch);
      if (stages_result_) {
        const Matrix staged =
            Matrix::packed(scratch<T>(worker, scratch_.result), result.rows, result.cols);
        compute(worker, batch, staged);
        copy_matrix(staged, result);
      } else {
        compute(worker, batch, result);
      }
    }
  }

  /// The triangle to substitute with, in a layout that LAPACK takes.
  Matrix readable_triangle(int worker, Matrix triangle) const {
    if (!stages_triangle_) return triangle;
    const Matrix staged = Matrix::packed(scratch<T>(worker, scratch_.triangle), n_, n_);
    copy_lower_triangle(triangle, staged);
    return staged;
  }

  void compute(int worker, Index batch, Matrix result) const {
    Matrix a = Matrix::of(operands_[0], batch);
    int* const swaps = scratch<int>(worker, scratch_.swaps);
    if (factors_first_) {
      T* const factor = scratch<T>(worker, scratch_.factor);
      codes()[batch] = lapack::lu_factor(a, {factor, n_}, swaps);
      a.data = factor;
    }
    switch (routine_) {
      case Routine::cholesky: codes()[batch] = lapack::cholesky_factor(a, result); return;
      case Routine::lu: codes()[batch] = lapack::lu_factor(a, {result.data, n_}, swaps); return;
      case Routine::substitute:
        return lapack::substitute(readable_triangle(worker, a), transposed_,
                                  Matrix::of(operands_[1], batch), result);
      case Routine::lu_solve:
        return lapack::lu_solve({a.data, n_}, transposed_, Matrix::of(operands_[1], batch), result,
                                swaps);
      case Routine::lu_inverse:
        return lapack::lu_inverse({a.data, n_}, result, swaps, scratch<T>(worker, scratch_.work),
                                  work_length_);
      case Routine::lu_logdet: result(0, 0) = lapack::lu_logdet<T>({a.data, n_});
    }
  }

  int* codes() const { return operands_.back().as<int>(); }

  Routine routine_;
  bool transposed_, factors_first_;
  std::span<const BoundOperand> operands_;
  const BoundOperand& result_;
  int n_, result_cols_;
  int workers_ = 1;
  bool threads_inside_ = false;
  /// Set where strides keep LAPACK from working in an operand's own memory.
  bool stages_triangle_ = false, stages_result_ = false;
  int work_length_ = 0;
  LapackScratch scratch_;
  std::shared_ptr<void> memory_;
};

}  // namespace

std::unique_ptr<BoundStep> bind_lapack(const StepContext& context) {
  check_blas_integers();
  reserve_blas_memory();
  return with_compute_type(context.operands.front().dtype,
                           [&]<class T>(T) -> std::unique_ptr<BoundStep> {
                             return std::make_unique<LapackStep<T>>(context);
                           });
}

}  // namespace dsl::detail
