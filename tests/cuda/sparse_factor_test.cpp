// Sparse factors on a GPU: by cuDSS where it is right, and else by the host.
#include <fmt/core.h>

#include <cmath>
#include <dsl/dsl.hpp>
#include <limits>
#include <string>
#include <utility>

#include "cuda/solver_operands.hpp"
#include "emulator/emulator.hpp"
#include "fixtures/errors.hpp"
#include "fixtures/process.hpp"

namespace sparsefuse_test {
namespace {

using dsl::detail::FactorKind;

template <class T>
struct GpuFactored {
  GpuFactored(FactorKind kind, const WideMatrices& a,
              const dsl::detail::MemoryLimit& limit = dsl::detail::MemoryLimit())
      : batch(std::ssize(a)),
        factor(gpu_sparse_factor(gpu_queue(), {kind, GpuMatrices<T>::sparse(a).pattern,
                                               dsl::detail::dtype_of<T>, batch, limit})) {
    update(a);
  }

  void update(const WideMatrices& a) {
    const Index bytes = batch * Index{sizeof(int)};
    codes.assign(a.size(), -1);
    const std::shared_ptr<void> on_gpu = gpu_queue().memory.upload(codes.data(), bytes);
    factor->factor(GpuMatrices<T>::sparse(a).operand, static_cast<int*>(on_gpu.get()));
    gpu_queue().copy_to_host(codes.data(), on_gpu.get(), bytes);
  }

  WideMatrices solve(const WideMatrices& b, bool transposed = false) const {
    const auto x = GpuMatrices<T>::dense(
        WideMatrices(std::max(codes.size(), b.size()), WideMatrix(b[0].rows, b[0].cols)));
    const std::shared_ptr<void> workspace =
        gpu_queue().memory.allocate(factor->solve_workspace_bytes(x.operand.shape));
    factor->solve(GpuMatrices<T>::dense(b).operand, x.operand, transposed,
                  static_cast<std::byte*>(workspace.get()));
    return x.read();
  }

  double logdet(std::size_t k) const {
    const auto result = GpuMatrices<T>::dense(WideMatrices(codes.size(), WideMatrix(1, 1)));
    factor->logdet(result.operand);
    return static_cast<double>(result.read()[k](0, 0));
  }

  bool is_on_host() const { return factor->summary().find("to the host") != std::string::npos; }

