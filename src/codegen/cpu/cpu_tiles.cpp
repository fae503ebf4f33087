// Value n is `vn` as a vector, `rown` for the rows of the strip, and `tilen` for a whole tile.
#include "codegen/cpu/cpu_tiles.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "codegen/formulas.hpp"
#include "codegen/prelude_text.hpp"
#include "graph/function_table.hpp"
#include "ir/monoids.hpp"

namespace dsl::detail {
namespace {

constexpr int most_cost_to_repeat = 3, most_cost_to_unroll = 8;

class StripEmitter {
 public:
  StripEmitter(const TileKernel& kernel, const StepPlan& step)
      : step_(step),
        program_(kernel.program),
        values_(program_.values),
        phases_(phases_of(program_)) {
    for (int phase = 0; phase < std::ssize(phases_); ++phase) {
      for (const int id : fills_of(phases_[phase])) phases_filling_[id].push_back(phase);
    }
  }

  std::string kernel() {
    write_preamble(out_, step_.name, widest_type(program_));
    out_.line("using L = StripLanes<T>;");
    std::set<Function> functions;
    for (const TileValue& value : values_) functions.insert(value.function);
    define_functions(out_, functions);
    out_.blank();
    out_.open(R"(extern "C" void sweep(StripWork& work))");
    set_up();
    finish_rows(0);
    for (int phase = 0; phase < std::ssize(phases_); ++phase) {
      out_.blank();
      go_through_tiles(phase);
      finish_rows(phase + 1);
    }
    out_.blank();
    for (int place = 0; place < std::ssize(program_.results); ++place) store(place);
    out_.close();
    return out_.text();
  }

 private:
  using Code = TileValue::Code;
  using Result = TileResult::Code;

  std::string_view type(int id) const { return type_text(values_[id].dtype); }
  std::string_view stored(int input) const { return type_text(step_.operands[input].dtype); }
  bool lies_by_rows(int input) const {
    const Strides& layout = step_.operands[input].layout;
    return layout.col == 1 || layout.row != 1;
  }
  int operand_of_result(int place) const { return step_.written[place]; }

  std::vector<int> fills_of(const TilePhase& phase) const {
    std::vector<int> roots = roots_of_sums(program_, phase);
    std::ranges::copy(roots_of_maxima(program_, phase), std::back_inserter(roots));
    std::vector<int> fills = values_along_row(program_, roots);
    std::erase_if(fills, [&](int id) { return !values_[id].fills_tile(); });
    return fills;
  }

  std::string source_type(int id) const {
    const TileValue& value = values_[id];
    const int first = value.inputs.front(), last = value.inputs.back();
    if (value.code == Code::load) {
      return fmt::format("{}Entries<{}, {}>",
                         step_.operands[first].pattern == no_pattern ? "Dense" : "Sparse", type(id),
                         stored(first));
    }
    if (value.code != Code::dot)
      return fmt::format("GeneratedEntries<{}, {}>", type(id), value.code == Code::noise);
    if (has_paired_dots(value, step_.operands))
      return fmt::format("DotsOfBFloat16<{}>", lies_by_rows(last));
    return fmt::format("Dots<{}, {}, {}, {}>", type(id), stored(first), stored(last),
                       lies_by_rows(last));
  }

  std::string result_type(const TileResult& result) const {
    const std::string_view of = type(result.value);
    if (result.code == Result::product)
      return fmt::format("StripProduct<{}, {}, {}>", of, stored(result.factor),
                         lies_by_rows(result.factor));
    if (result.code == Result::transposed_product)
      return fmt::format("TransposedProduct<{}, {}>", of, stored(result.factor));
    return fmt::format("Strip{}<{}>", result.code == Result::sample ? "Sample" : "Top", of);
  }

  int cost_of(std::span<const int> roots) const {
    int cost = 0;
    for (const int id : values_along_row(program_, roots))
      cost += info_of(values_[id].function).cost;
    return cost;
  }

  /// Whether the maxima's loop leaves the value for the next, which would otherwise make it again.
  bool is_handed_on(int id) const { return cost_of(std::array{id}) > most_cost_to_repeat; }

