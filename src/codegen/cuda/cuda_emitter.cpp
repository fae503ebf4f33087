// A group of threads takes a row. Its features stay in registers, and its entries stream past in
// one pass for each phase, a few for each thread at a time, so nothing is stored between stages.
#include "codegen/cuda/cuda_emitter.hpp"

#include <algorithm>

#include "codegen/cuda/cuda_access.hpp"
#include "codegen/formulas.hpp"
#include "codegen/prelude_text.hpp"
#include "codegen/sweep_queries.hpp"
#include "graph/sizes/shapes.hpp"
#include "ir/gpu_work.hpp"

namespace dsl::detail {
namespace {

using Code = Value::Code;

/// For each value: the features of it that the row needs, if any.
std::vector<Span> needed_features(const Sweep& sweep) {
  std::vector<Span> spans(sweep.values.size());
  const auto need = [&](int id, const Span& span) {
    if (sweep.values[id].level == Level::features && span.level == Level::features)
      spans[id] = span;
  };
  for (const Store& store : sweep.stores) need(store.value, store.span);
  for (const ColumnSum& sum : sweep.column_sums) need(sum.value, sum.span);
  for (std::size_t id = spans.size(); id-- > 0;) {
    const Value& value = sweep.values[id];
    if (value.code == Code::dot || value.code == Code::reduce) need(value.operands[0], value.span);
    if (value.code != Code::map) continue;
    for (const int operand : value.operands) need(operand, spans[id]);
  }
  return spans;
}

class CudaEmitter {
 public:
  CudaEmitter(const StepPlan& step, const PatternTable& patterns)
      : step_(step),
        sweep_(step.sweep()),
        values_(sweep_.values),
        access_(step, patterns),
        features_(needed_features(sweep_)) {}

  std::string kernel() {
    write_preamble(out_, step_.name, sweep_.dtype);
    out_.line("using Threads = Group<{}>;", group_size(sweep_));
    out_.line("using Arguments = SweepArguments<{}, {}>;", step_.operands.size(),
              std::max<std::size_t>(sweep_.feature_counts.size(), 1));
    define_functions(out_, sweep_);
    sweep_function();
    column_sums_function();
    finish_function();
    return out_.text();
  }

 private:
  bool on_pattern() const { return sweep_.domain.on_pattern(); }
  bool has_entries() const { return sweep_.domain.entries != Domain::Entries::absent; }
  bool may_split() const { return has_entries() && !sweep_.domain.flat; }
  Index record_numbers() const { return record_width(sweep_.tile_partials); }
  Index piece_offset(const Value& value) const {
    return sweep_.piece_partials[value.partial].offset;
  }

  void open_entry(std::string_view name) {
    out_.blank();
    // Without a number of blocks to aim for, the assembler spills registers to fit more of them.
    constexpr Index most_bytes_in_few_registers = 512;
    const int blocks =
        sweep_.widest() * size_of(sweep_.dtype) <= most_bytes_in_few_registers ? 6 : 1;
    out_.line(R"(extern "C" __global__ void __launch_bounds__(threads_per_block, {}))", blocks);
    out_.open("{}(const __grid_constant__ Arguments args)", name);
  }

  void sweep_function() {
    open_entry("sweep");
    out_.line("Items<Threads, {}> items(args.work);", sweep_.domain.batch != 1);
    declare_features();
    const std::string_view index = on_pattern() ? access_.index_type(sweep_.domain.pattern) : "";
    if (on_pattern()) out_.line("const {0}* columns = (const {0}*)args.work.columns;", index);
    start_record();

    out_.open("for (; items.more(); items.advance())");
    if (on_pattern()) {
      out_.line("const Item item = items.of_pattern<{}>();", index);

    } else {
      out_.line("const Item item = items.of_{}grid();", sweep_.domain.flat ? "flat_" : "");
    }
    out_.line("const long i = item.row;");
    const Section section = rows_section(sweep_);
    access_.declare(out_, section.values, section.stores, "item.batch");
    if (may_split()) {
      out_.line("const Pieces<T, Threads, {}> pieces{{(T*)args.work.partials, item}};",
                record_width(sweep_.piece_partials));
    }
    row_values(0);
    for (int phase = 1; has_entries() && phase <= sweep_.phases; ++phase) {
      pass(phase);
      row_values(phase);
    }
    row_results();
    out_.close();
    end_record();
    out_.close();
  }

