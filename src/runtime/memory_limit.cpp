#include "runtime/memory_limit.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <limits>

#include "dsl/errors.hpp"
#include "graph/shapes.hpp"
#include "graph/units.hpp"
#include "runtime/backend.hpp"
#include "runtime/host_memory.hpp"

namespace dsl::detail {
namespace {

/// Asking what is free takes longer than a small evaluation does.
constexpr Index worth_checking_from = Index{64} << 20;

/// The number after `label` in a file, or the first one if there is no label.
std::optional<Index> number_in(const std::string& path, std::string_view label = {}) {
  std::ifstream file(path);
  for (std::string word; !label.empty() && file >> word && word != label;) {
    file.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  Index number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

struct Container {
  Index limit = max_index;
  Index used = 0;  ///< without the file cache that the kernel can drop
};

Container container_memory() {
  const auto read = [](const std::string& folder, const char* limit, const char* usage,
                       const char* cache) -> std::optional<Container> {
    const std::optional<Index> most = number_in(folder + limit);
    if (!most) return {};
    return Container{*most, number_in(folder + usage).value_or(0) -
                                number_in(folder + "memory.stat", cache).value_or(0)};
  };
  if (const auto v2 = read("/sys/fs/cgroup/", "memory.max", "memory.current", "inactive_file")) {
    return *v2;
  }
  return read("/sys/fs/cgroup/memory/", "memory.limit_in_bytes", "memory.usage_in_bytes",
              "total_inactive_file")
      .value_or(Container{});
}

}  // namespace

Index free_host_memory() {
  const std::optional<Index> kibibytes = number_in("/proc/meminfo", "MemAvailable:");
  const Container container = container_memory();
  const Index free = std::min(kibibytes ? *kibibytes * 1024 : machine_memory(),
                              container.limit - std::max<Index>(container.used, 0));
  return std::max<Index>(free, 0) + pooled_bytes();
}

Index machine_memory() {
  static const Index bytes =
      std::min<Index>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), container_memory().limit);
  return bytes;
}

std::string amount_text(Index bytes) {
  if (bytes == max_index) return "more than 2^63 bytes";
  return fmt::format("{} bytes ({})", bytes, bytes_text(static_cast<double>(bytes)));
}

MemoryLimit MemoryLimit::on(const Backend& backend) const {
  MemoryLimit limit = *this;
  limit.backend_ = &backend;
  return limit;
}

std::optional<Index> MemoryLimit::exceeded_by(Index bytes) const {
  Index limit = bytes;
  if (chosen_) {
    limit = static_cast<Index>(std::min<std::size_t>(*chosen_, max_index - 1));
  } else if (bytes >= worth_checking_from) {
    limit = backend_ != nullptr ? backend_->free_memory() : free_host_memory();
  }
  return bytes > limit ? std::optional(limit) : std::nullopt;
}

void MemoryLimit::fail(const std::string& what, Index bytes, Index limit) const {
  throw MemoryError(fmt::format("{} needs {}, but the limit is {}{}", what, amount_text(bytes),
                                amount_text(limit), chosen_ ? "" : ", the memory that is free"));
}

}  // namespace dsl::detail
