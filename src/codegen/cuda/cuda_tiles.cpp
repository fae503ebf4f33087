// A block takes a strip of rows through its tiles, once in each phase. Products come from the
// prelude, and all elementwise work between them is one loop over a thread's share of the tile.
#include <algorithm>
#include <set>

#include "codegen/cuda/cuda_emitter.hpp"
#include "codegen/formulas.hpp"
#include "codegen/prelude_text.hpp"
#include "dsl/errors.hpp"
#include "graph/function_table.hpp"
#include "ir/gpu_tiles.hpp"
#include "ir/monoids.hpp"

namespace dsl::detail {
namespace {

class CudaTileEmitter {
 public:
  CudaTileEmitter(const TileKernel& kernel, const StepPlan& step)
      : step_(step),
        program_(kernel.program),
        values_(program_.values),
        results_(program_.results),
        plan_(kernel, step.operands) {}

  std::string kernel() {
    write_preamble(out_, step_.name, widest_type(program_));
    out_.line("using Tile = StripTile<{}>;", plan_.tile_cols());
    std::set<Function> functions;
    for (const TileValue& value : values_) functions.insert(value.function);
    define_functions(out_, functions);
    const std::vector<std::string> stages = define_stages();

    out_.blank();
    // Without a number of blocks to aim for, the assembler spills registers to fit more of them.
    out_.line(R"(extern "C" __global__ void __launch_bounds__(threads_per_block, {}))",
              plan_.resident_blocks());
    out_.open("tiles(const __grid_constant__ TileArguments<{}> args)", step_.operands.size());
    declare_shared(stages);
    out_.line("const Strip strip(args.domain);");
    declare_operands();
    declare_dots();
    row_values(0, {});
    for (int number = 1; const TilePhase& phase : phases_of(program_)) pass(phase, number++);
    row_results();
    out_.close();
    return out_.text();
  }

 private:
  using Kind = TileValue::Code;
  using Level = TileValue::Level;
  using Output = TileResult::Code;

  int operand_of_result(int place) const {
    return static_cast<int>(step_.operands.size() - results_.size()) + place;
  }
  std::string_view type_of(int id) const { return type_text(values_[id].dtype); }
  std::string_view stored_type(int operand) const {
    const Operand& stored = step_.operands[operand];
    return stored.on_host ? "const double" : type_text(stored.dtype);
  }
  bool is_sparse(int operand) const { return step_.operands[operand].pattern != no_pattern; }

  /// Names the types of all that passes through shared memory.
  std::vector<std::string> define_stages() {
    std::vector<std::string> names;
    const auto define = [&](std::string_view role, int number, const std::string& type) {
      out_.line("using {} = {};", names.emplace_back(fmt::format("{}{}", role, number)), type);
    };
    for (int id = 0; id < std::ssize(values_); ++id) {
      if (values_[id].code == Kind::dot) define("Dots", id, dots_type(id));
    }
    for (int place = 0; place < std::ssize(results_); ++place) {
      const TileResult& result = results_[place];
      if (result.code == Output::product) define("Result", place, product_type(result));
      if (result.code == Output::top)
        define("Result", place, fmt::format("StripTop<Tile, {}>", type_of(result.value)));
    }
    return names;
  }

  std::string dots_type(int id) const {
    const auto [on_tensor_cores, depth, held] = plan_.dots(values_[id]);
    const std::string_view left = stored_type(values_[id].inputs[0]);
    return on_tensor_cores ? fmt::format("TensorDots<Tile, {}, {}, {}>", left, depth, held)
                           : fmt::format("PlainDots<Tile, {}, {}, {}, {}>", type_of(id), depth,
                                         left, stored_type(values_[id].inputs[1]));
  }

  std::string product_type(const TileResult& result) const {
    const auto [on_tensor_cores, width, in_runs] = plan_.product(result);
    return fmt::format("{}Product<Tile, {}, {}, {}>", on_tensor_cores ? "Tensor" : "Plain",
                       on_tensor_cores ? stored_type(result.factor) : type_of(result.value), width,
                       in_runs);
  }

  void declare_shared(const std::vector<std::string>& stages) {
    if (stages.empty()) return;
    out_.open("__shared__ union");
    for (const std::string& stage : stages) out_.line("{0}::Shared of{0};", stage);
    out_.close(" shared;");
  }

  void declare_operands() {
    std::set<int> matrices, positions;
    for (const TileValue& value : values_) {
      if (value.code == Kind::noise || value.code == Kind::band) {
        positions.insert(value.inputs[0]);
      } else {
        matrices.insert(value.inputs.begin(), value.inputs.end());
      }
    }
    for (const TileResult& result : results_) {
      if (result.factor >= 0) matrices.insert(result.factor);
    }
    for (const int place : positions)
      out_.line("const PositionsOperand in{0}(args.operands[{0}], strip);", place);
    for (const int place : matrices) out_.line("const auto in{} = {};", place, matrix(place));
    for (int place = 0; place < std::ssize(results_); ++place)
      out_.line("const auto out{} = {};", place, matrix(operand_of_result(place)));
  }