  void declare_features() {
    for (const Span& span : feature_spans(sweep_)) {
      const Index run = run_length(sweep_, span);
      out_.line("const Positions<T, Threads, {}, {}> {}{{0, {}}};", run,
                ceil_div(span.width, run * group_size(sweep_)), features_name(span),
                count_text(span));
    }
  }

  static std::string count_text(const Span& span) {
    return span.count == none ? fmt::format("{}", span.width)
                              : fmt::format("args.feature_counts[{}]", span.count);
  }

  /// The launch that finishes long rows carries on from the first launch's record.
  void start_record() {
    if (record_numbers() == 0) return;
    out_.line("T* const record = items.record<T>({});", record_numbers());
    for_totals(sweep_, [&](int id, const Value& total) {
      out_.line("double total{} = items.finishing() ? record[{}] : {}::identity;", id,
                sweep_.tile_partials[total.partial].offset, combiner_of(total.monoid));
    });
    for (const ColumnSum& sum : sweep_.column_sums) {
      out_.line("auto column_sum{0} = items.finishing() ? {1}.load(record + {2}) : {1}.splat(0);",
                sum.partial, features_name(sum.span), sweep_.tile_partials[sum.partial].offset);
    }
  }

  void end_record() {
    if (record_numbers() == 0) return;
    out_.line("if (!items.keeps_record()) return;");
    out_.line("Threads::sync();");
    for_totals(sweep_, [&](int id, const Value& total) {
      out_.line("if (Threads::leads()) record[{}] = T(total{});",
                sweep_.tile_partials[total.partial].offset, id);
    });
    for (const ColumnSum& sum : sweep_.column_sums) {
      out_.line("{}.store(record + {}, column_sum{});", features_name(sum.span),
                sweep_.tile_partials[sum.partial].offset, sum.partial);
    }
  }

  /// What is known of the row once a phase is over.
  void row_values(int phase) {
    for (int id = 0; id < std::ssize(values_); ++id) {
      const Value& value = values_[id];
      if (value.phase != phase || value.reduces_entries()) continue;
      if (value.code == Code::reduce) {
        const std::string positions = features_name(value.span);
        out_.line("const T v{} = {}.reduce<{}>({});", id, positions, combiner_of(value.monoid),
                  slice(value.operands[0], positions));
      } else if (!varies(id) && value.level != Level::finish) {
        scalar_value(id);
      } else if (features_[id].level == Level::features) {
        slice_value(id, Context::features, features_name(features_[id]));
      }
    }
  }

  void pass(int phase) {
    std::vector<int> reductions;
    for (int id = 0; id < std::ssize(values_); ++id) {
      if (values_[id].reduces_entries() && values_[id].phase == phase) reductions.push_back(id);
    }
    for (const int id : reductions) {
      const Value& value = values_[id];
      if (value.code == Code::accumulate) {
        out_.line("auto v{} = {}.splat(T({}::identity));", id, features_name(value.span),
                  combiner_of(value.monoid));
      } else {
        out_.line("T v{} = T({}::identity);", id, combiner_of(value.monoid));
      }
    }
    if (!may_split()) return entry_loop(phase, reductions);

    out_.open("if (item.runs({}))", phase);
    entry_loop(phase, reductions);
    out_.open("if (item.phase != 0)");
    for (const int id : reductions) leave_partial(id);
    out_.line("continue;");
    out_.close();
    if (!reductions.empty()) out_.reopen("else");
    for (const int id : reductions) merge_partials(id);
    out_.close();
  }

