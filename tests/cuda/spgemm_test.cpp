// Under the library lowering, a sparse product comes out right whatever cusparseSpGEMM does, and by
// the expected route.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <functional>
#include <vector>

#include "cuda/on_a_gpu.hpp"
#include "emulator/emulator.hpp"
#include "fixtures/process.hpp"
#include "support/environment.hpp"

namespace sparsefuse_test::spgemm_test {

using emulator::CompletedSpgemm;
using emulator::misbehave;
using testing::ElementsAre;
using testing::IsEmpty;
using Fault = emulator::SpgemmFault;
using Stage = emulator::SpgemmStage;
using Misbehaviour = emulator::SpgemmMisbehaviour;
using Route = std::vector<CompletedSpgemm>;

constexpr Index rows_of_a = 32;

/// It stores about `eighths` / 8 of its elements, and some in every row.
dsl::Sparse<float> scattered(Index m, Index n, Index eighths) {
  dsl::Coo<float> coo;
  oracle::for_each_position({1, m, n}, [&](Index /*item*/, Index i, Index j) {
    if ((i * i + 3 * j + j / 8 * i) % 8 >= eighths) return;
    coo.rows.push_back(i);
    coo.cols.push_back(j);
    coo.values.push_back(static_cast<float>(1 + (i + j) % 5));
  });
  return dsl::Sparse<float>::from_coo(m, n, coo.rows, coo.cols, coo.values, the_gpu);
}

/// New each time, since the pattern of a product is remembered while its operands live.
struct Factors {
  dsl::Sparse<float> A = scattered(rows_of_a, 24, 1), B = scattered(24, 40, 2);
};

/// `plant` asks for the failures, once the operands exist.
Route route_of(const std::function<void()>& plant, const Factors& in = {},
               const dsl::Options& options = library_lowering) {
  const oracle::Reference expected = contents(in.A) * contents(in.B);
  emulator::clear_calls();
  plant();
  EXPECT_TRUE(holds(eval(options, in.A * in.B), expected));
  return emulator::completed_spgemms();
}

/// Also checks for leaks. Those of memory show only when SPARSEFUSE_SYNC turns the pool off.
Route route_despite(const std::function<void()>& plant) {
  const emulator::Live before = emulator::live();
  Route route = route_of(plant);
  emulator::clear_calls();
  EXPECT_EQ(emulator::live().descriptors, before.descriptors);
  if (dsl::detail::is_switched_on("SPARSEFUSE_SYNC")) {
    EXPECT_EQ(emulator::live().allocations, before.allocations);
  }
  return route;
}

void nothing() {}

auto is_whole_by(int algorithm) { return ElementsAre(CompletedSpgemm{algorithm, rows_of_a}); }

void refuse_those_before(int algorithm) {
  for (int earlier = 1; earlier < algorithm; ++earlier) {
    misbehave({Fault::insufficient_resources, Stage::work_query, earlier});
  }
}

/// Everything that can spoil an attempt with this algorithm.
std::vector<Misbehaviour> spoilers_of(int algorithm) {
  std::vector<Misbehaviour> all;
  const auto add = [&](const std::vector<Fault>& faults, const std::vector<Stage>& stages) {
    for (const Fault fault : faults) {
      for (const Stage stage : stages) all.push_back({fault, stage, algorithm});
    }
  };
  const std::vector<Stage> sizing =
      algorithm == 1 ? std::vector{Stage::work_query, Stage::compute_query}
                     : std::vector{Stage::work_query, Stage::memory_query, Stage::memory};
  const std::vector statuses{Fault::insufficient_resources, Fault::alloc_failed};
  add(statuses, sizing);
  add(statuses, {Stage::work, Stage::compute, Stage::get_size, Stage::set_pointers, Stage::copy});
  add({Fault::huge_buffer, Fault::negative_buffer}, sizing);
  add({Fault::negative_nnz, Fault::nnz_past_the_shape, Fault::one_entry_more,
       Fault::one_entry_fewer, Fault::wrong_rows, Fault::wrong_cols},
      {Stage::get_size});
  add({Fault::offsets_from_one, Fault::offsets_out_of_order, Fault::negative_column,
       Fault::column_past_the_end, Fault::unsorted_rows},
      {Stage::copy});
  return all;
}

std::string text_of(const Misbehaviour& spoiler) {
  return fmt::format("fault {} at stage {} of ALG{}", static_cast<int>(spoiler.fault),
                     static_cast<int>(spoiler.stage), spoiler.algorithm);
}

void spoil_one_attempt() {
  for (const int algorithm : {1, 2, 3}) {
    for (Misbehaviour spoiler : spoilers_of(algorithm)) {
      SCOPED_TRACE(text_of(spoiler));
      spoiler.times = 1;
      const Route route = route_despite([&] {
        refuse_those_before(algorithm);
        misbehave(spoiler);
      });
      EXPECT_THAT(route, is_whole_by(std::min(algorithm + 1, 3)));
    }
  }
  for (const Fault fault : {Fault::insufficient_resources, Fault::alloc_failed}) {
    EXPECT_THAT(
        route_despite([&] { misbehave({.fault = fault, .stage = Stage::create, .times = 1}); }),
        is_whole_by(2));
  }
}

/// The other algorithms are refused outright.
void spoil_every_attempt() {
  for (const Misbehaviour& spoiler : spoilers_of(3)) {
    SCOPED_TRACE(text_of(spoiler));
    const Route route = route_despite([&] {
      refuse_those_before(3);
      misbehave(spoiler);
    });
    EXPECT_THAT(route, IsEmpty());
  }
}

/// The places among all allocations of those made during the attempt with this algorithm.
std::vector<std::size_t> allocations_during(int algorithm) {
  route_of([&] { refuse_those_before(algorithm); });
  std::vector<std::size_t> places;
  std::size_t count = 0;
  for (const std::string& call : emulator::calls()) {
    if (call == "cusparseSpGEMM_copy") break;
    if (call == "cusparseSpGEMM_createDescr") places.clear();
    if (call == "cuMemAlloc") places.push_back(count++);
  }
  return places;
}

/// Needs the pool off, so that every allocation reaches the driver.
void refuse_each_allocation() {
  for (const int algorithm : {1, 2, 3}) {
    const std::vector<std::size_t> places = allocations_during(algorithm);
    EXPECT_GE(places.size(), 3) << "two buffers and the result";
    for (const std::size_t place : places) {
      SCOPED_TRACE(fmt::format("allocation {}, in ALG{}", place, algorithm));
      const Route route = route_despite([&] {
        refuse_those_before(algorithm);
        // The allocator tries a second time.
        emulator::refuse_allocation(place);
        emulator::refuse_allocation(place + 1);
      });
      EXPECT_THAT(route, is_whole_by(std::min(algorithm + 1, 3)));
    }
  }
}

long cusparse_calls() {
  return std::ranges::count_if(
      emulator::calls(), [](const std::string& call) { return call.starts_with("cusparse"); });
}

TEST(GpuEmulatedSpgemm, TheFirstAlgorithmIsEnough) {
  const std::int64_t queries = dsl::stats().workspace_queries;
  EXPECT_THAT(route_of(nothing), is_whole_by(1));
  EXPECT_EQ(std::ranges::count(emulator::calls(), "cusparseSpGEMM_createDescr"), 1);
  EXPECT_EQ(dsl::stats().workspace_queries - queries, 2);
}

TEST(GpuEmulatedSpgemm, ASpoiltAttemptGivesWayToALeanerOne) { spoil_one_attempt(); }

TEST(GpuEmulatedSpgemm, ABuiltInKernelIsTheLastResort) { spoil_every_attempt(); }

SPARSEFUSE_CHILD_PROGRAM(spoil_products_without_a_pool) {
  route_of(nothing);  // loads what the process then keeps
  spoil_one_attempt();
  spoil_every_attempt();
  refuse_each_allocation();
}

TEST(GpuEmulatedSpgemm, NoFailureLeaksMemory) {
  EXPECT_TRUE(succeeded(spoil_products_without_a_pool.run({{"SPARSEFUSE_SYNC", "1"}})));
}

SPARSEFUSE_CHILD_PROGRAM(abandon_two_algorithms) {
  route_of([] { refuse_those_before(3); });
}

TEST(GpuEmulatedSpgemm, AbandonedAttemptsAreLogged) {
  const ProcessResult child = abandon_two_algorithms.run({{"SPARSEFUSE_LOG", "1"}});
  ASSERT_TRUE(succeeded(child));
  EXPECT_TRUE(mentions(child.errors, {"cusparseSpGEMM", "ALG1", "ALG2"}));
}

TEST(GpuEmulatedSpgemm, ShrinkingLimitsForceEachFallback) {
  // There are 294,912 intermediate products, for each of which the double wants 26 bytes under
  // ALG1, 14 under ALG2 and over 2 under ALG3. The operands and the result are small beside that.
  const auto route_within = [](std::size_t kibibytes) {
    return route_of(nothing, {scattered(rows_of_a, 512, 6), scattered(512, 32, 6)},
                    {.lowering = dsl::Lowering::library, .memory_limit = kibibytes << 10});
  };
  EXPECT_THAT(route_within(12'000), is_whole_by(1));
  EXPECT_THAT(route_within(6'000), is_whole_by(2));
  EXPECT_THAT(route_within(3'000), is_whole_by(3));
  EXPECT_THAT(route_within(500), IsEmpty());
}

TEST(GpuEmulatedSpgemm, EachRunOfAPlanMultipliesOnceAndIsReported) {
  const Factors in;
  const dsl::Sparse<float> C = eval(jit_lowering, in.A * in.B);
  const dsl::Plan plan = compile(library_lowering, assign(C, in.A * in.B));
  const auto route_of_run = [&](const std::function<void()>& plant) {
    in.A.values().copy_from(in.A.values() + 1);
    emulator::clear_calls();
    plant();
    plan.run();
    const Route route = emulator::completed_spgemms();
    EXPECT_TRUE(holds(C, contents(in.A) * contents(in.B)));
    emulator::clear_calls();
    return route;
  };
  EXPECT_THAT(route_of_run(nothing), is_whole_by(1));
  EXPECT_TRUE(mentions(plan.explain().text(), {"cusparseSpGEMM", "came from ALG1"}));
  EXPECT_THAT(route_of_run([] { misbehave({Fault::one_entry_more, Stage::get_size}); }), IsEmpty());
  EXPECT_TRUE(mentions(plan.explain().text(), {"came from a built-in kernel"}));
  EXPECT_THAT(route_of_run([] { refuse_those_before(2); }), is_whole_by(2));
}

TEST(GpuEmulatedSpgemm, ItsTermsAreAddedInDouble) {
  const auto row = dsl::Sparse<float>::from_dense({{1e8F, 1, -1e8F}}, the_gpu);
  const auto ones = dsl::Sparse<float>::from_dense({{1, 2}, {1, 1}, {1, 2}}, the_gpu);
  emulator::clear_calls();
  EXPECT_THAT(eval(library_lowering, row * ones).to_coo().values, ElementsAre(1, 1));
  EXPECT_THAT(emulator::completed_spgemms(), ElementsAre(CompletedSpgemm{1, 1}));
}

TEST(GpuEmulatedSpgemm, TheReportSaysWhatKeepsAProductFromIt) {
  const Factors in;
  const dsl::Sparse<float> M = scattered(rows_of_a, 40, 3);
  const auto wide = dsl::Sparse<float>::from_coo(24, Index{1} << 32, {0}, {0}, {1}, the_gpu);
  const auto expect_kept = [](const auto& product, const char* reason) {
    emulator::clear_calls();
    eval(library_lowering, product);
    EXPECT_EQ(cusparse_calls(), 0);
    EXPECT_TRUE(mentions(explain(library_lowering, product).text(), {reason}));
  };
  expect_kept((in.A * in.B).mask(!M), "no masked product");
  expect_kept(product(in.A, in.B, dsl::min_plus), "no product over a semiring");
  expect_kept(in.A * wide, "indices of one width");
}

TEST(GpuEmulatedSpgemm, EmptyOperandsNeverReachCusparse) {
  for (const Factors& in : {Factors{scattered(8, 8, 0), scattered(8, 8, 4)},
                            Factors{scattered(8, 8, 4), scattered(8, 8, 0)},
                            Factors{scattered(8, 0, 4), scattered(0, 8, 4)},
                            Factors{scattered(0, 8, 4), scattered(8, 8, 4)},
                            Factors{scattered(8, 8, 4), scattered(8, 0, 4)}}) {
    route_of(nothing, in);
    EXPECT_EQ(cusparse_calls(), 0);
  }
}

}  // namespace sparsefuse_test::spgemm_test
