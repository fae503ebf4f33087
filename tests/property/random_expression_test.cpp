// Random programs, on every backend, against the oracle.
//
//   SPARSEFUSE_TEST_SEEDS=5000   draws more programs
//   SPARSEFUSE_TEST_SEED=17      runs only that one
#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <ostream>
#include <set>
#include <string>
#include <vector>

#include "fixtures/backend.hpp"
#include "planner/rules/rules.hpp"
#include "property/gradient_check.hpp"
#include "property/program.hpp"

namespace sparsefuse_test::property {
namespace {

constexpr std::uint64_t default_seed_count = 480;
/// Compiling and emulating kernels is the slow part, so these take the first seeds only.
constexpr double slow_share = 0.375;
/// Separate cases, which ctest runs side by side. tests/cuda/Shards.cmake lists those on CUDA.
constexpr std::uint64_t shard_count = 12;

bool is_one_seed_asked_for() { return std::getenv("SPARSEFUSE_TEST_SEED") != nullptr; }

std::vector<std::uint64_t> seeds_of_shard(std::uint64_t shard, double share) {
  if (const char* only = std::getenv("SPARSEFUSE_TEST_SEED"))
    return shard == 0 ? std::vector<std::uint64_t>{std::stoull(only)}
                      : std::vector<std::uint64_t>{};
  const char* wanted = std::getenv("SPARSEFUSE_TEST_SEEDS");
  const std::uint64_t all = wanted != nullptr ? std::stoull(wanted) : default_seed_count;
  const auto count = static_cast<std::uint64_t>(share * static_cast<double>(all));
  std::vector<std::uint64_t> seeds;
  for (auto seed = count * shard / shard_count; seed < count * (shard + 1) / shard_count; ++seed)
    seeds.push_back(seed);
  return seeds;
}

Backend backend_of(dsl::Device device, dsl::Lowering lowering) {
  const std::vector<Backend> all = backends();
  return *std::ranges::find_if(all, [&](const Backend& backend) {
    return backend.device == device && backend.options.lowering == lowering;
  });
}

/// The outputs, which must be within the oracle's bounds for the program as written. Those of a
/// rewritten plan are held to the accuracy of `unrewritten` instead.
std::vector<oracle::Reference> checked_outputs(
    std::uint64_t seed, const Backend& backend,
    const std::vector<oracle::Reference>& unrewritten = {}) {
  SCOPED_TRACE("on " + backend.name);
  const Program program(seed, backend.device);
  std::vector<oracle::Reference> results = program.run(backend.options);
  for (std::size_t n = 0; n < program.outputs().size(); ++n) {
    const oracle::Reference& expected = program.outputs()[n].expected;
    EXPECT_TRUE(matches(results.at(n), backend.options.rewrite
                                           ? after_rewriting(expected, unrewritten.at(n))
                                           : expected))
        << "in output " << n << " of\n"
        << program.explain(backend.options);
  }
  EXPECT_TRUE(program.wrote_only_its_targets()) << program.explain(backend.options);
  return results;
}

struct Shard {
  dsl::Device device;
  std::uint64_t number;
};

std::ostream& operator<<(std::ostream& out, const Shard& shard) {
  return out << (shard.device.is_cpu() ? "cpu_" : "cuda_") << shard.number;
}

std::vector<Shard> shards() {
  std::vector<Shard> all;
  for (std::uint64_t number = 0; number < shard_count; ++number) {
    all.push_back({dsl::cpu(), number});
    if (tests_have_a_gpu) all.push_back({dsl::cuda(), number});
  }
  return all;
}

class RandomExpressions : public testing::TestWithParam<Shard> {
 protected:
  static Backend backend_for(dsl::Lowering lowering) {
    return backend_of(GetParam().device, lowering);
  }

  /// Calls `check(seed)` for this shard's seeds.
  template <class Check>
  static void for_each_seed(const Backend& backend, const Check& check) {
    const bool is_slow = backend.device.is_cuda() || backend.options.lowering == dsl::Lowering::jit;
    const auto seeds = seeds_of_shard(GetParam().number, is_slow ? slow_share : 1);
    if (seeds.empty()) GTEST_SKIP() << "no seed falls in this shard";
    for (const std::uint64_t seed : seeds) {
      SCOPED_TRACE("SPARSEFUSE_TEST_SEED=" + std::to_string(seed));
      EXPECT_NO_THROW(check(seed));
    }
  }

