#include "codegen/cpu/row_emitter.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "codegen/formulas.hpp"
#include "codegen/sweep_queries.hpp"
#include "graph/function_table.hpp"
#include "ir/work.hpp"

namespace dsl::detail {
namespace {

using Code = Value::Code;

/// Up to this cost, a loop that gathers does the end of a row one element at a time.
constexpr int light_loop_cost = 8;
constexpr std::string_view with_single_elements = "for_vectors_then_elements",
                           in_groups = "for_groups";

/// From this cost, a loop gains nothing from being unrolled.
constexpr int long_loop_cost = 16;

class RowEmitter {
 public:
  RowEmitter(CodeWriter& out, const Sweep& sweep, const RowLoops& plan, const CpuAccess& access)
      : out_(out), sweep_(sweep), values_(sweep.values), plan_(plan), access_(access) {}

  void any_row() {
    if (in_step())
      out_.line("const long rows = rows_in_step({}, tile, top{});", plan_.rows_in_step,
                on_pattern() ? ", offsets" : "");
    if (!sweep_.has_dense_product()) declare_row_values();
    begin_row();
    if (on_pattern() && !gathers_in_groups()) {
      out_.line("prefetch(cols, {});", stream_lead_bytes / 8);
      for (const Value& value : values_) prefetch(value.access, Context::entries, 1);
    }
    for (int stage = 0; stage <= plan_.last_stage; ++stage) {
      bool has_dot = false, has_reduction = false;
      multiply_rows(stage);
      for (int id = 0; id < std::ssize(values_); ++id) {
        if (plan_.stages[id] != stage) continue;
        row_value(id);
        has_dot = has_dot || values_[id].code == Code::dot;
      }
      if (has_dot) turn_to_next_row();
      for (const RowLoop& each : plan_.loops) {
        if (each.stage != stage) continue;
        loop(each);
        has_reduction = has_reduction || !each.reductions.empty();
      }
      if (has_reduction) turn_to_next_row();
    }
    row_results();
    if (in_step()) {
      out_.close();
      add_outer_products();
      out_.line("top += rows - 1;");
    }
  }

  /// What only the entries would have read is left for the compiler to drop.
  void empty_row() {
    prefetching_ = false;
    declare_row_values();
    for (int stage = 0; stage <= plan_.last_stage; ++stage) {
      for (int id = 0; id < std::ssize(values_); ++id) {
        const Value& value = values_[id];
        if (plan_.stages[id] != stage || value.code == Code::dot) continue;
        if (value.code == Code::accumulate) {
          out_.line("for (T& each : row{}.at) each = T({}::identity);", id,
                    combiner_of(value.monoid));
        } else if (value.reduces_entries()) {
          define_scalar(id, fmt::format("T({}::identity)", combiner_of(value.monoid)));
        } else {
          row_value(id);
        }
      }
      for (const RowLoop& each : plan_.loops) {
        if (each.stage == stage && each.span.level != Level::entry) loop(each);
      }
    }
    row_results();
  }

  void declare_row_values(std::string_view initializer = "") {
    const std::string each = in_step() ? fmt::format("[{}]", plan_.rows_in_step) : "";
    std::vector<std::string> scalars;
    for (int id = 0; id < std::ssize(values_); ++id) {
      if (in_step() && values_[id].level == Level::row)
        scalars.push_back(fmt::format("v{}{}", id, each));
      if (!plan_.buffered[id]) continue;
      if (values_[id].level == Level::entry) {
        out_.line("RowBuffer<T, {}> row{};",
                  on_pattern() ? pattern_piece_length : grid_piece_length, id);
      } else {
        out_.line("RowBuffer<T, {}> row{}{}{};", plan_.features[id], id, each, initializer);
      }
    }
    if (!scalars.empty()) out_.line("T {};", fmt::join(scalars, ", "));
  }

 private:
  bool in_step() const { return plan_.rows_in_step > 1; }
  bool on_pattern() const { return sweep_.domain.on_pattern(); }

  bool sweep_has_products() const {
    return std::ranges::any_of(values_, [](const Value& value) {
      return value.code == Code::dot || value.code == Code::accumulate;
    });
  }

