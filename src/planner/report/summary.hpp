// The facts of a report, and their three renderings.
#pragma once

#include <string>
#include <vector>

#include "planner/report/notation.hpp"
#include "planner/report/report.hpp"

namespace dsl::detail {

struct Totals {
  double flops = 0;
  double temporary_bytes = 0;
};

struct Summary {
  std::vector<std::string> written;  ///< lines of the expressions
  std::vector<std::string> rewritten;
  std::vector<NodeId> inputs;  ///< written nodes
  std::vector<Step> steps;
  Totals unplanned;  ///< one operation at a time as written, keeping every intermediate
  Totals planned;
  Index peak_bytes = 0;
  std::string rank;  ///< whose steps these are, if the plan is distributed
};

Summary summary_of(const ReportSubject& subject, const Notation& notation);
Report rendered(const ReportSubject& subject, const Notation& notation, Summary summary);

std::string render_text(const ReportSubject& subject, const Notation& notation,
                        const Summary& summary);
std::string render_json(const ReportSubject& subject, const Notation& notation,
                        const Summary& summary);
std::string render_dot(const ReportSubject& subject, const Notation& notation,
                       const Summary& summary);

}  // namespace dsl::detail
