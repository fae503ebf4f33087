// Printing with `<<` and with fmt.
#pragma once

#include <fmt/core.h>

#include <iosfwd>
#include <string>

#include "dsl/report.hpp"
#include "dsl/sparse.hpp"

namespace dsl {
namespace detail {

std::ostream& write_text(std::ostream& out, const std::string& text);

struct TextFormatter {
  constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }

  template <class Printable, class Context>
  auto format(const Printable& printable, Context& context) const {
    auto out = context.out();
    for (const char character : to_string(printable)) *out++ = character;
    return out;
  }
};

}  // namespace detail

/// A tensor's type, shape and elements, shortened when large. An expression is run first.
template <AnyExpression E>
std::string to_string(const E& operand) {
  return detail::tensor_text(*detail::computed(operand));
}

/// The same as `report.text()`.
inline std::string to_string(const Report& report) { return report.text(); }

/// The number, with 6 digits.
template <detail::Is16Bit T>
std::string to_string(T number) {
  return fmt::format("{:.6g}", float{number});
}

/// Prints `to_string(number)`.
template <detail::Is16Bit T>
std::ostream& operator<<(std::ostream& out, T number) {
  return detail::write_text(out, to_string(number));
}

/// Prints `to_string(operand)`.
template <AnyExpression E>
std::ostream& operator<<(std::ostream& out, const E& operand) {
  return detail::write_text(out, to_string(operand));
}

}  // namespace dsl

/// fmt prints tensors, expressions, 16-bit numbers, reports and devices as `<<` does.
template <dsl::AnyExpression E>
struct fmt::formatter<E, char> : dsl::detail::TextFormatter {};

template <dsl::detail::Is16Bit T>
struct fmt::formatter<T, char> : dsl::detail::TextFormatter {};

template <>
struct fmt::formatter<dsl::Report> : dsl::detail::TextFormatter {};

template <>
struct fmt::formatter<dsl::Device> : dsl::detail::TextFormatter {};
