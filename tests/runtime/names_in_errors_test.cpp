// A tensor's name is only ever text. The report's tests check source, DOT and JSON.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <dsl/dsl.hpp>
#include <string>

#include "fixtures/errors.hpp"

namespace sparsefuse_test {
namespace {

void expect_errors_to_show(const std::string& name, const std::string& shown) {
  SCOPED_TRACE(shown);
  const float constant = 1;
  const auto M = dsl::Matrix<float>::zeros(2, 3).named(name);
  const auto fixed = dsl::Vector<float>::view(&constant, 1).named(name);
  const auto S = dsl::Sparse<float>::identity(2).named(name);
  EXPECT_ERROR(dsl::ShapeError, M * M, shown + " is 2x3", "differ");
  EXPECT_ERROR(dsl::ShapeError, M.copy_from(M.t()), shown + " is 2x3", "must be equal");
  EXPECT_ERROR(dsl::IndexError, M(5, 0), shown + " is 2x3");
  EXPECT_ERROR(dsl::IndexError, S.copy_from(tril(S, -1)), shown + " has 2 entries");
  EXPECT_ERROR(dsl::Error, fixed += 1, shown + " is a read-only view");
  EXPECT_TRUE(mentions(fmt::format("{}", M), {shown + ": Matrix<float>"}));
}

TEST(NamesInErrors, AreNotFormats) {
  for (const char* name : {"{} {0} {:>99} {", "%s %n", "say \"so\" \\", "two\nlines", "größe"})
    expect_errors_to_show(name, name);
}

TEST(NamesInErrors, DoNotEndTheMessageAtAZeroByte) {
  expect_errors_to_show(std::string("a\0b", 3), "a\ufffdb");
}

}  // namespace
}  // namespace sparsefuse_test
