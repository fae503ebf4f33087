// SparseFuse's plans and results, in the terms of a worker.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstddef>
#include <dsl/dsl.hpp>
#include <string>
#include <vector>

#include "worker.hpp"

namespace bench {

inline std::string summary(const dsl::Report& report) {
  std::vector<std::string> steps;
  for (const dsl::Step& step : report.steps()) steps.push_back(step.name);
  return fmt::format("{}; peak_bytes {}", fmt::join(steps, ", "), report.peak_bytes());
}

template <class Dense>
std::vector<double> elements_of(const Dense& dense) {
  return std::vector<double>(dense.data(), dense.data() + dense.rows() * dense.cols());
}

template <class Dense>
Forms running(const dsl::Plan& plan, const Dense& result) {
  return {
      {summary(plan.explain()), [plan] { plan.run(); }, [result] { return elements_of(result); }}};
}

template <class Dense>
Forms computing(const Dense& expression) {
  const auto target = dsl::eval(expression);
  target *= 0;  // what is checked must come from the plan
  return running(dsl::compile(assign(target, expression)), target);
}

/// A plan that computes all of these, whose result is their elements in turn.
template <class Dense>
Form computing_all(const std::string& name, const std::vector<dsl::Lazy<Dense>>& expressions) {
  const std::vector<Dense> results = dsl::eval(expressions);
  std::vector<dsl::Assignment> assignments;
  for (std::size_t at = 0; at < results.size(); ++at) {
    results[at] *= 0;  // what is checked must come from the plan
    assignments.push_back(assign(results[at], expressions[at]));
  }
  const dsl::Plan plan = dsl::compile(assignments);
  const auto elements = [results] {
    std::vector<double> all;
    for (const Dense& result : results) {
      const dsl::Index size = result.batch_size() * result.rows() * result.cols();
      all.insert(all.end(), result.data(), result.data() + size);
    }
    return all;
  };
  return {name + ": " + summary(plan.explain()), [plan] { plan.run(); }, elements};
}

template <class T>
std::vector<double> entries_of(const dsl::Sparse<T>& matrix) {
  const dsl::Coo<T> coo = matrix.to_coo();
  std::vector<double> entries;
  for (std::size_t e = 0; e < coo.values.size(); ++e) {
    append_entry(entries, matrix.rows(), coo.rows[e], coo.cols[e], coo.values[e]);
  }
  return entries;
}

}  // namespace bench