  Index gathered_row_bytes() const {
    Index element_bytes = size_of(sweep_.dtype);
    for (const Value& value : values_) {
      if (value.code == Code::load && value.level == Level::gathered)
        element_bytes = std::min(element_bytes, access_.element_bytes(value.access));
    }
    return sweep_.widest() * element_bytes;
  }

  void begin_row() {
    if (in_step()) out_.open("for (long r = 0, i = top; r < rows; ++r, ++i)");
    if (on_pattern()) {
      out_.line("const long begin = tile.phase == 0 ? offsets[i] : tile.first_entry;");
      out_.line("const long count = (tile.phase == 0 ? offsets[i + 1] : tile.last_entry) - begin;");
      if (in_step()) out_.line("const long slot = offsets[i] - offsets[top];");
      out_.line("const auto* cols = columns + begin;");
      if (sweep_has_products()) {
        out_.line("const auto* ahead = columns_ahead<{}>(cols, entries - begin - count);",
                  gathered_row_bytes());
      }
    } else if (sweep_.domain.entries != Domain::Entries::absent) {
      out_.line("const long begin = tile.first_entry, count = tile.last_entry - begin;");
    }
  }

  /// What follows waits for what came before, so the other rows in step go first.
  void turn_to_next_row() {
    if (!in_step()) return;
    out_.close();
    begin_row();
  }

  /// The products of a stage take all the rows in step at once.
  void multiply_rows(int stage) {
    bool is_in_row = true;
    for (int id = 0; id < std::ssize(values_); ++id) {
      if (values_[id].code != Code::product || plan_.stages[id] != stage) continue;
      if (std::exchange(is_in_row, false)) out_.close();
      filled_.insert(id);
      out_.line("matrix{0}.multiply(row{1}, row{0}, rows);", id, values_[id].operands[0]);
    }
    if (!is_in_row) begin_row();
  }

  void add_outer_products() {
    for (const ColumnSum& sum : sweep_.column_sums) {
      if (sum.weights == none) continue;
      out_.line("add_outer_products(column_sum{}.at, row{}, {}.count(), row{}, {}.count(), rows);",
                sum.partial, sum.weights, features_name(sum.weights_span), sum.value,
                features_name(sum.span));
    }
  }

  void row_results() {
    std::vector<std::string> statements;
    for (const Store& store : sweep_.stores) {
      if (store.span.level != Level::row) continue;
      statements.push_back(access_.write(store, name(store.value), Context::scalar));
    }
    for_totals(sweep_, [&](int id, const Value& total) {
      statements.push_back(adding_to_total(sweep_, id, name(total.operands[0])));
    });
    guarded("tile.stores_rows", statements);
  }

  void guarded(std::string_view condition, const std::vector<std::string>& statements) {
    if (statements.size() == 1) out_.line("if ({}) {}", condition, statements[0]);
    if (statements.size() <= 1) return;
    out_.open("if ({})", condition);
    for (const std::string& statement : statements) out_.line("{}", statement);
    out_.close();
  }

  void row_value(int id) {
    const Value& value = values_[id];
    if (value.code == Code::dot) {
      filled_.insert(id);
      out_.open("dots({}, {}, count, {}, [&](long e, long c, auto lanes)",
                features_name(value.span), buffer(id), buffer(value.operands[0]));
      gathered_body(value);
    } else if (value.code == Code::accumulate) {
      accumulation(id, value);
    } else if (value.level == Level::row && value.code != Code::reduce) {
      scalar_value(id);
    }
  }

  std::string weight_of(const Value& accumulation) const {
    if (!accumulation.is_weighted()) return "T(1)";
    const int weight = accumulation.operands[0];
    return filled_.contains(weight)
               ? fmt::format("row{}.at[{}e]", weight, in_step() ? "slot + " : "")
               : access_.read(values_[weight], Context::scalar);
  }

  void accumulation(int id, const Value& value) {
    filled_.insert(id);
    out_.line("const auto weight{} = [&](long e) {{ return {}; }};", id, weight_of(value));
    out_.open("accumulate<{}>({}, {}, count, weight{}, [&](long e, long c, auto lanes)",
              combiner_of(value.monoid), features_name(value.span), buffer(id), id);
    gathered_body(value);
    out_.line("exchange<{}>(tile, {}, {}, {});", value.span.width, value.phase,
              sweep_.piece_partials[value.partial].offset, buffer(id));
  }

