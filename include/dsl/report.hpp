// What a plan will do, for people and for programs.
#pragma once

#include <cstddef>
#include <iosfwd>
#include <string>
#include <utility>
#include <vector>

namespace dsl {

/// One kernel or library call of a plan.
struct Step {
  std::string name;        ///< such as "sddmm+softmax+spmm" or "sgemm"
  bool generated = false;  ///< compiled for this expression, not built in
  std::string source;      ///< a generated step's whole translation unit
  std::string kernel;      ///< the end of `source`: the part written for this expression
  double flops = 0;        ///< estimated arithmetic
  double bytes = 0;        ///< estimated memory traffic, with each operand moved once
  double seconds = 0;      ///< measured by `Plan::profile`, otherwise 0
  std::string why;         ///< this kind of step, and not another

  /// What is set up once, by `compile`, instead of for each matrix or run.
  std::vector<std::string> hoisted;
  /// What a solver found once it was compiled, such as a factor's size or an iteration's steps.
  std::vector<std::string> details;
  /// What passed between the host and a GPU, and each wait for one, as seen by `Plan::profile`.
  std::vector<std::string> transfers;

  // What the assembler says of a GPU's kernel; 0 for the CPU and for a library's routines.
  int registers = 0;     ///< of each thread
  int spill_bytes = 0;   ///< of each thread
  int shared_bytes = 0;  ///< of each block
};

namespace detail {

struct Internals;

struct ReportData {
  std::vector<std::string> rewrites;
  std::vector<Step> steps;
  std::size_t peak_bytes = 0;
  std::string text;
  std::string dot;
  std::string json;
};

}  // namespace detail

/// The answer of `explain` and `Plan::profile`. Print it with `<<`.
class Report {
 public:
  /// A report of no steps.
  Report() = default;

  // A temporary report gives its lists away, so `for (auto& s : explain(e).steps())` is safe.

  /// The names of the rules that fired, each once, in the order they first did.
  const std::vector<std::string>& rewrites() const& { return data_.rewrites; }
  std::vector<std::string> rewrites() && { return std::move(data_.rewrites); }

  /// What each run executes, in order.
  const std::vector<Step>& steps() const& { return data_.steps; }
  std::vector<Step> steps() && { return std::move(data_.steps); }

  /// Temporaries and workspace, without inputs and results.
  std::size_t peak_bytes() const { return data_.peak_bytes; }

  /// What `<<` prints.
  std::string text() const { return data_.text; }
  /// The graph before and after rewriting, for Graphviz.
  std::string dot() const { return data_.dot; }
  /// The whole report as JSON.
  std::string json() const { return data_.json; }

 private:
  friend struct detail::Internals;

  explicit Report(detail::ReportData data) : data_(std::move(data)) {}

  detail::ReportData data_;
};

/// Prints `report.text()`.
std::ostream& operator<<(std::ostream& out, const Report& report);

}  // namespace dsl
