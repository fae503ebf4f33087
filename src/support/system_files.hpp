// What /proc and /sys say about the machine and the container.
#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "dsl/detail/types.hpp"

namespace dsl::detail {

/// Goes before every path that is read here. Tests set it, to stand on another machine.
extern constinit std::atomic<const char*> system_root;

/// The first processor's model and features, or "" if the system does not say.
std::string processor_description();

/// What the whole machine can still hand out, in bytes.
std::optional<Index> available_memory();

/// The tightest bounds of the process's control group and those above it, in bytes.
struct ContainerMemory {
  Index limit;
  Index free;  ///< counting the file cache that the kernel can drop
};

ContainerMemory container_memory();

/// How many cores' worth of time those groups allow, if they have a quota.
std::optional<double> container_cores();

}  // namespace dsl::detail