  /// Checks every `stride`-th seed, and that differences can judge at least half of them.
  static void expect_gradients(const Backend& backend, std::uint64_t stride) {
    int checks = 0, conclusive = 0;
    for_each_seed(backend, [&](std::uint64_t seed) {
      if (seed % stride != 0 && !is_one_seed_asked_for()) return;
      const auto result =
          check_gradients(seed, seed % 7 == 0 ? without_rewrites(backend) : backend);
      ++checks;
      conclusive += result ? 1 : 0;
      EXPECT_TRUE(result.value_or(testing::AssertionSuccess()));
    });
    constexpr int enough_to_judge = 10;
    EXPECT_TRUE(checks < enough_to_judge || 2 * conclusive >= checks)
        << conclusive << " of " << checks;
  }
};

TEST_P(RandomExpressions, AgreeWithTheOracle) {
  const Backend backend = backend_for(dsl::Lowering::library);
  for_each_seed(backend, [&](std::uint64_t seed) {
    checked_outputs(seed, backend, checked_outputs(seed, without_rewrites(backend)));
  });
}

TEST_P(RandomExpressions, AgreeWithTheOracleWhenGenerated) {
  const Backend backend = backend_for(dsl::Lowering::jit);
  for_each_seed(backend, [&](std::uint64_t seed) {
    // A quarter of the seeds get a second set of kernels. Built-in ones are the others' yardstick.
    const Backend yardstick =
        seed % 8 < 2 ? backend : backend_of(dsl::cpu(), dsl::Lowering::library);
    checked_outputs(seed, backend, checked_outputs(seed, without_rewrites(yardstick)));
  });
}

TEST_P(RandomExpressions, HaveTheGradientsOfTheOracle) {
  expect_gradients(backend_for(dsl::Lowering::library), 1);
}

/// A backward pass has many kernels, so fewer seeds are compiled.
TEST_P(RandomExpressions, HaveTheGradientsOfTheOracleWhenGenerated) {
  expect_gradients(backend_for(dsl::Lowering::jit), 5);
}

INSTANTIATE_TEST_SUITE_P(, RandomExpressions, testing::ValuesIn(shards()),
                         testing::PrintToStringParamName());

TEST(RandomExpressionCost, GrowsLittleByRewriting) {
  for (std::uint64_t shard = 0; shard < shard_count; ++shard) {
    for (const std::uint64_t seed : seeds_of_shard(shard, 1)) {
      SCOPED_TRACE("SPARSEFUSE_TEST_SEED=" + std::to_string(seed));
      const Program program(seed, dsl::cpu());
      const dsl::Options built_in{.lowering = dsl::Lowering::library},
          generated{.lowering = dsl::Lowering::jit};
      EXPECT_LE(program.arithmetic(built_in),
                most_growth_in_flops *
                    program.arithmetic({.lowering = built_in.lowering, .rewrite = false}))
          << program.explain(built_in);
      EXPECT_LE(flops_in(program.explain(generated)),
                most_growth_in_flops *
                    flops_in(program.explain({.lowering = generated.lowering, .rewrite = false})))
          << program.explain(generated);
    }
  }
}

TEST(RandomExpressionCoverage, ReachesEveryOperationRuleAndKindOfInput) {
  Features drawn;
  std::set<std::string> fired;
  double undetermined = 0, outputs = 0;
  for (std::uint64_t seed = 0; seed < default_seed_count; ++seed) {
    const Program program(seed, dsl::cpu());
    drawn.merge(program.features());
    for (const dsl::Lowering lowering : {dsl::Lowering::library, dsl::Lowering::jit}) {
      for (const std::string& rule : program.explain({.lowering = lowering}).rewrites())
        fired.insert(rule);
    }
    for (const Node& output : program.outputs()) {
      undetermined += undetermined_share(output.expected);
      ++outputs;
    }
  }

  for (const Operation& operation : all_operations())
    EXPECT_TRUE(drawn.contains(operation.name)) << operation.name << " was never drawn";
  for (const char* feature : {"float",
                              "double",
                              "long sparse row",
                              "long dense row",
                              "zero extent",
                              "empty pattern",
                              "empty row",
                              "shared pattern",
                              "64-bit indices",
                              "column-major input",
                              "padded input",
                              "negative stride",
                              "zero stride",
                              "shared value",
                              "several outputs",
                              "target is an input",
                              "target overlaps an input",
                              "sparse target is an input",
                              "large offset",
                              "huge scale",
                              "tiny scale",
                              "hub row",
                              "hub column",
                              "unread NaN or infinity",
                              "16-bit input",
                              "prune",
                              "row_topk",
                              "band",
                              "block_diagonal",
                              "grad"})
    EXPECT_TRUE(drawn.contains(feature)) << feature << " was never drawn";

  fired.erase("hoist-workspace");  // reports list it, but it is no rule
  const auto rules = dsl::detail::rule_names();
  EXPECT_EQ(fired, std::set<std::string>(rules.begin(), rules.end()));
  EXPECT_LT(undetermined / outputs, 0.02) << "the oracle's bounds leave too much untested";
}

}  // namespace
}  // namespace sparsefuse_test::property
