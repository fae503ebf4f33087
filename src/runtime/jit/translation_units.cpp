#include "runtime/jit/translation_units.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "ir/kernel_source.hpp"
#include "support/index_arithmetic.hpp"

namespace dsl::detail {
namespace {

/// The cache keeps a unit's whole library for each of its kernels, so units stay small.
constexpr Index most_kernels_in_unit = 16;

/// GCC hands a source's path to the assembler unescaped, and the real one may hold quotes.
constexpr std::string_view plain_file_name = "#line 1 \"kernel.cpp\"\n";

std::string entry_macros(std::string_view key) {
  return fmt::format("#undef sweep\n#undef finish\n#define sweep {}\n#define finish {}\n",
                     entry_name("sweep", key), entry_name("finish", key));
}

}  // namespace

std::string entry_name(std::string_view function, std::string_view key) {
  return fmt::format("{}_{}", function, key);
}

std::vector<TranslationUnit> translation_units(std::span<const NamedSource> sources,
                                               int compilers) {
  std::vector<TranslationUnit> units;
  std::map<std::string_view, std::vector<std::size_t>> by_prelude;
  for (std::size_t place = 0; place < sources.size(); ++place) {
    const auto& [key, text] = sources[place];
    if (const std::size_t end = text.find(end_of_shared_prelude); end != std::string_view::npos) {
      by_prelude[text.substr(0, end)].push_back(place);
    } else {
      units.push_back({fmt::format("{}{}{}", entry_macros(key), plain_file_name, text), {place}});
    }
  }

  const auto size_of_unit = [](const TranslationUnit& unit) { return unit.text.size(); };
  for (auto& [prelude, places] : by_prelude) {
    const Index rounds = ceil_div(std::ssize(places), compilers * most_kernels_in_unit);
    const Index count = std::min(std::ssize(places), rounds * compilers);
    const auto first =
        units.insert(units.end(), count, {fmt::format("{}{}", plain_file_name, prelude), {}});
    std::ranges::stable_sort(places, std::greater(),
                             [&](std::size_t place) { return sources[place].text.size(); });
    for (const std::size_t place : places) {
      const auto& [key, text] = sources[place];
      TranslationUnit& unit = *std::ranges::min_element(first, units.end(), {}, size_of_unit);
      unit.text += fmt::format("{}namespace kernel_{} {{\n{}}}\n", entry_macros(key), key,
                               text.substr(prelude.size()));
      unit.kernels.push_back(place);
    }
  }
  return units;
}

}  // namespace dsl::detail
