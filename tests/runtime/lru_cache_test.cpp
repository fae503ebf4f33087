// The bounded map that holds plans, loaded kernels and derived patterns.
#include "support/lru_cache.hpp"

#include <gtest/gtest.h>

#include <cstddef>
#include <memory>
#include <string>

namespace sparsefuse_test {
namespace {

struct LeastRecentlyUsed : testing::Test {
  void insert(char key, std::size_t weight = 1) {
    cache.insert(std::string(1, key), std::make_shared<const char>(key), weight);
    cache.trim_to(3);
  }

  /// The values of the keys from 'a' to 'z' that are there.
  std::string kept() {
    std::string values;
    for (char key = 'a'; key <= 'z'; ++key) {
      if (const auto value = cache.find(std::string(1, key))) values += *value;
    }
    return values;
  }

  dsl::detail::LruCache<std::string, std::shared_ptr<const char>> cache;
};

TEST_F(LeastRecentlyUsed, ForgetsTheEntryUsedLongestAgo) {
  for (const char key : {'a', 'b', 'c'}) insert(key);
  ASSERT_TRUE(cache.find("a"));
  insert('d');
  EXPECT_EQ(kept(), "acd");
}

TEST_F(LeastRecentlyUsed, AHeavyEntryDisplacesSeveralAndAlwaysStays) {
  for (const char key : {'a', 'b', 'c'}) insert(key);
  insert('d', 2);
  EXPECT_EQ(kept(), "cd");
  insert('e', 100);
  EXPECT_EQ(kept(), "e");
  for (const char key : {'f', 'g', 'h'}) insert(key);
  EXPECT_EQ(kept(), "fgh");
}

TEST_F(LeastRecentlyUsed, WhatIsTakenOutMakesRoom) {
  for (const char key : {'a', 'b', 'c'}) insert(key);
  const auto taken = cache.take_out([](const auto& entry) { return entry.key == "b"; });
  ASSERT_EQ(taken.size(), 1U);
  EXPECT_EQ(*taken.front().value, 'b');
  insert('d');
  EXPECT_EQ(kept(), "acd");
}

TEST_F(LeastRecentlyUsed, ASecondInsertionOfAKeyChangesNothing) {
  for (const char key : {'a', 'b', 'c'}) insert(key);
  cache.insert("b", std::make_shared<const char>('x'));
  EXPECT_EQ(kept(), "abc");
}

TEST_F(LeastRecentlyUsed, AnEvictedValueLivesOnlyAsLongAsItsUser) {
  insert('a');
  std::shared_ptr<const char> in_use = cache.find("a");
  insert('b', 3);
  EXPECT_EQ(*in_use, 'a');
  EXPECT_EQ(in_use.use_count(), 1);
}

}  // namespace
}  // namespace sparsefuse_test
