// Making and freeing terms.
#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <boost/container/small_vector.hpp>

#include "dsl/detail/term.hpp"
#include "dsl/errors.hpp"

namespace dsl::detail {
namespace {

// The bytes of the character that starts `text`, or 0 if that is not UTF-8 (RFC 3629).
std::size_t utf8_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (length == 0) return 1;
  if (length == 1 || length > 4 || length > text.size()) return 0;

  char32_t code = lead & (0x7fU >> length);
  for (const char next : text.substr(1, length - 1)) {
    const auto byte = static_cast<unsigned char>(next);
    if (std::countl_one(byte) != 1) return 0;
    code = code << 6 | (byte & 0x3fU);
  }
  constexpr std::array<char32_t, 5> least_of_length{0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  return code < least_of_length[length] || surrogate || code > 0x10ffff ? 0 : length;
}

// Names end up in JSON and DOT, whose readers refuse anything else, and in `what()`, which a zero
// byte would cut short.
std::string as_utf8(std::string_view text) {
  constexpr std::string_view replacement_character = "\xef\xbf\xbd";
  std::string result;
  while (!text.empty()) {
    const std::size_t length = text.front() == '\0' ? 0 : utf8_length(text);
    result += length == 0 ? replacement_character : text.substr(0, length);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

}  // namespace

Term::~Term() {
  // The outermost destructor frees the others in a loop. They only hand it their operands.
  using Orphans = boost::container::small_vector<TermPtr, 16>;
  static thread_local constinit Orphans* outermost = nullptr;
  if (!operands.front()) return;

  Orphans orphans;
  for (TermPtr& operand : operands) {
    try {
      if (operand) (outermost != nullptr ? *outermost : orphans).push_back(std::move(operand));
    } catch (...) {
      operand.reset();  // with no memory for the list, recursing beats aborting
    }
  }
  if (outermost != nullptr) return;
  outermost = &orphans;
  while (!orphans.empty()) {
    const TermPtr orphan = std::move(orphans.back());
    orphans.pop_back();
  }
  outermost = nullptr;
}

std::uint64_t new_identity() {
  static constinit std::atomic<std::uint64_t> last = 0;
  return last.fetch_add(1, std::memory_order_relaxed) + 1;
}

void check_probability(double p) {
  if (!(p >= 0 && p <= 1)) {
    throw Error(fmt::format("dropout: the probability {} is not between 0 and 1", p));
  }
}

TermPtr make_term(const Operation& operation, const Type& type, std::array<TermPtr, 3> operands) {
  auto term = std::make_shared<Term>();
  term->operation = operation;
  term->type = type;
  term->operands = std::move(operands);
  term->has_gradient =
      operation.op == Op::gradient ||
      std::ranges::any_of(term->operands, [](const TermPtr& of) { return of && of->has_gradient; });
  return term;
}

TermPtr make_argument(DType dtype, const Argument& argument) {
  auto term = std::make_shared<Term>();
  term->operation.op = argument.stream ? Op::random_key : Op::number;
  if (argument.info) term->operation.op = Op::info;
  term->type.dtype = dtype;
  term->argument = argument;
  return term;
}

TermPtr with_name(const Term& term, std::string_view name) {
  auto named = std::make_shared<Term>(term);
  named->name = as_utf8(name);
  return named;
}

}  // namespace dsl::detail