  Index batch;
  std::unique_ptr<dsl::detail::SparseFactor> factor;
  std::vector<int> codes;
};

/// By dense elimination with row exchanges.
double eliminated_logdet(WideMatrix a) {
  long double sum = 0;
  for (Index k = 0; k < a.rows; ++k) {
    for (Index i = k + 1; i < a.rows; ++i) {
      const bool swaps = std::abs(a(i, k)) > std::abs(a(k, k));
      for (Index j = k; j < a.cols && swaps; ++j) std::swap(a(i, j), a(k, j));
      if (a(i, k) == 0) continue;
      for (Index j = a.cols - 1; j >= k; --j) a(i, j) -= a(i, k) / a(k, k) * a(k, j);
    }
    sum += std::log(std::abs(a(k, k)));
  }
  return static_cast<double>(sum);
}

WideMatrices as_read_by(FactorKind kind, WideMatrices matrices) {
  for (WideMatrix& a : matrices) {
    for (Index i = 0; i < a.rows && kind == FactorKind::cholesky; ++i)
      for (Index j = 0; j < i; ++j) a(j, i) = a(i, j);
  }
  return matrices;
}

template <class T>
void expect_right(const GpuFactored<T>& factored, const WideMatrices& a) {
  Dice dice(2);
  EXPECT_EQ(factored.codes, std::vector<int>(a.size(), 0));
  for (const Index sides : {Index{1}, a.size() == 1 ? 2 : std::ssize(a)}) {
    for (const bool transposed : {false, true}) {
      const WideMatrices b = random_sides(sides, a[0].rows, 4 - sides, dice);
      EXPECT_TRUE(solves_each<T>(a, factored.solve(b, transposed), b, transposed));
    }
  }
  const double expected = eliminated_logdet(a.back());
  EXPECT_NEAR(factored.logdet(a.size() - 1), expected,
              30 * std::numeric_limits<T>::epsilon() * (std::abs(expected) + double(a[0].rows)));
}

template <class T>
void expect_right_for_each_kind(bool on_host) {
  Dice dice(1);
  for (const FactorKind kind : {FactorKind::cholesky, FactorKind::lu}) {
    for (const Index batch : {1, 3}) {
      const auto draw = [&] {
        WideMatrices a;
        for (Index k = 0; k < batch; ++k) a.push_back(dominant_matrix(21, dice));
        if (kind == FactorKind::cholesky) a[0](0, 1) = std::numeric_limits<double>::quiet_NaN();
        return a;
      };
      const WideMatrices first = draw(), second = draw();
      GpuFactored<T> factored(kind, first);
      expect_right(factored, as_read_by(kind, first));
      factored.update(second);
      expect_right(factored, as_read_by(kind, second));
      EXPECT_EQ(factored.is_on_host(), on_host) << factored.factor->summary();
    }
  }
}

/// On a real machine cuDSS may be missing.
bool lacks_cudss() {
  return GpuFactored<double>(FactorKind::lu, {WideMatrix::identity(1)})
             .factor->summary()
             .find("not installed") != std::string::npos;
}

TEST(GpuSparseFactor, SolvesOneAndManyEitherWayRound) {
  expect_right_for_each_kind<double>(lacks_cudss());
  expect_right_for_each_kind<float>(lacks_cudss());
}

TEST(GpuSparseFactor, TakesWideIndices) {
  const Index threshold = dsl::detail::most_narrow_entries.exchange(10);
  Dice dice(3);
  const WideMatrices a{dominant_matrix(9, dice)};
  const GpuFactored<double> factored(FactorKind::lu, a);
  dsl::detail::most_narrow_entries = threshold;
  expect_right(factored, a);
  EXPECT_EQ(factored.is_on_host(), lacks_cudss());
}

WideMatrix dominant_times(long double scale) {
  Dice dice(4);
  WideMatrix a = dominant_matrix(12, dice);
  for (long double& value : a.values) value *= scale;
  return a;
}

TEST(GpuSparseFactor, KeepsAMatrixOfAnyScale) {
  for (const long double scale : {0x1p-500L, 0x1p500L}) {
    const GpuFactored<double> factored(FactorKind::lu, {dominant_times(scale)});
    expect_right(factored, {dominant_times(scale)});
    EXPECT_EQ(factored.is_on_host(), lacks_cudss());
  }
}

/// Well conditioned, as it is near a cyclic shift, but no order of diagonal pivots is stable.
WideMatrix shift_with_diagonal(double diagonal) {
  WideMatrix a(7, 7);
  for (Index i = 0; i < 7; ++i) {
    a(i, i) = diagonal;
    a(i, (i + 1) % 7) = static_cast<long double>(8 + i) / 8;
  }
  return a;
}

TEST(GpuSparseFactor, IsRightWhereRowsMustBeExchanged) {
  for (const double diagonal : {0.0, 1e-20, 1e-3, 0.1}) {
    const WideMatrices a{shift_with_diagonal(diagonal)};
    expect_right(GpuFactored<double>(FactorKind::lu, a), a);
  }
}

TEST(GpuSparseFactor, GivesABadMatrixItsCodeAndSparesTheRest) {
  const WideMatrix good = dominant_times(1);
  WideMatrix with_nan = good, singular = good, indefinite = good;
  with_nan(4, 2) = std::numeric_limits<double>::quiet_NaN();
  for (Index j = 0; j < good.cols; ++j) singular(5, j) = singular(j, 5) = 0;
  indefinite(7, 7) = -10;
  Dice dice(5);
  const WideMatrices b = random_sides(1, good.rows, 1, dice);
  for (const auto& [kind, bad] : {std::pair{FactorKind::lu, with_nan},
                                  {FactorKind::lu, singular},
                                  {FactorKind::cholesky, with_nan},
                                  {FactorKind::cholesky, singular},
                                  {FactorKind::cholesky, indefinite}}) {
    GpuFactored<double> factored(kind, {bad, good});
    EXPECT_GT(factored.codes[0], 0);
    EXPECT_EQ(factored.codes[1], 0);
    const WideMatrices x = factored.solve(b);
    EXPECT_TRUE(std::ranges::all_of(x[0].values, [](long double v) { return std::isnan(v); }));
    EXPECT_TRUE(solves_each<double>(as_read_by(kind, {good}), {x[1]}, b));
    EXPECT_FALSE(std::isfinite(factored.logdet(0)));

    factored.update({good, good});
    expect_right(factored, as_read_by(kind, {good, good}));
    EXPECT_EQ(factored.is_on_host(), lacks_cudss()) << "after values that cuDSS can factor";
  }
}

TEST(GpuSparseFactor, FindsAMatrixWithNoEntriesSingular) {
  for (const FactorKind kind : {FactorKind::cholesky, FactorKind::lu})
    EXPECT_GT(GpuFactored<double>(kind, {WideMatrix(3, 3)}).codes[0], 0);
}

/// The Laplacian of a path, whose last pivot is exactly 0.
WideMatrix singular_path() {
  WideMatrix a(6, 6);
  for (Index i = 1; i < 6; ++i) {
    a(i, i - 1) = a(i - 1, i) = -1;
    ++a(i, i);
    ++a(i - 1, i - 1);
  }
  return a;
}

TEST(GpuEmulatedSparseFactor, APerturbedPivotDoesNotHideASingularMatrix) {
  emulator::misbehave(emulator::CudssFault::always_perturbs);
  // At this scale the perturbation is below the rounding errors, so the residual is small.
  WideMatrix a = singular_path();
  for (long double& value : a.values) value *= 0x1p20L;
  for (const FactorKind kind : {FactorKind::cholesky, FactorKind::lu})
    EXPECT_GT(GpuFactored<double>(kind, {a}).codes[0], 0);
}

TEST(GpuEmulatedSparseFactor, TheHostTakesOverFromFactorsThatAreWrongOrMissing) {
  using enum emulator::CudssFault;
  const WideMatrices a{dominant_times(1), dominant_times(0x1p-60L)};
  for (const auto fault : {always_perturbs, spoils_the_last_factor, has_no_memory_to_factor}) {
    emulator::misbehave(fault);
    for (const FactorKind kind : {FactorKind::cholesky, FactorKind::lu}) {
      const GpuFactored<double> factored(kind, a);
      EXPECT_TRUE(mentions(factored.factor->summary(), {"to the host", "pass their check"}));
      expect_right(factored, as_read_by(kind, a));
    }
  }
}

TEST(GpuEmulatedSparseFactor, TooFewDiagonalsAreAnError) {
  emulator::misbehave(emulator::CudssFault::gives_one_diagonal);
  const GpuFactored<double> factored(FactorKind::lu, {dominant_times(1), dominant_times(2)});
  EXPECT_ERROR(dsl::DeviceError, factored.logdet(0), "cudssDataGet wrote 96 bytes, and not 192");
}

TEST(GpuEmulatedSparseFactor, ASolveWaitsForNothing) {
  const GpuFactored<double> factored(FactorKind::lu, {dominant_times(1)});
  const auto b = GpuMatrices<double>::dense({WideMatrix(12, 2)});
  const auto x = GpuMatrices<double>::dense({WideMatrix(12, 2)});
  const std::shared_ptr<void> workspace =
      gpu_queue().memory.allocate(factored.factor->solve_workspace_bytes(x.operand.shape));
  emulator::clear_calls();
  factored.factor->solve(b.operand, x.operand, false, static_cast<std::byte*>(workspace.get()));
  EXPECT_EQ(std::ranges::count(emulator::calls(), "cudssExecute"), 1);
  for (const char* call : {"cuStreamSynchronize", "cuMemAlloc", "cuMemcpyDtoHAsync"})
    EXPECT_EQ(std::ranges::count(emulator::calls(), call), 0) << call;
}

TEST(GpuEmulatedSparseFactor, TheLimitIsCheckedBeforeFactoring) {
  const WideMatrices a{dominant_times(1)};
  emulator::clear_calls();
  EXPECT_ERROR(dsl::MemoryError,
               GpuFactored<double>(FactorKind::lu, a, dsl::detail::MemoryLimit(100)),
               "a sparse factor of", "the limit is 100 bytes");
  EXPECT_EQ(std::ranges::count(emulator::calls(), "cudssExecute"), 1);
}

TEST(GpuEmulatedSparseFactor, TheReportSaysWhoMadeTheLatestFactors) {
  const auto matrix = [](double diagonal) {
    return dsl::Sparse<double>::from_coo(2, 2, {0, 0, 1, 1}, {0, 1, 0, 1},
                                         {diagonal, 1.0, 1.0, diagonal})
        .to(dsl::cuda());
  };
  const auto F = dsl::factor(matrix(3));
  const auto x = dsl::Vector<double>::zeros(2, dsl::cuda());
  const dsl::Plan plan =
      dsl::compile(assign(x, solve(F, dsl::Vector<double>{4, 4}.to(dsl::cuda()))));
  EXPECT_TRUE(mentions(fmt::format("{}", plan.explain()), {"LU by cuDSS"}));
  F.update(matrix(0));
  plan.run();
  EXPECT_TRUE(mentions(fmt::format("{}", plan.explain()), {"to the host", "pass their check"}));
  EXPECT_EQ(x.to(dsl::cpu())(0), 4);
}

SPARSEFUSE_CHILD_PROGRAM(factor_without_cudss) {
  emulator::set_machine({.has_cudss = false});
  EXPECT_TRUE(lacks_cudss());
  expect_right_for_each_kind<double>(true);
  expect_right_for_each_kind<float>(true);
}

TEST(GpuEmulatedSparseFactor, WithoutCudssTheHostFactorsAndSaysSo) {
  EXPECT_TRUE(succeeded(factor_without_cudss.run()));
}

}  // namespace
}  // namespace sparsefuse_test
