#include "runtime/cpu/blas/decomposition_step.hpp"

#include <algorithm>

#include "runtime/counters.hpp"
#include "runtime/cpu/blas/blas_integers.hpp"
#include "runtime/cpu/blas/blas_threads.hpp"
#include "runtime/cpu/blas/lapack_decompositions.hpp"
#include "support/parallel.hpp"

namespace dsl::detail {
namespace {

template <class T>
class DecompositionStep final : public BoundStep {
  using Matrix = StridedMatrix<T>;

 public:
  explicit DecompositionStep(const StepContext& context)
      : operands_(context.operands),
        shape_(operands_.front().shape),
        decomposer_(context.form<Decomposition>(), shape_.rows, shape_.cols),
        numbers_bytes_(in_cache_lines(decomposer_.numbers() * Index{sizeof(T)})),
        worker_bytes_(numbers_bytes_ +
                      in_cache_lines(decomposer_.integers() * Index{sizeof(int)})) {
    if (context.step.setup.contains(Setup::workspace_query)) ++counters.workspace_queries;
    choose_threads();
    memory_ = allocate_host(workers_ * worker_bytes_);
  }

  Index workspace_bytes() const override { return workers_ * worker_bytes_; }

  void run() override {
    if (threads_inside_) {
      const BlasTurn turn;
      return decompose_range(0, 0, shape_.batch);
    }
    const Chunks chunks(shape_.batch);
    parallel_for_chunks(chunks, workers_, [&](int worker, Index chunk) {
      const BlasThreads one(1);
      decompose_range(worker, chunks.first(chunk), chunks.last(chunk));
    });
  }

 private:
  /// So that workers share none.
  static Index in_cache_lines(Index bytes) { return (bytes + 63) / 64 * 64; }

  /// Much of each routine is serial, so threads go across any batch that can fill them.
  void choose_threads() {
    constexpr double call_work = 2000, threads_inside_from_terms = 8 * blas_threads_from_terms;
    const double terms = static_cast<double>(shape_.rows) * static_cast<double>(shape_.cols) *
                         static_cast<double>(std::min(shape_.rows, shape_.cols));
    threads_inside_ = terms >= threads_inside_from_terms && shape_.batch < num_threads();
    if (threads_inside_) return;
    const double work = (call_work + terms) * static_cast<double>(shape_.batch);
    workers_ = static_cast<int>(std::min<Index>(shape_.batch, workers_for(work)));
  }

  void decompose_range(int worker, Index first, Index last) const {
    std::byte* const own = static_cast<std::byte*>(memory_.get()) + worker * worker_bytes_;
    for (Index batch = first; batch < last; ++batch) {
      const auto result = [&](std::size_t place) {
        return place < operands_.size() ? Matrix::of(operands_[place], batch) : Matrix{};
      };
      const lapack::DecomposedMatrices<T> to{result(1), result(3), result(4)};
      const int code =
          decomposer_.decompose(Matrix::of(operands_[0], batch), to, reinterpret_cast<T*>(own),
                                reinterpret_cast<int*>(own + numbers_bytes_));
      operands_[2].as<int>()[batch] = code;
      if (code == 0) continue;
      for (const Matrix& each : {to.values, to.vectors, to.right_vectors})
        fill_matrix(each, lapack::not_a_number<T>);
    }
  }

  std::span<const BoundOperand> operands_;
  Shape shape_;
  lapack::Decomposer<T> decomposer_;
  Index numbers_bytes_, worker_bytes_;
  int workers_ = 1;
  bool threads_inside_ = false;
  std::shared_ptr<void> memory_;
};

}  // namespace

std::unique_ptr<BoundStep> bind_lapack_decomposition(const StepContext& context) {
  check_blas_integers();
  reserve_blas_memory();
  return with_compute_type(context.operands.front().dtype,
                           [&]<class T>(T) -> std::unique_ptr<BoundStep> {
                             return std::make_unique<DecompositionStep<T>>(context);
                           });
}

}  // namespace dsl::detail