  /// For each value that a phase puts in a tile: whose room that is. One that is no longer needed
  /// serves again, so that fewer tiles compete for the cache.
  std::map<int, int> rooms_of(int phase) const {
    std::vector<int> spare;
    for (const auto& [id, filling] : phases_filling_) {
      if (filling.back() == phase) spare.push_back(id);
    }
    std::map<int, int> rooms;
    for (const int id : roots_of_maxima(program_, phases_[phase])) {
      if (is_handed_on(id)) rooms[id] = id;
    }
    for (const int place : phases_[phase].results) {
      const int id = program_.results[place].value;
      const auto found =
          std::ranges::find(spare, values_[id].dtype, [&](int of) { return values_[of].dtype; });
      const int own = static_cast<int>(values_.size()) + place;
      rooms[own] = found == spare.end() ? own : *found;
      if (found != spare.end()) spare.erase(found);
    }
    return rooms;
  }

  /// Tiles past the values' numbers hold what the results take.
  int value_in_tile(int tile) const {
    return tile < std::ssize(values_) ? tile : program_.results[tile - values_.size()].value;
  }

  void set_up() {
    out_.line("Strip strip(work);");
    std::vector<std::string> started;
    for (const auto& [id, filling] : phases_filling_) {
      out_.line("{} source{}(strip, {});", source_type(id), id,
                fmt::join(values_[id].inputs, ", "));
      const bool keeps = filling.size() > 1 && values_[id].code != Code::load;
      out_.line("const TileRoom<{}> room{}(strip, {});", type(id), id, keeps);
      started.push_back(fmt::format("source{}", id));
    }
    std::set<int> further_rooms;
    for (int phase = 0; phase < std::ssize(phases_); ++phase) {
      for (const auto& [tile, room] : rooms_of(phase)) {
        if (tile == room) further_rooms.insert(room);
      }
    }
    for (const int room : further_rooms)
      out_.line("const TileRoom<{}> room{}(strip);", type(value_in_tile(room)), room);
    for (int place = 0; const TileResult& result : program_.results) {
      if (result.code != Result::row) {
        out_.line("{} result{}(strip, {});", result_type(result), place,
                  result.factor >= 0 ? result.factor : operand_of_result(place));
        started.push_back(fmt::format("result{}", place));
      }
      ++place;
    }
    out_.line("if (!strip.has_scratch()) return;");
    for (const std::string& name : started) out_.line("{}.start(strip);", name);
    for (int id = 0; id < std::ssize(values_); ++id) declare(id);
  }

  void declare(int id) {
    const TileValue& value = values_[id];
    if (value.level == TileValue::Level::column) {
      out_.line("const PerColumn<{}, {}> column{}(strip, {});", type(id), stored(value.inputs[0]),
                id, value.inputs[0]);
    }
    if (value.varies_along_row()) return;
    if (value.code == Code::reduce) {
      out_.line("PerRow<{}> row{}({}::identity);", type(id), id, combiner_of(value.monoid));
      if (value.monoid == Monoid::sum) out_.line("PerRow<double> total{}(0);", id);
    } else {
      out_.line("PerRow<{}> row{}(0);", type(id), id);
    }
    if (value.code == Code::load)
      out_.line("row{}.load<{}>(strip, {});", id, stored(value.inputs[0]), value.inputs[0]);
  }

  static std::string of_rows(std::string_view name, int id) {
    return fmt::format("L::at({}{} + r)", name, id);
  }
  static std::string in_tile(int id) {
    return fmt::format("L::at(tile{} + c * strip_rows + r)", id);
  }
  void open_lanes() { out_.open("for (int r = 0; r < strip_rows; r += L::count)"); }

  bool divides_by_rows(int id) const {
    const TileValue& value = values_[id];
    return value.function == Function::divide && value.varies_along_row() &&
           !values_[value.operands[1]].varies_along_row();
  }

