#include "support/system_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <limits>
#include <string_view>

#include "support/index_arithmetic.hpp"

namespace dsl::detail {
namespace {

std::ifstream open_system_file(const std::string& path) {
  return std::ifstream(system_root.load() + path);
}

/// The number after `label` in a file, or the first one if there is no label.
std::optional<Index> number_in(const std::string& path, std::string_view label = {}) {
  std::ifstream file = open_system_file(path);
  for (std::string word; !label.empty() && file >> word && word != label;) {
    file.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  Index number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

/// The names that one version of control groups uses.
struct CgroupVersion {
  std::string_view controller, mount, limit, usage, droppable;
};

constexpr std::array<CgroupVersion, 2> cgroup_versions = {{
    {"", "/sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"},
    {"memory", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
     "total_inactive_file"},
}};

/// Such as "/system.slice/solver.service", from a line of the form `id:controllers:path`.
std::string own_cgroup(std::string_view controller) {
  std::ifstream file = open_system_file("/proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(file, id, ':') &&
                                          std::getline(file, controllers, ':') &&
                                          std::getline(file, path);) {
    if (fmt::format(",{},", controllers).find(fmt::format(",{},", controller)) !=
        std::string::npos) {
      return path;
    }
  }
  return "";
}

/// Calls `visit` on the process's group and those above it.
template <class Visit>
void for_own_cgroups(std::string_view controller, const Visit& visit) {
  // A container may have its own group mounted at the top, and the folders below then missing.
  visit("");
  for (std::string group = own_cgroup(controller); group.size() > 1 && group.starts_with('/');
       group.resize(group.rfind('/'))) {
    visit(group);
  }
}

void tighten(ContainerMemory& bounds, const CgroupVersion& version, std::string_view group) {
  const auto number = [&](std::string_view file, std::string_view label = {}) {
    return number_in(fmt::format("{}{}/{}", version.mount, group, file), label);
  };
  // For no limit, version 2 writes "max", and version 1 nearly 2^63.
  const std::optional<Index> limit = number(version.limit);
  if (!limit || *limit > max_index / 2) return;
  const Index used =
      number(version.usage).value_or(0) - number("memory.stat", version.droppable).value_or(0);
  bounds.limit = std::min(bounds.limit, *limit);
  bounds.free = std::min(bounds.free, *limit - std::clamp<Index>(used, 0, *limit));
}

}  // namespace

constinit std::atomic<const char*> system_root = "";

std::string processor_description() {
  std::ifstream info = open_system_file("/proc/cpuinfo");
  std::string description;
  for (std::string line; std::getline(info, line) && !line.empty();) {
    for (const char* field : {"vendor_id", "cpu family", "model", "flags", "Features", "CPU "}) {
      if (line.starts_with(field)) description += line + '\n';
    }
  }
  return description;
}

std::optional<Index> available_memory() {
  const std::optional<Index> kibibytes = number_in("/proc/meminfo", "MemAvailable:");
  return kibibytes ? std::optional(*kibibytes * 1024) : std::nullopt;
}

ContainerMemory container_memory() {
  ContainerMemory bounds{max_index, max_index};
  for (const CgroupVersion& version : cgroup_versions) {
    for_own_cgroups(version.controller,
                    [&](std::string_view group) { tighten(bounds, version, group); });
  }
  return bounds;
}

std::optional<double> container_cores() {
  std::optional<double> cores;
  // For no quota, version 2 writes "max", and version 1 writes -1.
  const auto limit_to = [&](Index quota, Index period) {
    if (quota <= 0 || period <= 0) return;
    const double allowed = static_cast<double>(quota) / static_cast<double>(period);
    cores = std::min(cores.value_or(allowed), allowed);
  };
  for_own_cgroups("", [&](std::string_view group) {
    Index quota = 0, period = 0;
    open_system_file(fmt::format("/sys/fs/cgroup{}/cpu.max", group)) >> quota >> period;
    limit_to(quota, period);
  });
  for_own_cgroups("cpu", [&](std::string_view group) {
    const std::string stem = fmt::format("/sys/fs/cgroup/cpu{}/cpu.cfs_", group);
    limit_to(number_in(stem + "quota_us").value_or(0), number_in(stem + "period_us").value_or(0));
  });
  return cores;
}

}  // namespace dsl::detail