  void entry_loop(int phase, const std::vector<int>& reductions) {
    std::vector<int> roots;
    roots.reserve(reductions.size());
    for (const int id : reductions) {
      if (values_[id].code == Code::reduce || values_[id].is_weighted())
        roots.push_back(values_[id].operands[0]);
    }
    std::vector<const Store*> stores;
    for (const Store& store : sweep_.stores) {
      if (store.span.level != Level::entry || phase != sweep_.phases) continue;
      stores.push_back(&store);
      roots.push_back(store.value);
    }
    // Row values of this very phase follow a running maximum, so they are computed as it moves.
    std::vector<int> body = values_under(sweep_, roots, [&](int id) {
      const Value& value = values_[id];
      return value.level == Level::entry || (value.phase == phase && value.code == Code::map);
    });
    body.insert(body.end(), reductions.begin(), reductions.end());
    std::ranges::sort(body);

    const Index run = on_pattern() ? 1 : run_length(sweep_, {Level::entry, grid_piece_length});
    out_.open("for (long e = 0; e < item.count; e += {})", run * group_size(sweep_));
    out_.line(
        "const Positions<T, Threads, {}, 1> entries{{item.begin + e, item.begin + item.count}};",
        run);
    for (const int id : body) entry_value(id);
    for (const Store* store : stores) {
      out_.line("{}",
                access_.write(*store, slice(store->value, "entries"), Context::entries, "entries"));
    }
    out_.close();
    for (const int id : reductions) {
      const Value& value = values_[id];
      if (value.code == Code::accumulate || value.monoid == Monoid::peak) continue;
      out_.line("v{0} = Threads::reduce<{1}>(v{0});", id, combiner_of(value.monoid));
    }
  }

  void entry_value(int id) {
    const Value& value = values_[id];
    if (value.code == Code::dot) {
      out_.open("const auto v{} = dots(entries, columns, {}, v{}, [&](long j, long entry)", id,
                features_name(value.span), value.operands[0]);
      gathered_body(value);
    } else if (value.code == Code::accumulate) {
      if (value.relative_to != none) {
        out_.line("v{0} = {1}.map([&](int n) {{ return v{0}[n] * rescale{2}; }});", id,
                  features_name(value.span), value.relative_to);
      }
      out_.open("accumulate<{}>(v{}, entries, columns, {}, [&](long j, long entry)",
                combiner_of(value.monoid), id,
                value.is_weighted() ? slice(value.operands[0], "entries") : "entries.splat(1)");
      gathered_body(value);
    } else if (value.code == Code::reduce) {
      entry_reduction(id, value);
    } else if (varies(id)) {
      slice_value(id, Context::entries, "entries");
    } else {
      scalar_value(id);
    }
  }

  void entry_reduction(int id, const Value& value) {
    const std::string terms = slice(value.operands[0], "entries");
    if (value.monoid == Monoid::peak) {
      out_.line("const T rescale{0} = raise_peak(v{0}, entries, {1});", id, terms);
      return;
    }
    const std::string rescale =
        value.relative_to == none ? "" : fmt::format(" * rescale{}", value.relative_to);
    out_.line("v{0} = entries.fold<{1}>(v{0}{2}, {3});", id, combiner_of(value.monoid), rescale,
              terms);
  }

  void gathered_body(const Value& product) {
    const std::string positions = features_name(product.span);
    const int root = product.operands.back();
    for (const int id : values_under(sweep_, {root}, [&](int of) { return varies(of); })) {
      slice_value(id, Context::gathered, positions);
    }
    out_.line("return {};", slice(root, positions));
    out_.close(");");
  }

  void leave_partial(int id) {
    const Value& value = values_[id];
    if (value.code == Code::accumulate) {
      out_.line("{}.store(pieces.own() + {}, v{});", features_name(value.span), piece_offset(value),
                id);
    } else {
      out_.line("if (Threads::leads()) pieces.own()[{}] = v{};", piece_offset(value), id);
    }
  }

  void merge_partials(int id) {
    const Value& value = values_[id];
    const std::string factor =
        value.relative_to == none
            ? "[](const T*) { return T(1); }"
            : fmt::format("[&](const T* piece) {{ return rebased(piece[{}], v{}); }}",
                          piece_offset(values_[value.relative_to]), value.relative_to);
    if (value.code == Code::accumulate) {
      out_.line("v{} = pieces.merged_row<{}>({}, {}, {});", id, combiner_of(value.monoid),
                features_name(value.span), piece_offset(value), factor);
    } else {
      out_.line("v{} = pieces.merged<{}>({}, {});", id, combiner_of(value.monoid),
                piece_offset(value), factor);
    }
  }