  std::string formula(int id) const {
    const TileValue& value = values_[id];
    std::vector<std::string> operands;
    for (const int operand : value.operands)
      operands.push_back(value.varies_along_row() ? fmt::format("v{}", operand)
                                                  : of_rows("row", operand));
    if (value.code == Code::cast) return fmt::format("L::converted<{}>({})", type(id), operands[0]);
    if (divides_by_rows(id))
      return fmt::format("divisor{}.divide({}, r)", id, fmt::join(operands, ", "));
    return call_text(value.function, operands);
  }

  /// The values for each row that are known once that phase is over.
  void finish_rows(int phase) {
    std::vector<std::string> lines;
    for (int id = 0; id < std::ssize(values_); ++id) {
      const TileValue& value = values_[id];
      if (value.phase != phase || value.varies_along_row() || value.code == Code::load) continue;
      if (value.code != Code::reduce) {
        lines.push_back(fmt::format("{} = {};", of_rows("row", id), formula(id)));
      } else if (value.monoid == Monoid::sum) {
        out_.line("for (int r = 0; r < strip_rows; ++r) row{0}[r] = {1}(total{0}[r]);", id,
                  type(id));
      }
    }
    if (!lines.empty()) {
      open_lanes();
      for (const std::string& line : lines) out_.line("{}", line);
      out_.close();
    }
    for (int id = 0; id < std::ssize(values_); ++id) {
      if (divides_by_rows(id) && values_[values_[id].operands[1]].phase == phase)
        out_.line("const RowDivisor divisor{}(row{});", id, values_[id].operands[1]);
    }
  }

  void go_through_tiles(int number) {
    const TilePhase& phase = phases_[number];
    for (const int shift : phase.shifts) out_.line("PerRow<{}> kept{};", type(shift), shift);
    for (const int place : phase.results) {
      const TileResult& result = program_.results[place];
      if (result.factor >= 0 && result.relative_to < 0)
        out_.line("PerRow<{}> ones{}(1);", type(result.value), place);
    }
    out_.open("strip.for_each_tile([&](const TileSpan tile)");
    for (const int id : fills_of(phase)) {
      out_.line("{0}* const tile{1} = room{1}.of(tile);", type(id), id);
      out_.line("{0}source{1}.fill(strip, tile, tile{1});",
                phases_filling_.at(id).front() == number
                    ? ""
                    : fmt::format("if (!room{}.keeps(tile)) ", id),
                id);
    }
    std::vector<int> handed_on;
    for (const auto& [tile, room] : rooms_of(number)) {
      out_.line("{}* const tile{} = room{}.of(tile);", type(value_in_tile(tile)), tile, room);
      if (tile < std::ssize(values_)) handed_on.push_back(tile);
    }
    if (!phase.maxima.empty()) find_maxima(phase, handed_on);
    sum_and_weigh(phase, handed_on);
    for (const int place : phase.results) {
      const TileResult& result = program_.results[place];
      std::string kept = result.relative_to < 0 ? fmt::format(", ones{}", place)
                                                : fmt::format(", kept{}", result.relative_to);
      out_.line("result{}.add(tile, tile{}{});", place, values_.size() + place,
                result.factor < 0 ? "" : kept);
    }
    out_.close(");");
  }

  /// Reads the values that do not vary along the row, of those that `needed` and `roots` have.
  void read_rows(std::span<const int> needed, std::span<const int> roots) {
    std::set<int> read(roots.begin(), roots.end());
    for (const int id : needed)
      read.insert(values_[id].operands.begin(), values_[id].operands.end());
    for (const int id : read) {
      if (!values_[id].varies_along_row())
        out_.line("const auto v{} = {};", id, of_rows("row", id));
    }
  }

  void compute(std::span<const int> needed, std::span<const int> given) {
    for (const int id : needed) {
      if (values_[id].fills_tile() || std::ranges::count(given, id) > 0) {
        out_.line("const auto v{} = {};", id, in_tile(id));
      } else if (values_[id].code == Code::load) {
        out_.line("const auto v{0} = column{0}[tile.first + c] - L::Of<{1}>{{}};", id, type(id));
      } else {
        out_.line("const auto v{} = {};", id, formula(id));
      }
    }
  }

