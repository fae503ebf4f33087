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
