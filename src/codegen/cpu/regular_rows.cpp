#include "codegen/cpu/regular_rows.hpp"

#include "codegen/formulas.hpp"
#include "codegen/sweep_queries.hpp"
#include "ir/work.hpp"

namespace dsl::detail {
namespace {

class RegularRowsEmitter {
 public:
  RegularRowsEmitter(CodeWriter& out, const Sweep& sweep, const RowLoops& plan,
                     const CpuAccess& access)
      : out_(out),
        sweep_(sweep),
        values_(sweep.values),
        plan_(plan),
        access_(access),
        kept_(values_.size()) {}

  void run() {
    const std::string_view top = plan_.rows_in_step > 1 ? "top" : "i";
    out_.open("if (const long rows = regular_rows(args, tile, {}))", top);
    if (top != "i") out_.line("const long i = top;");
    out_.line("const long begin = offsets[i], count = offsets[i + 1] - begin;");
    out_.line("const auto* cols = columns + begin;");
    out_.line("prefetch_row(args, offsets, columns, i + rows, begin + rows * count);");
    for_totals(sweep_, [&](int id, const Value& total) {
      out_.line("Reducer<T, {}> reducer{};", combiner_of(total.monoid), id);
    });
    out_.open("for_vectors<T>(rows, [&](long r, auto lanes)");
    for (int stage = 0; stage <= plan_.last_stage; ++stage) {
      for (int id = 0; id < std::ssize(values_); ++id) {
        const Value& value = values_[id];
        if (plan_.stages[id] == stage && value.level == Level::row &&
            value.code != Value::Code::reduce)
          define(id);
      }
      for (const RowLoop& loop : plan_.loops) {
        if (loop.stage == stage) entries(loop);
      }
    }
    for (const Store& each : sweep_.stores) {
      if (each.span.level == Level::row) store(each);
    }
    for_totals(sweep_, [&](int id, const Value& total) {
      out_.line("reducer{}.add(lanes, {});", id, name(total.operands[0]));
    });
    out_.close(");");
    for_totals(sweep_, [&](int id, const Value& /*total*/) {
      out_.line("{}", adding_to_total(sweep_, id, fmt::format("reducer{}.result()", id)));
    });
    out_.line("{} += rows - 1;", top);
    out_.line("continue;");
    out_.close();
  }

 private:
  void entries(const RowLoop& loop) {
    std::vector<int> to_keep;
    for (const int id : loop.body) {
      if (!plan_.buffered[id] || kept_[id]) continue;
      out_.line("Vec<T> kept{}[{}];", id, longest_regular_row);
      to_keep.push_back(id);
      kept_[id] = true;
    }
    for (const int id : loop.reductions) {
      out_.line("auto v{} = lanes.splat(T({}::identity));", id, combiner_of(values_[id].monoid));
    }
    out_.open("for (long e = 0; e < count; ++e)");
    for (const int id : loop.recalled) out_.line("const auto v{0} = kept{0}[e];", id);
    for (const int id : loop.body) define(id);
    for (const int id : to_keep) out_.line("kept{0}[e] = v{0};", id);
    for (const int id : loop.reductions) {
      out_.line("v{0} = {1}::combine(v{0}, {2});", id, combiner_of(values_[id].monoid),
                name(values_[id].operands[0]));
    }
    for (const Store* each : loop.stores) store(*each);
    out_.close();
  }

  void define(int id) {
    const Value& value = values_[id];
    const auto name_of = [&](int of) { return name(of); };
    out_.line("const auto v{} = {};", id,
              value.code == Value::Code::map ? formula_of(value, name_of)
                                             : access_.read(value, Context::rows));
    if (const std::string ahead = access_.prefetch(value.access, Context::rows, 1); !ahead.empty())
      out_.line("{}", ahead);
  }

  void store(const Store& what) {
    out_.line("{}", access_.write(what, name(what.value), Context::rows));
  }

  std::string name(int id) const {
    return fmt::format(
        fmt::runtime(values_[id].level == Level::uniform ? "lanes.splat(v{})" : "v{}"), id);
  }

  CodeWriter& out_;
  const Sweep& sweep_;
  const std::vector<Value>& values_;
  const RowLoops& plan_;
  const CpuAccess& access_;
  std::vector<bool> kept_;
};

}  // namespace

void emit_regular_rows(CodeWriter& out, const Sweep& sweep, const RowLoops& loops,
                       const CpuAccess& access) {
  RegularRowsEmitter(out, sweep, loops, access).run();
}

}  // namespace dsl::detail
