// Checking what an error says.
#pragma once

#include <gtest/gtest.h>

#include <initializer_list>
#include <string_view>

namespace sparsefuse_test {

inline testing::AssertionResult mentions(std::string_view text,
                                         std::initializer_list<std::string_view> fragments) {
  for (const std::string_view fragment : fragments) {
    if (text.find(fragment) == std::string_view::npos)
      return testing::AssertionFailure() << '"' << text << "\" lacks \"" << fragment << '"';
  }
  return testing::AssertionSuccess();
}

/// Whether `action` throws an `Expected` whose message holds every fragment.
template <class Expected, class Action>
testing::AssertionResult throws(const Action& action,
                                std::initializer_list<std::string_view> fragments) {
  try {
    static_cast<void>(action());
  } catch (const Expected& error) {
    return mentions(error.what(), fragments);
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace sparsefuse_test

/// Expects `expression` to throw an `Error` whose message holds each of the strings that follow.
#define EXPECT_ERROR(Error, expression, ...) \
  EXPECT_TRUE(::sparsefuse_test::throws<Error>([&] { return (expression); }, {__VA_ARGS__}))
