#include "planner/tiles/tile_builder.hpp"

#include <algorithm>
#include <map>

#include "dsl/errors.hpp"
#include "graph/build.hpp"
#include "graph/repeats.hpp"
#include "planner/tiles/tile_values.hpp"

namespace dsl::detail {
namespace {

class TileBuilder {
 public:
  TileBuilder(Graph& graph, const Streaming& streaming, std::span<const int> ready_at,
              const TileGroup& group, std::vector<NodeId>& forms)
      : graph_(graph), streaming_(streaming), ready_at_(ready_at), group_(group), forms_(forms) {}

  void build() {
    const DType dtype = graph_[group_.drains.front().id].dtype;
    inputs_ = {constant(graph_, dtype, 1, group_.mask.shape, group_.mask.pattern)};
    std::vector<TileResult> results;
    results.reserve(group_.drains.size());
    for (const Drain& drain : group_.drains) results.push_back(result_for(drain));

    auto computation = std::make_shared<TiledComputation>();
    computation->program = values_.finished(std::move(results));
    for (const Drain& drain : std::span(group_.drains).subspan(1))
      computation->further_results.push_back(graph_[drain.id].type());
    const auto [first_dtype, shape, pattern] = graph_[group_.drains.front().id].type();
    const NodeId node = graph_.add(
        {{Op::tiles, attr::Tiles{computation.get()}}, first_dtype, shape, pattern, inputs_});
    graph_.tiled_computations.push_back(std::move(computation));
    for (int index = 0; const Drain& drain : group_.drains) {
      forms_[drain.id] = index == 0 ? node : further_result(graph_, node, index);
      ++index;
    }
  }

 private:
  using Code = TileValue::Code;
  using Level = TileValue::Level;

  TileResult result_for(const Drain& drain) {
    const Node& node = graph_[drain.id];
    if (drain.code == TileResult::Code::row)
      return values_.result(drain.code, value_of({drain.id}));
    const int matrix = value_of(drain.matrix(graph_));
    return values_.result(drain.code, matrix,
                          node.op() == Op::product ? input({node.operands[1]}) : -1);
  }

  int value_of(Oriented node) {
    if (const auto found = known_.find(node); found != known_.end()) return found->second;
    const bool is_computed = streaming_.inlined[node.id] || ready_at_[node.id] > group_.stage;
    const int value = is_computed ? computed(node) : load(input(node));
    return known_[node] = value;
  }

  int computed(Oriented at) {
    const Node& node = graph_[at.id];
    const auto operand = [&](std::size_t position = 0) {
      return value_of({node.operands[position], at.flipped});
    };
    switch (node.op()) {
      case Op::constant: return number(node.dtype, constant_value(node));
      case Op::band: return values_.add({Code::band, Level::entry, node.dtype, {}, {input(at)}});
      case Op::noise:
        return values_.add(
            {Code::noise, Level::entry, node.dtype, {}, {input(at), input({node.operands[0]})}});
      case Op::product: return dot(node, at.flipped);
      case Op::transpose: return value_of({node.operands[0], !at.flipped});
      case Op::sample: return operand();
      case Op::dense:
      case Op::realign: return filled_with_zeros(node, at.flipped);
      case Op::cast: return values_.cast(node.dtype, operand());
      case Op::reduce: return values_.reduce(node.get<Reduction>().monoid, operand());
      default: break;
    }
    if (node.op() != Op::map)
      throw Error("internal error: a tile kernel cannot hold " + name_of(node.operation));
    TileValue::List operands;
    for (std::size_t position = 0; position < node.operands.size(); ++position)
      operands.push_back(operand(position));
    return values_.map(node.operation.function, operands);
  }

  int dot(const Node& product, bool flipped) {
    TileValue::List factors = {input({product.operands[0]}), input({product.operands[1], true})};
    if (flipped) std::swap(factors[0], factors[1]);
    return values_.add({Code::dot, Level::entry, product.dtype, {}, factors});
  }

  /// A sparse node is computed for the whole tile, so its value outside its pattern is arbitrary.
  int filled_with_zeros(const Node& node, bool flipped) {
    const Oriented source{node.operands[0], flipped};
    const PatternId pattern = graph_[source.id].pattern;
    if (!streaming_.inlined[source.id] || graph_[source.id].op() == Op::constant)
      return load(input(source));
    if (node.sparse() && graph_.patterns.is_subset(node.pattern, pattern)) return value_of(source);
    const NodeId ones = ones_at(graph_, node.dtype, pattern);
    return values_.map(Function::where, {load(place_of(flipped ? transposed(graph_, ones) : ones)),
                                         value_of(source), number(node.dtype, 0)});
  }

  int number(DType dtype, double value) { return load(place_of(constant(graph_, dtype, value))); }

  int load(int place) {
    const Node& node = graph_[inputs_[place]];
    const bool has_rows = node.shape.rows != 1, has_cols = node.shape.cols != 1;
    const Level level = has_cols ? (has_rows ? Level::entry : Level::column)
                                 : (has_rows ? Level::row : Level::uniform);
    return values_.add({Code::load, level, node.dtype, {}, {place}});
  }

  int input(Oriented old) {
    NodeId id = forms_[old.id];
    for (; graph_[id].op() == Op::transpose; id = graph_[id].operands[0])
      old.flipped = !old.flipped;
    id = without_repeats(graph_, id);
    return place_of(old.flipped ? transposed(graph_, id) : id);
  }

  int place_of(NodeId id) {
    if (std::ranges::count(inputs_, id) == 0) inputs_.push_back(id);
    return static_cast<int>(std::ranges::find(inputs_, id) - inputs_.begin());
  }

  Graph& graph_;
  const Streaming& streaming_;
  std::span<const int> ready_at_;
  const TileGroup& group_;
  std::vector<NodeId>& forms_;

  NodeList inputs_;
  TileValues values_;
  std::map<Oriented, int> known_;
};

}  // namespace

void build_tiles(Graph& graph, const Streaming& streaming, std::span<const int> ready_at,
                 const TileGroup& group, std::vector<NodeId>& forms) {
  TileBuilder(graph, streaming, ready_at, group, forms).build();
}

}  // namespace dsl::detail
