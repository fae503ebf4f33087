// What every emitter asks of a sweep.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "ir/monoids.hpp"
#include "ir/sweep.hpp"

namespace dsl::detail {

/// The statement that takes `term` into a total, which is kept in double.
inline std::string adding_to_total(const Sweep& sweep, int id, std::string_view term) {
  return fmt::format("total{0} = {1}::combine<double>(total{0}, {2});", id,
                     combiner_of(sweep.values[id].monoid), term);
}

/// The variable that stands for a span's features in a kernel.
inline std::string features_name(const Span& span) {
  return span.count == none ? fmt::format("features{}", span.width)
                            : fmt::format("some_features{}", span.count);
}

/// Each span of features that the sweep has.
inline std::vector<Span> feature_spans(const Sweep& sweep) {
  std::vector<Span> spans;
  const auto add = [&](const Span& span) {
    if (span.level == Level::features && std::ranges::count(spans, span) == 0)
      spans.push_back(span);
  };
  for (const Value& value : sweep.values) add(value.inner), add(value.span);
  for (const Store& store : sweep.stores) add(store.span);
  for (const ColumnSum& sum : sweep.column_sums) add(sum.weights_span), add(sum.span);
  return spans;
}

/// The roots and what their maps read, in order, down to values that `inside` rejects.
template <class Inside>
std::vector<int> values_under(const Sweep& sweep, const std::vector<int>& roots, Inside inside) {
  std::vector<bool> wanted(sweep.values.size());
  for (const int root : roots) wanted[root] = true;
  std::vector<int> descending;
  for (int id = static_cast<int>(wanted.size()) - 1; id >= 0; --id) {
    if (!wanted[id] || !inside(id)) continue;
    descending.push_back(id);
    if (sweep.values[id].code != Value::Code::map) continue;
    for (const int operand : sweep.values[id].operands) wanted[operand] = true;
  }
  return {descending.rbegin(), descending.rend()};
}

/// The values and stores of one of a kernel's two functions.
struct Section {
  std::vector<int> values;
  std::vector<const Store*> stores;
};

inline Section rows_section(const Sweep& sweep) {
  Section section;
  for (int id = 0; id < std::ssize(sweep.values); ++id) {
    if (sweep.values[id].level != Level::finish) section.values.push_back(id);
  }
  for (const Store& store : sweep.stores) {
    if (store.span.level != Level::finish) section.stores.push_back(&store);
  }
  return section;
}

inline Section finish_section(const Sweep& sweep) {
  Section section;
  std::vector<int> roots;
  for (const Store& store : sweep.stores) {
    if (store.span.level != Level::finish) continue;
    section.stores.push_back(&store);
    roots.push_back(store.value);
  }
  section.values = values_under(sweep, roots, [](int) { return true; });
  return section;
}

/// Calls `visit(id, value)` for each total.
template <class Visit>
void for_totals(const Sweep& sweep, Visit visit) {
  for (int id = 0; id < std::ssize(sweep.values); ++id) {
    if (sweep.values[id].code == Value::Code::total) visit(id, sweep.values[id]);
  }
}

}  // namespace dsl::detail
