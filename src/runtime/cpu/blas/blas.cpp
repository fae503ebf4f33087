#include "runtime/cpu/blas/blas.hpp"

#include <algorithm>

#include "graph/sizes/shapes.hpp"
#include "runtime/cpu/blas/avx512_gemm.hpp"
#include "runtime/cpu/blas/blas_calls.hpp"
#include "runtime/cpu/blas/blas_integers.hpp"
#include "runtime/cpu/blas/blas_threads.hpp"
#include "support/parallel.hpp"

namespace dsl::detail {
namespace {

/// The operands of c = a b, and the routine that multiplies them.
template <class T>
struct BlasProduct {
  explicit BlasProduct(const StepContext& context)
      : a(context.operands[0]),
        b(context.operands[1]),
        c(context.operands[2]),
        is_gemv(context.form<BlasCall>().by_vector) {}

  Index terms() const { return a.shape.cols; }
  Index results() const { return c.shape.rows * c.shape.cols; }
  double multiply_adds(Index count) const {
    return static_cast<double>(results()) * static_cast<double>(count);
  }

  /// Sets `sums` to the sums of `count` terms from `first` on.
  void multiply(Index member, Index first, Index count, BlasMatrix<T> sums) const {
    const auto left = BlasMatrix<T>::of(a, member).some_cols(first, count),
               right = BlasMatrix<T>::of(b, member).some_rows(first, count);
    is_gemv ? blas::gemv(left, right, sums) : blas::gemm<T>(1, left, right, 0, sums);
  }

  /// How many terms one call may sum. For few results, BLAS adds them one after another. It keeps
  /// a few partial sums along contiguous vectors, and for many results it works in blocks.
  Index run_length() const {
    constexpr Index few_results = 1024;
    if (!is_gemv) return results() <= few_results ? 256 : 16384;
    const bool contiguous = c.shape.cols == 1 ? a.layout.col == 1 : b.layout.row == 1;
    if (!contiguous) return 256;
    // Short pieces of many rows stream badly from memory, which only a longer sum makes worthwhile.
    return results() >= 64 && terms() <= 16384 ? 4096 : 1024;
  }

  /// Shorter sums lose too little to repay the extra calls.
  bool is_long() const { return terms() > std::max<Index>(run_length(), 2048); }

  const BoundOperand &a, &b, &c;
  bool is_gemv;
};

/// One call for each matrix.
template <class T>
class ShortProductStep final : public BoundStep {
 public:
  explicit ShortProductStep(const BlasProduct<T>& product) : product_(product) {}

  void run() override {
    const Index batch = product_.c.shape.batch;
    const double each = product_.multiply_adds(product_.terms());
    if (each >= blas_threads_from_terms) {
      const BlasTurn turn;
      return multiply(0, batch);
    }
    parallel_for(batch, each * static_cast<double>(batch) / 8, [&](Index first, Index last) {
      const BlasThreads one(1);
      multiply(first, last);
    });
  }

 private:
  void multiply(Index first, Index last) const {
    for (Index member = first; member < last; ++member)
      product_.multiply(member, 0, product_.terms(), BlasMatrix<T>::of(product_.c, member));
  }

  BlasProduct<T> product_;
};

/// One call for each run of terms. The runs are added in double, as a `sum` adds its tiles.
template <class T>
class LongProductStep final : public BoundStep {
 public:
  explicit LongProductStep(const BlasProduct<T>& product)
      : product_(product),
        run_length_(product.run_length()),
        runs_(ceil_div(product.terms(), run_length_)),
        slot_length_(ceil_div(product.results(), 16) * 16) {
    share_work();
    totals_ = allocate_host(parts_ * slot_length_ * Index{sizeof(double)});
    run_sums_ = allocate_host(workers_ * slot_length_ * Index{sizeof(T)});
  }

  Index workspace_bytes() const override {
    return (parts_ * Index{sizeof(double)} + workers_ * Index{sizeof(T)}) * slot_length_;
  }

  void run() override {
    const Index batch = product_.c.shape.batch;
    if (threads_ == Threads::inside_blas) {
      const BlasTurn turn;
      return multiply_whole(0, 0, batch);
    }
    if (threads_ == Threads::across_batch) {
      return with_workers(
          batch, [&](int worker, Index first, Index last) { multiply_whole(worker, first, last); });
    }
    for (Index member = 0; member < batch; ++member) {
      with_workers(parts_, [&](int worker, Index first, Index last) {
        for (Index part = first; part < last; ++part)
          add_runs(worker, member, part * runs_ / parts_, (part + 1) * runs_ / parts_, part);
      });
      store(member, 0, parts_);
    }
  }