  std::string matrix(int operand) const {
    const std::string argument = fmt::format("args.operands[{}]", operand);
    const std::string elements =
        step_.operands[operand].on_host
            ? fmt::format("from_host({})", argument)
            : fmt::format("in_memory<{}>({}, strip)", stored_type(operand), argument);
    return is_sparse(operand) ? fmt::format("with_pattern({}, {})", argument, elements) : elements;
  }

  void declare_dots() {
    for (int id = 0; id < std::ssize(values_); ++id) {
      const TileValue& value = values_[id];
      if (value.code != Kind::dot) continue;
      out_.line("Dots{0} dots{0}{{shared.ofDots{0}, strip, in{1}, in{2}}};", id, value.inputs[0],
                value.inputs[1]);
    }
  }

  /// A value in row `r` of the thread's two, at its element `n`.
  std::string element(int id) const {
    const Level level = values_[id].level;
    return fmt::format("v{}{}", id,
                       level == Level::uniform ? ""
                       : level == Level::row   ? "[r]"
                                               : "[n]");
  }

  std::string formula(int id) const {
    const TileValue& value = values_[id];
    std::vector<std::string> operands;
    for (const int operand : value.operands) operands.push_back(element(operand));
    if (plan_.has_rough_exponential(id)) return fmt::format("rough_exp({})", operands[0]);
    if (value.code == Kind::map) return call_text(value.function, operands);
    return fmt::format("{}({})", type_of(id), value.code == Kind::cast ? operands[0] : read(value));
  }

  static std::string read(const TileValue& value) {
    const bool has_rows = value.level == Level::row || value.level == Level::entry;
    const std::string at =
        fmt::format("in{}({}, {})", value.inputs[0], has_rows ? "strip.row(r)" : "0",
                    value.varies_along_row() ? "tile.column(n)" : "0");
    if (value.code == Kind::noise)
      return fmt::format("math::noise(*(const unsigned long long*)args.operands[{}].data, {})",
                         value.inputs[1], at);
    return value.code == Kind::band ? fmt::format("long({}) <= 0", at) : at;
  }

  std::string for_both_rows(int id, const std::string& text) const {
    return fmt::format("per_row([&](int r) -> {} {{ return {}; }})", type_of(id), text);
  }

  /// What is known of the rows once a phase is over. Its maxima and shifts already are.
  void row_values(int number, const TilePhase& phase) {
    for (int id = 0; id < std::ssize(values_); ++id) {
      const TileValue& value = values_[id];
      if (value.phase != number || value.varies_along_row() ||
          std::ranges::count(phase.maxima, id) + std::ranges::count(phase.shifts, id) > 0)
        continue;
      if (value.code == Kind::reduce) {
        out_.line("const auto v{0} = reduction{0}.result();", id);
      } else if (value.level == Level::row) {
        out_.line("const auto v{} = {};", id, for_both_rows(id, formula(id)));
      } else {
        out_.line("const {} v{} = {};", type_of(id), id, formula(id));
      }
    }
  }

  void pass(const TilePhase& phase, int number) {
    out_.blank();
    start_pass(phase);
    out_.open("for_strip_tiles<Tile>(args.domain, strip, [&](const Tile& tile)");
    made_.clear();
    make_tiles(roots_of_maxima(program_, phase));
    for (const int id : phase.maxima) {
      out_.line("raise_maximum<{}>(v{}, tile, {});", combiner_of(values_[id].monoid), id,
                tile_of(values_[id].operands[0]));
    }
    for (const int id : phase.shifts)
      out_.line("const auto rescale{0} = move_shift(v{0}, {1});", id,
                for_both_rows(id, formula(id)));
    make_tiles(roots_of_sums(program_, phase));
    for (const int id : phase.reductions) {
      const TileValue& value = values_[id];
      if (value.relative_to >= 0)
        out_.line("reduction{}.rescale(rescale{});", id, value.relative_to);
      out_.line("reduction{}.add(tile, {});", id, tile_of(value.operands[0]));
    }
    for (const int place : phase.results) add_to_result(place);
    out_.close(");");
    row_values(number, phase);
    for (const int place : phase.results) finish_result(place);
  }

