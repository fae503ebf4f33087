// Random programs, on every backend, against the oracle.
//
//   SPARSEFUSE_TEST_SEEDS=5000   draws more programs
//   SPARSEFUSE_TEST_SEED=17      runs only that one
#include <gtest/gtest.h>

#include <cstdint>
#include <cstdlib>
#include <exception>
#include <ostream>
#include <set>
#include <string>
#include <vector>

#include "planner/rules.hpp"
#include "property/gradient_check.hpp"
#include "property/program.hpp"
#include "support/backend.hpp"

namespace sparsefuse_test::property {
namespace {

constexpr std::uint64_t default_seed_count = 240;
/// Separate cases, which ctest runs side by side. tests/cuda/Shards.cmake lists those on CUDA.
constexpr std::uint64_t shard_count = 12;

std::vector<std::uint64_t> seeds_of_shard(std::uint64_t shard) {
  if (const char* only = std::getenv("SPARSEFUSE_TEST_SEED"))
    return shard == 0 ? std::vector<std::uint64_t>{std::stoull(only)}
                      : std::vector<std::uint64_t>{};
  const char* wanted = std::getenv("SPARSEFUSE_TEST_SEEDS");
  const std::uint64_t count = wanted != nullptr ? std::stoull(wanted) : default_seed_count;
  std::vector<std::uint64_t> seeds;
  for (auto seed = count * shard / shard_count; seed < count * (shard + 1) / shard_count; ++seed)
    seeds.push_back(seed);
  return seeds;
}

void expect_agreement(std::uint64_t seed, const Backend& backend) {
  SCOPED_TRACE("SPARSEFUSE_TEST_SEED=" + std::to_string(seed) + " on " + backend.name);
  try {
    const Program program(seed, backend.device);
    EXPECT_TRUE(program.check(backend.options)) << program.explain(backend.options);
  } catch (const std::exception& error) {
    ADD_FAILURE() << "threw: " << error.what();
  }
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

struct RandomExpressions : testing::TestWithParam<Shard> {};

TEST_P(RandomExpressions, AgreeWithTheOracle) {
  const std::vector<std::uint64_t> seeds = seeds_of_shard(GetParam().number);
  if (seeds.empty()) GTEST_SKIP() << "no seed falls in this shard";
  for (const std::uint64_t seed : seeds) {
    for (const Backend& backend : backends()) {
      if (backend.device != GetParam().device) continue;
      expect_agreement(seed, backend);
      // Compiling kernels is the slow part, so a quarter of the seeds get a second set.
      if (backend.options.lowering != dsl::Lowering::jit || seed % 8 < 2)
        expect_agreement(seed, without_rewrites(backend));
    }
  }
}

TEST_P(RandomExpressions, HaveTheGradientsOfTheOracle) {
  const std::vector<std::uint64_t> seeds = seeds_of_shard(GetParam().number);
  int checks = 0, conclusive = 0;
  for (const std::uint64_t seed : seeds) {
    for (const Backend& backend : backends()) {
      if (backend.device != GetParam().device) continue;
      // A backward pass has many kernels, so a share of the seeds is compiled.
      if (backend.options.lowering == dsl::Lowering::jit && seed % 5 != 0 &&
          std::getenv("SPARSEFUSE_TEST_SEED") == nullptr)
        continue;
      SCOPED_TRACE("SPARSEFUSE_TEST_SEED=" + std::to_string(seed) + " on " + backend.name);
      const auto result =
          check_gradients(seed, seed % 7 == 0 ? without_rewrites(backend) : backend);
      ++checks;
      conclusive += result ? 1 : 0;
      EXPECT_TRUE(result.value_or(testing::AssertionSuccess()));
    }
  }
  EXPECT_GE(2 * conclusive, checks);
}

INSTANTIATE_TEST_SUITE_P(, RandomExpressions, testing::ValuesIn(shards()),
                         testing::PrintToStringParamName());

TEST(RandomExpressionCoverage, ReachesEveryOperationRuleAndKindOfInput) {
  Features drawn;
  std::set<std::string> fired;
  double undetermined = 0, outputs = 0;
  for (std::uint64_t seed = 0; seed < default_seed_count; ++seed) {
    const Program program(seed, dsl::cpu());
    drawn.merge(program.features());
    for (const std::string& rule : program.explain({.lowering = dsl::Lowering::library}).rewrites())
      fired.insert(rule);
    for (const Node& output : program.outputs()) {
      undetermined += undetermined_share(output.expected);
      ++outputs;
    }
  }

  for (const Operation& operation : all_operations())
    EXPECT_TRUE(drawn.contains(operation.name)) << operation.name << " was never drawn";
  for (const char* feature :
       {"float", "double", "long sparse row", "long dense row", "zero extent", "empty pattern",
        "empty row", "shared pattern", "64-bit indices", "column-major input", "padded input",
        "negative stride", "zero stride", "shared value", "several outputs", "target is an input",
        "target overlaps an input", "sparse target is an input"})
    EXPECT_TRUE(drawn.contains(feature)) << feature << " was never drawn";

  // The oracle has no bounds for an inverse, so tests/api checks that rule by residuals.
  auto rules = dsl::detail::rule_names();
  std::erase(rules, "inverse-to-solve");
  EXPECT_EQ(fired, std::set<std::string>(rules.begin(), rules.end()));
  EXPECT_LT(undetermined / outputs, 0.02) << "the oracle's bounds leave too much untested";
}

}  // namespace
}  // namespace sparsefuse_test::property
