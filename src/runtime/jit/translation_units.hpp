// A compiler takes longer to start and to read the prelude than to compile a small kernel, so the
// kernels of a plan share a few translation units.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace dsl::detail {

struct NamedSource {
  std::string key;  ///< of hexadecimal digits
  std::string_view text;
};

struct TranslationUnit {
  std::string text;
  std::vector<std::size_t> kernels;  ///< places among the sources
};

/// Units of about equal size, for so many compilers at a time.
std::vector<TranslationUnit> translation_units(std::span<const NamedSource> sources, int compilers);

/// What a kernel's function is called in its unit.
std::string entry_name(std::string_view function, std::string_view key);

}  // namespace dsl::detail