  void row_results() {
    const auto is_for_row = [](const Store& store) { return store.span.level == Level::row; };
    if (std::ranges::any_of(sweep_.stores, is_for_row)) {
      out_.line("Threads::sync();  // the row may be written over what the other threads read");
    }
    for (const Store& store : sweep_.stores) {
      if (is_for_row(store)) {
        out_.line("if (Threads::leads()) {}",
                  access_.write(store, fmt::format("v{}", store.value), Context::scalar, ""));
      } else if (store.span.level == Level::features) {
        const std::string positions = features_name(store.span);
        out_.line("{}", access_.write(store, slice(store.value, positions), Context::features,
                                      positions));
      }
    }
    for_totals(sweep_, [&](int id, const Value& total) {
      out_.line("{}", adding_to_total(sweep_, id, fmt::format("v{}", total.operands[0])));
    });
    for (const ColumnSum& sum : sweep_.column_sums) {
      out_.line("column_sum{0} = {1}.map([&](int n) {{ return column_sum{0}[n] + {2}; }});",
                sum.partial, features_name(sum.span), element(sum.value));
    }
  }

  void column_sums_function() {
    if (sweep_.column_sums.empty()) return;
    open_entry("column_sums");
    for (const ColumnSum& sum : sweep_.column_sums) {
      out_.line("store_column_sums<T>(args.work, args.operands[{}], {}, {}, {});", sum.operand,
                record_numbers(), sweep_.tile_partials[sum.partial].offset, count_text(sum.span));
    }
    out_.close();
  }

  void finish_function() {
    const Section section = finish_section(sweep_);
    if (section.stores.empty()) return;
    open_entry("finish");
    for_totals(sweep_, [&](int id, const Value& total) {
      out_.line(
          "const T v{} = T(reduce_records<{}>((const T*)args.work.totals + {}, args.work.records, "
          "{}));",
          id, combiner_of(total.monoid), sweep_.tile_partials[total.partial].offset,
          record_numbers());
    });
    out_.line("if (threadIdx.x != 0) return;");
    access_.declare(out_, section.values, section.stores, "0");
    for (const int id : section.values) {
      if (values_[id].code != Code::total) scalar_value(id);
    }
    for (const Store* store : section.stores) {
      out_.line("{}", access_.write(*store, fmt::format("v{}", store->value), Context::scalar, ""));
    }
    out_.close();
  }

  bool varies(int id) const {
    const Level level = values_[id].level;
    return level == Level::features || level == Level::entry || level == Level::gathered;
  }

  std::string element(int id) const { return fmt::format("v{}{}", id, varies(id) ? "[n]" : ""); }

  std::string slice(int id, std::string_view positions) const {
    return varies(id) ? fmt::format("v{}", id) : fmt::format("{}.splat(v{})", positions, id);
  }

  std::string formula(const Value& map) const {
    return formula_of(map, [&](int of) { return element(of); });
  }

  void scalar_value(int id) {
    const Value& value = values_[id];
    out_.line("const T v{} = {};", id,
              value.code == Code::map ? formula(value) : access_.read(id, Context::scalar, ""));
  }

  void slice_value(int id, Context context, std::string_view positions) {
    const Value& value = values_[id];
    if (value.code == Code::map) {
      out_.line("const auto v{} = {}.map([&](int n) {{ return {}; }});", id, positions,
                formula(value));
    } else {
      out_.line("const auto v{} = {};", id, access_.read(id, context, positions));
    }
  }

  const StepPlan& step_;
  const Sweep& sweep_;
  const std::vector<Value>& values_;
  CudaAccess access_;
  std::vector<Span> features_;
  CodeWriter out_;
};

}  // namespace

KernelSource emit_cuda_sweep(const StepPlan& step, const PatternTable& patterns) {
  return kernel_source({prelude_text::gpu_abi, prelude_text::math, prelude_text::narrow,
                        prelude_text::activations, prelude_text::trigonometry,
                        prelude_text::combiners, prelude_text::gpu_group, prelude_text::gpu_sweep},
                       CudaEmitter(step, patterns).kernel());
}

}  // namespace dsl::detail