  std::string masked(Monoid monoid, int id) const {
    if (step_.operands.front().pattern == no_pattern) return fmt::format("v{}", id);
    return fmt::format("L::masked<{}>(tile, c, r, v{})", combiner_of(monoid), id);
  }

  void combine(std::string_view into, int id) {
    const TileValue& value = values_[id];
    out_.line("{0} = {1}::combine({0}, {2});", into, combiner_of(value.monoid),
              masked(value.monoid, value.operands[0]));
  }

  /// The loop is light, so it takes whole columns, whose vectors do not wait for each other.
  void find_maxima(const TilePhase& phase, std::span<const int> handed_on) {
    const std::vector<int> roots = roots_of_maxima(program_, phase),
                           needed = values_along_row(program_, roots);
    for (const int id : phase.maxima) out_.line("auto largest{0} = row{0};", id);
    out_.open("for (int c = 0; c < tile.count; ++c)");
    if (cost_of(roots) <= most_cost_to_unroll) out_.line("#pragma GCC unroll 4");
    open_lanes();
    read_rows(needed, roots);
    compute(needed, {});
    for (const int id : handed_on) out_.line("{} = v{};", in_tile(id), id);
    for (const int id : phase.maxima) combine(of_rows("largest", id), id);
    out_.close();
    out_.close();
    for (const int id : phase.maxima) out_.line("row{0} = largest{0};", id);
    open_lanes();
    for (const int shift : phase.shifts) {
      out_.line("{} = rescaling({}, {});", of_rows("kept", shift), of_rows("row", shift),
                formula(shift));
      out_.line("{} = {};", of_rows("row", shift), formula(shift));
    }
    out_.close();
  }

  void sum_and_weigh(const TilePhase& phase, std::span<const int> given) {
    const std::vector<int> roots = roots_of_sums(program_, phase),
                           needed = values_along_row(program_, roots, given);
    open_lanes();
    read_rows(needed, roots);
    for (const int id : phase.reductions)
      out_.line("auto part{} = math::splat<L::Of<{}>>({}::identity);", id, type(id),
                combiner_of(values_[id].monoid));
    out_.open("for (int c = 0; c < tile.count; ++c)");
    compute(needed, given);
    for (const int id : phase.reductions) combine(fmt::format("part{}", id), id);
    for (const int place : phase.results)
      out_.line("{} = {};", in_tile(static_cast<int>(values_.size()) + place),
                masked(Monoid::sum, program_.results[place].value));
    out_.close();
    for (const int id : phase.reductions) {
      const TileValue& value = values_[id];
      if (value.monoid != Monoid::sum) {
        out_.line("{0} = {1}::combine({0}, part{2});", of_rows("row", id),
                  combiner_of(value.monoid), id);
        continue;
      }
      if (value.relative_to >= 0)
        out_.line("{} *= L::converted<double>({});", of_rows("total", id),
                  of_rows("kept", value.relative_to));
      out_.line("{} += L::converted<double>(part{});", of_rows("total", id), id);
    }
    out_.close();
  }

  void store(int place) {
    const TileResult& result = program_.results[place];
    if (result.scale >= 0) out_.line("result{}.scale_by(row{});", place, result.scale);
    if (result.code == Result::row)
      out_.line("row{}.store(strip, {});", result.value, operand_of_result(place));
    if (result.code == Result::product)
      out_.line("result{}.store(strip, {});", place, operand_of_result(place));
  }

  const StepPlan& step_;
  const TileProgram& program_;
  const std::vector<TileValue>& values_;
  std::vector<TilePhase> phases_;
  std::map<int, std::vector<int>> phases_filling_;  ///< for each value that fills a tile
  CodeWriter out_;
};

}  // namespace

KernelSource emit_cpu_tiles(const TileKernel& kernel, const StepPlan& step) {
  using namespace prelude_text;
  return kernel_source(
      {prelude_text::math, narrow, activations, trigonometry, combiners, narrow_vectors, lanes,
       transposes, tile_abi, top_list, strip_lanes, microkernel, strip_operands, strip_products,
       strip_results, end_of_shared_prelude},
      StripEmitter(kernel, step).kernel());
}

}  // namespace dsl::detail
