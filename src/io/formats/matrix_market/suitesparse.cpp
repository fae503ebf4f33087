#include "io/formats/matrix_market/suitesparse.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "io/streams/tar.hpp"
#include "io/text/words.hpp"

namespace dsl::detail::io {
namespace {

std::string_view last_component(std::string_view path) { return path.substr(path.rfind('/') + 1); }

/// A member may be compressed by itself. Its reader unpacks it, or says that it cannot.
std::string_view unpacked_path(std::string_view path) {
  const std::string lower = lower_case(path);
  for (const std::string_view ending : {".gz", ".bz2", ".xz", ".zst"}) {
    if (lower.ends_with(ending)) return path.substr(0, path.size() - ending.size());
  }
  return path;
}

/// macOS adds a ._NAME file of attributes beside each file.
bool is_matrix_member(std::string_view path) {
  return lower_case(unpacked_path(path)).ends_with(".mtx") &&
         !last_component(path).starts_with("._");
}

std::string_view stem_of(std::string_view path) {
  return last_component(path.substr(0, unpacked_path(path).rfind('.')));
}

bool is_named_after_its_folder(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  return slash != std::string_view::npos && last_component(path.substr(0, slash)) == stem_of(path);
}

/// The NAME.mtx of which all the others are NAME_SOMETHING.mtx.
std::optional<std::string> head_of_family(const std::vector<std::string>& paths) {
  const std::string& head = *std::min_element(
      paths.begin(), paths.end(),
      [](const auto& a, const auto& b) { return stem_of(a).size() < stem_of(b).size(); });
  const std::string family = std::string(stem_of(head)) + '_';
  const auto belongs = [&](const std::string& path) {
    return &path == &head || stem_of(path).starts_with(family);
  };
  return std::all_of(paths.begin(), paths.end(), belongs) ? std::optional(head) : std::nullopt;
}

/// A compressed member counts only if it is not there unpacked too.
std::optional<std::string> main_matrix_among(std::vector<std::string> paths) {
  const std::set<std::string, std::less<>> all(paths.begin(), paths.end());
  std::erase_if(paths, [&](const std::string& path) {
    return unpacked_path(path) != path && all.contains(unpacked_path(path));
  });
  if (std::ranges::count_if(paths, is_named_after_its_folder) != 1) return head_of_family(paths);
  return *std::ranges::find_if(paths, is_named_after_its_folder);
}

}  // namespace

void read_main_matrix(Source& archive, const std::function<void(Source&)>& read) {
  // The collection's own layout is read in one pass, which must go on to the checksum in any case.
  std::vector<std::string> matrices;
  Index main_matrices = 0;
  for (TarReader tar(archive); tar.next_file();) {
    if (!is_matrix_member(tar.path())) continue;
    matrices.push_back(tar.path());
    if (unpacked_path(tar.path()) != tar.path()) continue;
    if (is_named_after_its_folder(tar.path()) && ++main_matrices == 1) read(tar.contents());
  }
  if (main_matrices == 1) return;
  if (matrices.empty()) {
    archive.fail("the archive has no .mtx file; from SuiteSparse, get the Matrix Market form");
  }

  const std::optional<std::string> chosen = main_matrix_among(matrices);
  if (!chosen) {
    archive.fail(fmt::format("the archive holds {}; unpack it and read the one that you mean",
                             quote_some(matrices)));
  }
  archive.rewind();
  for (TarReader tar(archive); tar.next_file();) {
    if (tar.path() == *chosen) return read(tar.contents());
  }
  archive.fail("the archive changed while it was being read");
}

}  // namespace dsl::detail::io
