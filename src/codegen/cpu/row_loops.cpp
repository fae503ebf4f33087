#include "codegen/cpu/row_loops.hpp"

#include <algorithm>

#include "codegen/sweep_queries.hpp"
#include "graph/function_table.hpp"
#include "graph/sizes/shapes.hpp"

namespace dsl::detail {
namespace {

using Code = Value::Code;

/// A value that costs more than this is kept for a later loop instead of being computed again.
constexpr int keeping_pays_from_cost = 4;

bool fills_buffer(const Value& value) {
  return value.code == Code::dot || value.code == Code::accumulate || value.code == Code::product;
}

class LoopPlanner {
 public:
  explicit LoopPlanner(const Sweep& sweep) : sweep_(sweep), values_(sweep.values) {
    plan_.buffered.resize(values_.size());
    for (const Value& value : values_) plan_.features.push_back(value.span.width);
  }

  RowLoops run() {
    assign_stages();
    for (int id = 0; id < std::ssize(values_); ++id) place_value(id);
    for (const ColumnSum& sum : sweep_.column_sums) {
      if (sum.weights == none) {
        loop_at(sum.span, plan_.stages[sum.value]).column_sums.push_back(&sum);
      } else {
        keep(sum.weights, sum.weights_span);
        keep(sum.value, sum.span);
      }
    }
    place_stores();
    std::ranges::stable_sort(plan_.loops, {}, &RowLoop::stage);
    plan_.rows_in_step = rows_in_step();
    fill_bodies();
    return std::move(plan_);
  }

 private:
  Index rows_in_step() const {
    constexpr Index most = 8, lane_buffer_bytes = 4096;
    if (sweep_.has_dense_product()) return rows_of_products;
    const auto count = [&](Code code) { return std::ranges::count(values_, code, &Value::code); };
    const bool has_chain = count(Code::reduce) > 0 && count(Code::reduce) + count(Code::dot) > 1;
    const Domain::Entries entries = sweep_.domain.entries;
    if (!has_chain || (entries != Domain::Entries::pattern && entries != Domain::Entries::absent))
      return 1;
    return std::clamp<Index>(lane_buffer_bytes / (sweep_.widest() * size_of(sweep_.dtype)), 1,
                             most);
  }

  void assign_stages() {
    for (const Value& value : values_) {
      int stage = 0;
      for (const int operand : value.operands) stage = std::max(stage, plan_.stages[operand]);
      if (value.code == Code::reduce || fills_buffer(value)) ++stage;
      plan_.stages.push_back(stage);
      plan_.last_stage = std::max(plan_.last_stage, stage);
    }
  }

  RowLoop& loop_at(Span span, int stage) {
    for (RowLoop& loop : plan_.loops) {
      if (loop.span == span && loop.stage == stage) return loop;
    }
    return plan_.loops.emplace_back(RowLoop{span, stage});
  }

  void place_value(int id) {
    const Value& value = values_[id];
    if (value.code == Code::reduce) {
      loop_at(value.span, plan_.stages[id] - 1).reductions.push_back(id);
    } else if (fills_buffer(value)) {
      plan_.buffered[id] = true;
      const int operand = value.operands[0];
      if (value.code == Code::product) return keep(operand, value.inner);
      if (!value.is_weighted() || is_direct_weight(values_[operand])) return;
      keep(operand, value.code == Code::dot ? value.span : Span{Level::entry});
    }
  }

  /// Has the value computed into a buffer as soon as it can be.
  void keep(int id, Span span) {
    if (plan_.buffered[id]) return;
    plan_.buffered[id] = true;
    loop_at(span, plan_.stages[id]).body.push_back(id);
  }

  /// Stored values weigh an accumulation as they are, unless a store may have replaced them.
  bool is_direct_weight(const Value& value) const {
    return value.code == Code::load &&
           (value.access.uses(Coordinate::entry) || value.access.uses(Coordinate::mapped)) &&
           std::ranges::none_of(
               sweep_.stores, [](const Store& store) { return store.span.level == Level::entry; });
  }

  /// Stores go in the last loop over their span, so that a kernel can write over what it reads.
  void place_stores() {
    std::vector<const Store*> looped;
    for (const Store& store : sweep_.stores) {
      if (store.span.level != Level::entry && store.span.level != Level::features) continue;
      loop_at(store.span, plan_.stages[store.value]);
      looped.push_back(&store);
    }
    for (const Store* store : looped) {
      int last = 0;
      for (const RowLoop& loop : plan_.loops) {
        if (loop.span == store->span) last = std::max(last, loop.stage);
      }
      loop_at(store->span, last).stores.push_back(store);
    }
    std::erase_if(plan_.loops, [](const RowLoop& loop) {
      return loop.body.empty() && loop.reductions.empty() && loop.stores.empty() &&
             loop.column_sums.empty();
    });
  }

  int cost_to_repeat(int id, const std::vector<int>& costs) const {
    const Value& value = values_[id];
    if (plan_.buffered[id] || value.level == Level::uniform || value.level == Level::row) return 0;
    if (value.code == Code::load) {
      const bool gathers = value.access.uses(Coordinate::mapped) ||
                           (value.access.uses(Coordinate::column) && sweep_.domain.on_pattern());
      return gathers ? keeping_pays_from_cost : 0;
    }
    int cost = value.code == Code::map ? info_of(value.function).cost : keeping_pays_from_cost;
    for (const int operand : value.operands) cost += costs[operand];
    return std::min(cost, keeping_pays_from_cost);
  }

  void fill_bodies() {
    std::vector<int> costs;
    costs.reserve(values_.size());
    for (int id = 0; id < std::ssize(values_); ++id) costs.push_back(cost_to_repeat(id, costs));

    std::vector<bool> computed(values_.size());
    for (RowLoop& loop : plan_.loops) {
      std::vector<int> roots = loop.body;
      for (const int id : loop.reductions) roots.push_back(values_[id].operands[0]);
      for (const Store* store : loop.stores) roots.push_back(store->value);
      for (const ColumnSum* sum : loop.column_sums) roots.push_back(sum->value);
      loop.body = values_under(sweep_, roots, [&](int id) {
        const Value& value = values_[id];
        if (value.level != loop.span.level) return false;
        if (computed[id] && costs[id] >= keeping_pays_from_cost) plan_.buffered[id] = true;
        const bool ready = computed[id] || fills_buffer(value);
        if (ready && plan_.buffered[id]) loop.recalled.push_back(id);
        return !(ready && plan_.buffered[id]);
      });
      for (const int id : loop.body) {
        computed[id] = true;
        plan_.features[id] = std::max(plan_.features[id], loop.span.width);
      }
    }
  }

  const Sweep& sweep_;
  const std::vector<Value>& values_;
  RowLoops plan_;
};

}  // namespace

RowLoops plan_row_loops(const Sweep& sweep) { return LoopPlanner(sweep).run(); }

}  // namespace dsl::detail