  void gathered_body(const Value& product) {
    const int root = product.operands.back();
    const auto varies = [&](int id) { return values_[id].level > Level::row; };
    for (const int id : values_under(sweep_, {root}, varies)) {
      // A packed block is in the cache already.
      if (std::ranges::count(sweep_.packed, values_[id].access.operand) == 0)
        prefetch(values_[id].access, Context::gathered, product.span.width);
      vector_value(id, Context::gathered);
    }
    const Access& weight = values_[product.operands[0]].access;
    if (product.is_weighted() && weight.uses(Coordinate::mapped))
      prefetch(weight, Context::gathered, 1);
    out_.line("return {};", vector_name(root));
    out_.close(");");
  }

  /// Each operand is asked for once, by the first loop that reads it.
  void prefetch(const Access& access, Context context, Index width) {
    const std::string statement = access_.prefetch(access, context, width);
    if (prefetching_ && !statement.empty() && prefetches_.insert(statement).second)
      out_.line("{}", statement);
  }

  /// Where the row's values start. Rows in step have their entries one after another.
  std::string buffer(int id) const {
    if (!in_step()) return fmt::format("row{}.at", id);
    return fmt::format(
        fmt::runtime(values_[id].level == Level::entry ? "row{}.at + slot" : "row{}[r].at"), id);
  }

  /// Noise is never light: single elements would branch on it, at random.
  int cost_of(const RowLoop& loop) const {
    int cost = 0;
    for (const int id : loop.body) {
      if (values_[id].code == Code::map) cost += info_of(values_[id].function).cost;
      if (values_[id].code == Code::noise) cost += long_loop_cost;
    }
    return cost;
  }

  /// The function of the prelude that runs the loop.
  std::string_view form_of(const RowLoop& loop) const {
    const int cost = cost_of(loop);
    if (loop.span.level != Level::entry)
      return cost < long_loop_cost ? "for_columns" : "for_columns_rolled";
    if (!on_pattern()) return "for_vectors";
    if (cost > light_loop_cost) return "for_masked_vectors";
    const auto gathers = [&](int id) { return access_.gathers(values_[id].access); };
    if (std::ranges::none_of(loop.body, gathers)) return "for_masked_vectors";
    const auto of_entries = [](const Store& store) { return store.span.level == Level::entry; };
    // Groups read past their row, where another thread must not be writing.
    return in_step() || std::ranges::any_of(sweep_.stores, of_entries) ? with_single_elements
                                                                       : in_groups;
  }

  bool gathers_in_groups() const {
    return std::ranges::any_of(plan_.loops,
                               [&](const RowLoop& loop) { return form_of(loop) == in_groups; });
  }

  /// The arguments of the loop's function, before its body.
  std::string range_of(const RowLoop& loop) {
    if (loop.span.level != Level::entry) return features_name(loop.span);
    if (form_of(loop) != in_groups) return "count";
    std::string ahead = fmt::format("prefetch(cols, e + {});", stream_lead_bytes / 8), later;
    for (const int id : loop.body) {
      later += access_.prefetch_of_later_entry(values_[id].access);
      prefetches_.insert(access_.prefetch(values_[id].access, Context::entries, 1));
      ahead += access_.prefetch_in_group(values_[id].access);
    }
    out_.line("const auto ahead{} = [&](long e) {{ {} }};", loop.stage, ahead);
    out_.line("const auto later{} = [&](long e) {{{} }};", loop.stage, later);
    return fmt::format("count, begin + count <= last_end, ahead{0}, later{0}", loop.stage);
  }

