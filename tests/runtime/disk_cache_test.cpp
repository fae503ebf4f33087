// The folder of entries under the kernel cache.
#include "runtime/jit/disk_cache.hpp"

#include <gtest/gtest.h>

#include <chrono>
#include <filesystem>
#include <string>

#include "support/scratch.hpp"

namespace sparsefuse_test {
namespace {

struct DiskEntries : testing::Test {
  using Path = std::filesystem::path;

  /// Stores 1000 bytes, of which three fit, and returns their file.
  Path store(const std::string& key) const {
    cache.store(key, std::string(1000, 'x'));
    return cache.find(key).value_or("");
  }

  static void age(const Path& path, int hours) {
    last_write_time(path, last_write_time(path) - std::chrono::hours(hours));
  }

  const dsl::detail::ScratchFolder folder{SPARSEFUSE_TEST_BINARY_DIR};
  const dsl::detail::DiskCache cache{folder.path() / "new" / "cache", 3500};
};

TEST_F(DiskEntries, AreFoundByTheirKeyAndPrivateToTheUser) {
  using std::filesystem::perms;
  EXPECT_FALSE(cache.find("a"));
  const Path entry = store("a");
  EXPECT_TRUE(dsl::detail::read_file(entry).value_or("").starts_with(std::string(1000, 'x')));
  EXPECT_FALSE(cache.find("b"));
  for (const Path& path : {entry, cache.folder()})
    EXPECT_EQ(status(path).permissions() & (perms::group_all | perms::others_all), perms::none);
}

TEST_F(DiskEntries, ThoseUsedLongestAgoAreEvictedAtTheCap) {
  age(store("a"), 5);
  age(store("b"), 4);
  age(store("c"), 3);
  age(store("d"), 2);
  age(store("e"), 1);
  ASSERT_TRUE(cache.find("a"));
  cache.evict();
  for (const char* key : {"a", "d", "e"}) EXPECT_TRUE(cache.find(key)) << key;
  for (const char* key : {"b", "c"}) EXPECT_FALSE(cache.find(key)) << key;
}

TEST_F(DiskEntries, EvictionClearsStaleDraftsAndSparesOtherFiles) {
  const Path stale = cache.folder() / "sparsefuse-scratch-old";
  const Path fresh = cache.folder() / "sparsefuse-scratch-new", notes = cache.folder() / "notes";
  for (const Path& path : {stale, fresh, notes})
    ASSERT_TRUE(dsl::detail::write_file(path, std::string(5000, 'x')));
  age(stale, 48);
  age(notes, 48);
  cache.evict();
  EXPECT_FALSE(exists(stale));
  EXPECT_TRUE(exists(fresh));
  EXPECT_TRUE(exists(notes));
}

TEST_F(DiskEntries, AnEmptyOrMisnamedOrWritableEntryIsAMiss) {
  resize_file(store("empty"), 0);
  EXPECT_FALSE(cache.find("empty"));

  const Path first = store("a");
  rename(first, store("b"));
  EXPECT_FALSE(cache.find("b"));

  permissions(store("writable"), std::filesystem::perms::all);
  EXPECT_FALSE(cache.find("writable"));
}

}  // namespace
}  // namespace sparsefuse_test