 private:
  enum class Threads : std::uint8_t { inside_blas, across_batch, across_runs };

  void share_work() {
    constexpr double large_call = 1 << 22;
    constexpr Index most_parts = 256, cached_totals = 1 << 13;
    if (product_.multiply_adds(run_length_) >= large_call) return;
    const Index batch = product_.c.shape.batch;
    const Index threads =
        workers_for(product_.multiply_adds(product_.terms()) * static_cast<double>(batch) / 8);
    threads_ = batch >= std::min(runs_, most_parts) ? Threads::across_batch : Threads::across_runs;
    // Many parts also keep each total's sum short.
    parts_ = threads_ == Threads::across_batch
                 ? std::min(batch, threads)
                 : std::min(runs_, std::max(4 * threads,
                                            std::min(most_parts, cached_totals / slot_length_)));
    workers_ = static_cast<int>(std::min(parts_, threads));
  }

  template <class Body>
  void with_workers(Index count, const Body& body) const {
    parallel_for_workers(count, workers_, Dealing::even, [&](int worker, Index first, Index last) {
      const BlasThreads one(1);
      body(worker, first, last);
    });
  }

  double* totals(Index part) const {
    return static_cast<double*>(totals_.get()) + part * slot_length_;
  }

  void multiply_whole(int worker, Index first_member, Index last_member) const {
    for (Index member = first_member; member < last_member; ++member) {
      add_runs(worker, member, 0, runs_, worker);
      store(member, worker, worker + 1);
    }
  }

  /// Sets a part's totals, in row-major order.
  void add_runs(int worker, Index member, Index first_run, Index last_run, Index part) const {
    const auto rows = static_cast<int>(product_.c.shape.rows),
               cols = static_cast<int>(product_.c.shape.cols);
    const Index results = product_.results();
    T* const sums = static_cast<T*>(run_sums_.get()) + worker * slot_length_;
    double* const total = totals(part);
    std::fill_n(total, results, 0);
    for (Index run = first_run; run < last_run; ++run) {
      const Index first = run * run_length_;
      product_.multiply(member, first, std::min(run_length_, product_.terms() - first),
                        {sums, rows, cols, cols, 1});
#pragma omp simd
      for (Index at = 0; at < results; ++at) total[at] += sums[at];
    }
  }

  void store(Index member, Index first_part, Index last_part) const {
    const BoundOperand& c = product_.c;
    for (Index i = 0; i < c.shape.rows; ++i) {
      for (Index j = 0; j < c.shape.cols; ++j) {
        double total = 0;
        for (Index part = first_part; part < last_part; ++part)
          total += totals(part)[i * c.shape.cols + j];
        c.as<T>()[c.layout.at(member, i, j)] = static_cast<T>(total);
      }
    }
  }

  BlasProduct<T> product_;
  Index run_length_, runs_;
  Index slot_length_;  ///< the results, in whole cache lines so that workers share none
  Threads threads_ = Threads::inside_blas;
  Index parts_ = 1;
  int workers_ = 1;
  std::shared_ptr<void> totals_, run_sums_;
};

#if defined(__x86_64__)
template <class T>
class Avx512ProductStep final : public BoundStep {
 public:
  explicit Avx512ProductStep(const BlasProduct<T>& product) : product_(product) {}

  void run() override {
    for (Index member = 0; member < product_.c.shape.batch; ++member) {
      avx512_gemm(BlasMatrix<T>::of(product_.a, member), BlasMatrix<T>::of(product_.b, member),
                  BlasMatrix<T>::of(product_.c, member));
    }
  }

 private:
  BlasProduct<T> product_;
};
#endif

template <class T>
std::unique_ptr<BoundStep> product_step(const BlasProduct<T>& product) {
  if (product.is_long()) return std::make_unique<LongProductStep<T>>(product);
#if defined(__x86_64__)
  if (suits_avx512_gemm(BlasMatrix<T>::of(product.a, 0), BlasMatrix<T>::of(product.c, 0)) &&
      blas_overlooks_avx512())
    return std::make_unique<Avx512ProductStep<T>>(product);
#endif
  return std::make_unique<ShortProductStep<T>>(product);
}

}  // namespace

std::unique_ptr<BoundStep> bind_blas(const StepContext& context) {
  check_blas_integers();
  reserve_blas_memory();
  return with_compute_type(context.operands.back().dtype,
                           [&]<class T>(T) -> std::unique_ptr<BoundStep> {
                             return product_step(BlasProduct<T>(context));
                           });
}

}  // namespace dsl::detail