  void loop(const RowLoop& loop) {
    const bool over_entries = loop.span.level == Level::entry;
    const Context context = over_entries ? Context::entries : Context::features;
    const std::string_view at = over_entries ? "e" : "c";
    std::vector<int> stashed;
    std::ranges::copy_if(loop.body, std::back_inserter(stashed),
                         [&](int id) { return plan_.buffered[id] && !filled_.contains(id); });
    filled_.insert(stashed.begin(), stashed.end());
    for (const int id : loop.reductions) {
      out_.line("Reducer<T, {}> reducer{};", combiner_of(values_[id].monoid), id);
    }

    const std::string_view form = form_of(loop);
    out_.open("{}<T>({}, [&](long {}, auto lanes)", form, range_of(loop), at);
    for (const int id : loop.recalled) {
      // Dots fill only the live part of their buffer.
      out_.line("const auto v{} = lanes.{}({} + {});", id,
                values_[id].code == Code::dot ? "load" : "recall", buffer(id), at);
    }
    for (const int id : loop.body) {
      prefetch(values_[id].access, context, loop.span.width);
      vector_value(id, context);
    }
    for (const int id : stashed) out_.line("lanes.stash({} + {}, v{});", buffer(id), at, id);
    for (const int id : loop.reductions) {
      out_.line("reducer{}.add(lanes, {});", id, vector_name(values_[id].operands[0]));
    }
    guarded(over_entries ? "tile.stores_entries" : "tile.stores_rows", loop_stores(loop, context));
    out_.close(");");

    for (const int id : loop.reductions) {
      const Value& value = values_[id];
      const std::string result = form == in_groups
                                     ? fmt::format("reducer{}.result_of_both()", id)
                                     : fmt::format("reducer{}.result({})", id,
                                                   form == with_single_elements ? "count" : "");
      define_scalar(id, over_entries
                            ? fmt::format("exchanged(tile, {}, {}, {})", value.phase,
                                          sweep_.piece_partials[value.partial].offset, result)
                            : result);
    }
  }

  std::vector<std::string> loop_stores(const RowLoop& loop, Context context) const {
    std::vector<std::string> statements;
    statements.reserve(loop.stores.size() + loop.column_sums.size());
    for (const Store* store : loop.stores) {
      statements.push_back(access_.write(*store, vector_name(store->value), context));
    }
    for (const ColumnSum* sum : loop.column_sums) {
      statements.push_back(
          fmt::format("lanes.stash(column_sum{0}.at + c, lanes.load(column_sum{0}.at + c) + {1});",
                      sum->partial, vector_name(sum->value)));
    }
    return statements;
  }

  bool has_one_for_each_row(int id) const { return in_step() && values_[id].level == Level::row; }

  std::string name(int id) const {
    return fmt::format("v{}{}", id, has_one_for_each_row(id) ? "[r]" : "");
  }

  std::string vector_name(int id) const {
    const Level level = values_[id].level;
    return level == Level::uniform || level == Level::row ? fmt::format("lanes.splat({})", name(id))
                                                          : name(id);
  }

  std::string expression(int id, Context context) const {
    const Value& value = values_[id];
    if (value.code != Code::map) return access_.read(value, context);
    return formula_of(
        value, [&](int of) { return context == Context::scalar ? name(of) : vector_name(of); });
  }

  void define_scalar(int id, std::string_view value) {
    out_.line("{}{} = {};", has_one_for_each_row(id) ? "" : "const T ", name(id), value);
  }

  void scalar_value(int id) { define_scalar(id, expression(id, Context::scalar)); }

  void vector_value(int id, Context context) {
    out_.line("const auto v{} = {};", id, expression(id, context));
  }

  CodeWriter& out_;
  const Sweep& sweep_;
  const std::vector<Value>& values_;
  const RowLoops& plan_;
  const CpuAccess& access_;
  std::set<int> filled_;  ///< values that are in their row buffer by now
  bool prefetching_ = true;
  std::set<std::string> prefetches_;
};

}  // namespace

void emit_row(CodeWriter& out, const Sweep& sweep, const RowLoops& plan, const CpuAccess& access) {
  RowEmitter(out, sweep, plan, access).any_row();
}

void declare_rows_of_products(CodeWriter& out, const Sweep& sweep, const RowLoops& plan,
                              const CpuAccess& access) {
  RowEmitter(out, sweep, plan, access).declare_row_values(" = {}");
}

void emit_empty_row(CodeWriter& out, const Sweep& sweep, RowLoops plan, const CpuAccess& access) {
  plan.rows_in_step = 1;
  RowEmitter(out, sweep, plan, access).empty_row();
}

}  // namespace dsl::detail