  void start_pass(const TilePhase& phase) {
    for (const int id : phase.maxima) {
      out_.line("auto v{} = {};", id,
                for_both_rows(id, fmt::format("{}::identity", combiner_of(values_[id].monoid))));
    }
    for (const int id : phase.shifts)
      out_.line("auto v{} = {};", id, for_both_rows(id, formula(id)));
    for (const int id : phase.reductions) {
      out_.line("RowReduction<{}, {}> reduction{};", combiner_of(values_[id].monoid), type_of(id),
                id);
    }
    for (const int place : phase.results) {
      const Output code = results_[place].code;
      if (code == Output::product) out_.line("Result{0} result{0};", place);
      if (code == Output::top) out_.line("Result{0} result{0}(out{0}, strip);", place);
    }
  }

  /// A value that is the same along its row is copied out to a whole tile where one is needed.
  std::string tile_of(int id) const {
    return fmt::format("{}{}", values_[id].varies_along_row() ? "v" : "spread", id);
  }

  /// Unrolling keeps a tile in registers. A long formula hardly gains, and takes seconds to
  /// compile.
  bool is_worth_unrolling(const std::vector<int>& ids) const {
    constexpr double most_cost = 64;
    double cost = 0;
    for (const int id : ids) cost += info_of(values_[id].function).cost;
    return cost <= most_cost;
  }

  void make_tiles(const std::vector<int>& roots) {
    std::vector<int> needed = values_along_row(program_, roots, made_), in_loop;
    for (const int id : roots) {
      if (!values_[id].varies_along_row()) needed.push_back(id);
    }
    for (const int id : needed) {
      if (std::ranges::count(made_, id) > 0) continue;
      made_.push_back(id);
      const TileValue& value = values_[id];
      if (value.code == Kind::dot) {
        out_.line("auto v{0} = dots{0}(tile);", id);
      } else if (value.code == Kind::load && value.fills_tile() && is_sparse(value.inputs[0])) {
        out_.line("auto v{} = in{}.load<{}>(strip, tile);", id, value.inputs[0], type_of(id));
      } else {
        out_.line("Tile::Values<{}> {};", type_of(id), tile_of(id));
        in_loop.push_back(id);
      }
    }
    if (in_loop.empty()) return;
    out_.line("#pragma unroll{}", is_worth_unrolling(in_loop) ? "" : " 1");
    out_.open("for (int n = 0; n < Tile::size; ++n)");
    out_.line("const int r = side_of(n);");
    for (const int id : in_loop) {
      out_.line("{}[n] = {};", tile_of(id),
                values_[id].varies_along_row() ? formula(id) : element(id));
    }
    out_.close();
  }

  void add_to_result(int place) {
    const TileResult& result = results_[place];
    const std::string values = tile_of(result.value);
    if (result.relative_to >= 0)
      out_.line("result{}.rescale(rescale{});", place, result.relative_to);
    if (result.code == Output::product) {
      out_.line("result{0}.add(shared.ofResult{0}, strip, tile, {1}, in{2});", place, values,
                result.factor);
    } else if (result.code == Output::top) {
      out_.line("result{0}.add(shared.ofResult{0}, tile, {1});", place, values);
    } else if (result.code == Output::sample) {
      out_.line("out{}.store(strip, tile, {});", place, values);
    } else {
      throw Error("internal error: a transposed product was planned for a GPU's tiles");
    }
  }

  void finish_result(int place) {
    const TileResult& result = results_[place];
    if (result.code != Output::product) return;
    out_.line("result{0}.store(out{0}, strip, {1});", place,
              for_both_rows(result.value, result.scale >= 0 ? element(result.scale) : "1"));
  }

  void row_results() {
    for (int place = 0; place < std::ssize(results_); ++place) {
      const TileResult& result = results_[place];
      if (result.code != Output::row) continue;
      out_.line("out{}.store_rows(strip, {});", place,
                for_both_rows(result.value, element(result.value)));
    }
  }

  const StepPlan& step_;
  const TileProgram& program_;
  const std::vector<TileValue>& values_;
  const std::vector<TileResult>& results_;
  GpuTiles plan_;
  std::vector<int> made_;  ///< for the current tile
  CodeWriter out_;
};

}  // namespace

KernelSource emit_cuda_tiles(const TileKernel& kernel, const StepPlan& step) {
  using namespace prelude_text;
  const bool tensor = GpuTiles(kernel, step.operands).uses_tensor_cores();
  return kernel_source(
      {gpu_abi, prelude_text::math, narrow, activations, trigonometry, combiners, gpu_group,
       tile_abi, top_list, gpu_strip, gpu_tile_operands, gpu_staging, gpu_tile_products,
       gpu_tile_top, tensor ? gpu_ptx : "", tensor ? gpu_tensor_cores : ""},
      CudaTileEmitter(kernel, step).kernel());
}

}  // namespace dsl::detail
