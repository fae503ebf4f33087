// A schedule as a `Report`.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "dsl/report.hpp"
#include "ir/kernel_source.hpp"
#include "planner/memory/memory_needs.hpp"

namespace dsl::detail {

/// What a report shows that a schedule does not depend on.
struct Labels {
  std::map<NodeId, std::string> names;  ///< by written node
  std::vector<double> numbers;          ///< by argument slot
  std::vector<std::string> targets;     ///< by output; empty if unnamed
};

struct ReportSubject {
  const Schedule& schedule;
  Labels labels;
  std::span<const PatternSize> patterns;
  std::span<const KernelSource> sources;       ///< for each step
  std::span<const KernelResources> resources;  ///< for each step
  std::span<const double> seconds;             ///< for each step, if it was profiled

  // These are known only once a plan is bound.
  Index step_workspace = 0;
  std::vector<std::vector<std::string>> details = {};        ///< for each step
  std::span<const std::vector<std::string>> transfers = {};  ///< for each, if it was profiled
};

Report make_report(const ReportSubject& subject);

}  // namespace dsl::detail
