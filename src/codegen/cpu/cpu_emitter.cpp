// The functions of a sweep's kernel, around the code for its rows.
#include "codegen/cpu/cpu_emitter.hpp"

#include <algorithm>

#include "codegen/cpu/regular_rows.hpp"
#include "codegen/cpu/row_emitter.hpp"
#include "codegen/formulas.hpp"
#include "codegen/prelude_text.hpp"
#include "codegen/sweep_queries.hpp"
#include "ir/work.hpp"

namespace dsl::detail {
namespace {

class CpuEmitter {
 public:
  CpuEmitter(const StepPlan& step, const PatternTable& patterns)
      : step_(step), sweep_(step.sweep()), values_(sweep_.values), access_(step, patterns) {}

  std::string kernel() {
    write_preamble(out_, step_.name, sweep_.dtype);
    define_functions(out_, sweep_);
    sweep_function();
    finish_function();
    return out_.text();
  }

 private:
  bool on_pattern() const { return sweep_.domain.on_pattern(); }

  void sweep_function() {
    out_.blank();
    out_.line(R"(extern "C" __attribute__((flatten)))");
    out_.open("void sweep(const KernelArguments& args, const Tile& work)");
    out_.line("const Tile tile = work;");
    const auto [in_rows, stores] = rows_section(sweep_);
    if (on_pattern()) {
      const std::string_view index = access_.index_type(sweep_.domain.pattern);
      out_.line("const {0}* offsets = (const {0}*)args.offsets;", index);
      out_.line("const {0}* columns = (const {0}*)args.columns;", index);
      out_.line("const long entries = args.entries;");
      out_.line("const long last_end = last_end_of_groups<T>(tile, offsets, entries);");
    }
    access_.declare(out_, in_rows, stores, "tile.batch");
    declare_features();
    for (const Store* store : stores) {
      if (!access_.may_stream(*store)) continue;
      out_.line("const bool {} = args.operands[{}].streams;", access_.streams(*store),
                store->access.operand);
    }
    for (const int id : in_rows) {
      if (values_[id].level == Level::uniform) scalar_value(id);
      if (values_[id].code == Value::Code::product) pack_matrix(id);
    }
    for_totals(sweep_, [&](int id, const Value& total) {
      out_.line("double total{} = {}::identity;", id, combiner_of(total.monoid));
    });
    for (const ColumnSum& sum : sweep_.column_sums) {
      out_.line("RowBuffer<T, {}> column_sum{} = {{}};", sweep_.tile_partials[sum.partial].width,
                sum.partial);
    }

    rows_in_strips();
    for (const Store& store : sweep_.stores) {
      if (access_.may_stream(store)) out_.line("end_streaming({});", access_.streams(store));
    }

    if (!sweep_.tile_partials.empty()) out_.line("if (!tile.stores_rows) return;");
    for_totals(sweep_, [&](int id, const Value& total) {
      out_.line("((T*)tile.totals)[{}] = T(total{});", sweep_.tile_partials[total.partial].offset,
                id);
    });
    for (const ColumnSum& sum : sweep_.column_sums) {
      out_.line("__builtin_memcpy((T*)tile.totals + {}, column_sum{}.at, {} * sizeof(T));",
                sweep_.tile_partials[sum.partial].offset, sum.partial,
                sweep_.tile_partials[sum.partial].width);
    }
    out_.close();
  }

  void declare_features() {
    for (const Span& span : feature_spans(sweep_)) {
      if (span.count == none) {
        out_.line("constexpr Features<{}> {};", span.width, features_name(span));
      } else {
        out_.line("const Features<{}, {}> {}{{args.feature_counts[{}]}};",
                  sweep_.feature_counts[span.count].least, span.width, features_name(span),
                  span.count);
      }
    }
  }

  void pack_matrix(int id) {
    const Value& product = values_[id];
    out_.line(
        "const PackedMatrix<T, {}, {}> matrix{}({}, args.operands[{}], {}.count(), {}.count());",
        product.inner.width, product.span.width, id, access_.name_of(product.access),
        product.access.operand, features_name(product.inner), features_name(product.span));
  }

  void rows_in_strips() {
    const Strips& strips = access_.strips();
    if (strips.panels.empty()) return rows();
    out_.open("for_strips(work, {}, [&](const Tile& tile)", strips.rows);
    out_.line("T* scratch = (T*)tile.scratch;");
    for (const Panel& panel : strips.panels) access_.open_panel(out_, panel);
    rows();
    for (const Panel& panel : strips.panels) access_.close_panel(out_, panel);
    out_.close(");");
  }

  void rows() {
    const RowLoops plan = plan_row_loops(sweep_);
    const std::string_view row = plan.rows_in_step > 1 ? "top" : "i";
    if (sweep_.has_dense_product()) declare_rows_of_products(out_, sweep_, plan, access_);
    out_.open("for (long {0} = tile.first_row; {0} < tile.last_row; ++{0})", row);
    if (takes_regular_runs(sweep_)) emit_regular_rows(out_, sweep_, plan, access_);
    if (empty_rows_pay()) {
      out_.open("if (const long first = {}, rows = empty_rows(tile, first, offsets); rows > 0)",
                row);
      out_.open("for (long i = first; i < first + rows; ++i)");
      emit_empty_row(out_, sweep_, plan, access_);
      out_.close();
      out_.line("{} += rows - 1;", row);
      out_.line("continue;");
      out_.close();
    }
    emit_row(out_, sweep_, plan, access_);
    out_.close();
  }

  /// Whether an empty row would otherwise cost much: a dense row read for no dot, or a softmax.
  bool empty_rows_pay() const {
    return on_pattern() && std::ranges::any_of(values_, [](const Value& value) {
             return value.code == Value::Code::dot || value.relative_to != none;
           });
  }

  void finish_function() {
    const auto [needed, stores] = finish_section(sweep_);
    if (stores.empty()) return;
    out_.blank();
    out_.open(R"(extern "C" void finish(const KernelArguments& args, const void* totals))");
    access_.declare(out_, needed, stores, "0");
    for (const int id : needed) scalar_value(id);
    for (const Store* store : stores) {
      out_.line("{}", access_.write(*store, fmt::format("v{}", store->value), Context::scalar));
    }
    out_.close();
  }

  /// Of a value that is the same for all rows.
  void scalar_value(int id) {
    const Value& value = values_[id];
    const auto name = [](int of) { return fmt::format("v{}", of); };
    std::string text;
    if (value.code == Value::Code::total) {
      text = fmt::format("((const T*)totals)[{}]", sweep_.tile_partials[value.partial].offset);
    } else {
      text = value.code == Value::Code::map ? formula_of(value, name)
                                            : access_.read(value, Context::scalar);
    }
    out_.line("const T v{} = {};", id, text);
  }

  const StepPlan& step_;
  const Sweep& sweep_;
  const std::vector<Value>& values_;
  CpuAccess access_;
  CodeWriter out_;
};

}  // namespace

KernelSource emit_cpu_kernel(const StepPlan& step, const PatternTable& patterns) {
  return kernel_source(
      {prelude_text::abi, prelude_text::math, prelude_text::narrow, prelude_text::activations,
       prelude_text::trigonometry, prelude_text::combiners, prelude_text::narrow_vectors,
       prelude_text::lanes, prelude_text::reductions, prelude_text::products,
       prelude_text::dense_products, prelude_text::row_runs, prelude_text::transposes,
       prelude_text::panel, end_of_shared_prelude},
      CpuEmitter(step, patterns).kernel());
}

}  // namespace dsl::detail
