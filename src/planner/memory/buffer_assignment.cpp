#include "planner/memory/buffer_assignment.hpp"

#include "graph/box.hpp"
#include "graph/build.hpp"
#include "graph/ops/definition.hpp"
#include "graph/sizes/layouts.hpp"

namespace dsl::detail {
namespace {

Operand through(const Operation& view, Operand operand, const Extents& shape) {
  operand.layout = broadcasting(shape, view_strides(view, shape, operand.layout));
  operand.shape = shape;
  return operand;
}

/// `operand` is that of the view's own operand.
Operand seen_as(const Node& view, Operand operand) {
  if (operand.pattern == no_pattern && !view.sparse()) {
    return through(view.operation, operand, view.shape);
  }
  if (view.op() == Op::slice && operand.in_planes) {
    operand.first_plane = operand.first_plane + view.get<attr::Corner>().first.batch;
  } else if (view.op() == Op::slice) {
    operand.layout = view_strides(view.operation, view.shape, operand.layout);
  } else if (view.op() == Op::values && operand.in_planes) {
    // The view's shape gives the entry count.
    operand.layout = {operand.first_plane * view.shape.rows, view.shape.rows, 1, 0};
    operand.in_planes = false;
    operand.first_plane = 0;
  }
  operand.shape = view.shape;
  operand.pattern = view.pattern;
  if (view.shape.batch == 1) operand.layout.batch = 0;
  if (!view.sparse()) operand.layout = broadcasting(view.shape, operand.layout);
  return operand;
}

/// Of a row-major operand.
Operand reshaped_as(Operand operand, const Extents& shape) {
  const Extent offset = operand.layout.offset;
  operand.layout = broadcasting(shape, row_major(shape));
  operand.layout.offset = offset;
  operand.shape = shape;
  return operand;
}

Node stored_as(Node node, DType dtype) {
  node.dtype = dtype;
  return node;
}

}  // namespace

BufferAssignment::BufferAssignment(const Program& program, std::span<const NodeId> outputs,
                                   std::span<const NodeId> roots, const std::vector<bool>& stored,
                                   std::span<const OutputPlacement> placements,
                                   const std::vector<bool>& staged)
    : program_(program), operands_(program.graph.size()) {
  const Graph& graph = program.graph;
  const std::vector<NodeId> nodes = graph.reachable(roots);
  for (const NodeId id : nodes) {
    if (is_value_result(graph, graph[id])) read_further_.insert(graph[id].operands[0]);
  }
  for (std::size_t index = 0; index < placements.size(); ++index) {
    const Node output = stored_as(graph[outputs[index]], program.output_types[index]);
    const std::optional<Target>& target = program.targets[index];
    Node whole = output;
    if (target && target->rows != no_pattern) whole.shape.rows = graph.patterns[target->rows].cols;
    final_outputs_.push_back(add_buffer(Buffer::Role::output, static_cast<int>(index), whole,
                                        target ? &target->layout : nullptr));
    final_outputs_.back().aligned = !target || target->placement == Placement::aligned;
    computed_outputs_.push_back(staged[index] ? add_buffer(Buffer::Role::temporary, none, output)
                                              : final_outputs_.back());
    const auto [id, is_transposed, is_values] = placements[index];
    if (id == none) continue;
    operands_[id] = is_transposed ? transposed(computed_outputs_.back()) : computed_outputs_.back();
    if (is_values)
      operands_[id] = seen_as({{Op::values}, output.dtype, graph[id].shape}, operands_[id]);
    if (const Node& node = graph[id]; is_value_result(graph, node)) {
      further_results(node.operands[0]);
      further_results_[node.operands[0]][node.get<attr::Result>().index - 1] = operands_[id];
    }
  }

  const std::vector<int> readers = graph.reader_counts(roots);
  const auto may_overwrite = [&](NodeId id) {
    return readers[id] == 1 && !graph[id].view() && !is_leaf(graph[id].op()) &&
           !is_arrangement(graph[id].op());
  };
  for (auto id = nodes.rbegin(); id != nodes.rend(); ++id) {
    if (is_arrangement(graph[*id].op())) place_operands(*id, readers);
  }
  for (const NodeId id : nodes) {
    const Node& node = graph[id];
    if (node.op() == Op::paste && may_overwrite(node.operands[0])) {
      operands_[id] = of(node.operands[0]);
    } else if (node.view()) {
      operands_[id] = viewed(node);
    } else if (is_leaf(node.op())) {
      operands_[id] = leaf(node);
      const bool is_input = node.op() == Op::input;
      if (!program.machine.gpu() && !is_input) continue;
      operands_[id].aligned =
          is_input && program.input_placements[buffers.back().slot] == Placement::aligned;
      operands_[id].on_host = !is_input && node.op() != Op::random_key;
    } else if (node.op() == Op::reshape && operands_[id].buffer == none &&
               is_row_major(graph.operand(node).shape, of(node.operands[0]).layout)) {
      operands_[id] = reshaped_as(of(node.operands[0]), node.shape);
    } else if (definition_of(node.op()).makes_solver) {
      operands_[id] = add_buffer(Buffer::Role::solver, none, node);
    } else if (stored[id] && operands_[id].buffer == none) {
      operands_[id] = add_buffer(Buffer::Role::temporary, none, node);
    }
  }
}

Operand BufferAssignment::destination(NodeId id) const {
  const Node& node = program_.graph[id];
  if (!is_merge(node.op())) return of(id);
  const Extents& parts = program_.graph.operand(node).shape;
  return through({node.op() == Op::flatten ? Op::unflatten : Op::split_cols}, of(id), parts);
}

const std::vector<Operand>& BufferAssignment::further_results(NodeId id) {
  const Node& node = program_.graph[id];
  const auto [found, is_new] = further_results_.try_emplace(id);
  const auto types_of = definition_of(node.op()).further_results;
  if (!is_new || types_of == nullptr) return found->second;
  const auto role = node.op() == Op::tiles ? Buffer::Role::temporary : Buffer::Role::further_result;
  for (const auto& [dtype, shape, pattern] : types_of(node)) {
    const bool are_vectors = is_decomposition(node.op()) && dtype != DType::i32;
    if (are_vectors && !read_further_.contains(id)) break;
    found->second.push_back(add_buffer(are_vectors ? Buffer::Role::temporary : role, none,
                                       {{}, dtype, shape, pattern}));
  }
  return found->second;
}

Operand BufferAssignment::realigned_source(const Node& node) {
  Operand source = of(node.operands[0]);
  const auto& [transposes, row, col] = node.get<attr::Realignment>();
  source.index_map = index_map_for({source.pattern, node.pattern, transposes, row, col});
  source.is_transposed = transposes;
  return source;
}

Operand BufferAssignment::listed_source(const Node& gather, PatternId by_columns_of) {
  Operand source = of(gather.operands[1]);
  source.index_map = index_map_for(
      {.from = program_.graph.operand(gather).pattern, .to = by_columns_of, .of_list = true});
  return source;
}

std::vector<Place> BufferAssignment::places_in(NodeId id) const {
  const Graph& graph = program_.graph;
  const Node& node = graph[id];
  if (node.op() == Op::reshape) return {{reshaped_as(of(id), graph.operand(node).shape)}};
  const auto outer = corners_.find(id);
  std::vector<Place> places;
  for (const Box& box : stacked_boxes(graph, node)) {
    Place& place = places.emplace_back(Place{of(id), box.first});
    if (!node.sparse())
      place.region = through({Op::block, attr::Corner{box.first}}, of(id), box.shape);
    if (outer == corners_.end()) continue;
    place.corner.rows += outer->second.rows;
    place.corner.cols += outer->second.cols;
  }
  return places;
}

/// A reshape that has no memory yet will use its operand's.
void BufferAssignment::place_operands(NodeId id, std::span<const int> readers) {
  const Graph& graph = program_.graph;
  const Node& node = graph[id];
  if (operands_[id].buffer == none) {
    if (node.op() == Op::reshape) return;
    operands_[id] = add_buffer(Buffer::Role::temporary, none, node);
  }
  const std::vector<Place> places = places_in(id);
  for (std::size_t position = 0; position < places.size(); ++position) {
    const NodeId part_id = node.operands[position];
    const Node& part = graph[part_id];
    const auto& [region, corner] = places[position];
    if (operands_[part_id].buffer != none || is_leaf(part.op()) || part.view() ||
        part.op() == Op::paste)
      continue;
    if (node.sparse()) {
      // Its entries do not follow each other, so only a stack can write them, and nothing read
      // them.
      if (part.op() != Op::stack || readers[part_id] != 1) continue;
      corners_[part_id] = corner;
    } else if (part.shape != region.shape ||
               (part.op() == Op::reshape && !is_row_major(part.shape, region.layout))) {
      continue;
    }
    operands_[part_id] = region;
  }
}

Operand BufferAssignment::pasted_region(NodeId id) {
  const Node &node = program_.graph[id], &part = program_.graph.operand(node, 1);
  const auto [k, i, j] = pasted_box(program_.graph, node).first;
  Operand region = of(id);
  region.shape = part.shape;
  if (node.sparse()) {
    region.first_plane = k;
    if (part.pattern != node.pattern)
      region.index_map = index_map_for({node.pattern, part.pattern});
  } else {
    region.layout.offset = region.layout.at(k, i, j);
    region.layout = broadcasting(part.shape, region.layout);
  }
  return region;
}

Operand BufferAssignment::temporary_for(const Operand& like) {
  return add_buffer(Buffer::Role::temporary, none,
                    {{}, compute_type(like.dtype), like.shape, like.pattern});
}

int BufferAssignment::index_map_for(const IndexMapFormula& formula) {
  const auto [found, is_new] = index_map_ids_.try_emplace(formula, index_maps.size());
  if (is_new) index_maps.push_back(formula);
  return found->second;
}

Operand BufferAssignment::add_buffer(Buffer::Role role, int slot, const Node& node,
                                     const Strides* layout) {
  Operand operand{static_cast<int>(buffers.size()), node.dtype, node.shape, node.pattern, {}};
  buffers.push_back({role, slot, node.dtype, node.shape, node.pattern});
  if (node.sparse()) {
    operand.layout.row = 1;
    operand.in_planes = true;
  } else {
    operand.layout = broadcasting(node.shape, layout != nullptr ? *layout : row_major(node.shape));
  }
  return operand;
}

Operand BufferAssignment::leaf(const Node& node) {
  if (node.op() == Op::constant) {
    buffers.push_back(
        {Buffer::Role::constant, none, node.dtype, {}, no_pattern, constant_value(node)});
    return {static_cast<int>(buffers.size()) - 1, node.dtype, node.shape, node.pattern, {}};
  }
  if (node.op() == Op::count) {
    const Operand count = add_buffer(Buffer::Role::count, none, node);
    buffers.back().counted = node.get<attr::Count>().of;
    return count;
  }
  const attr::Slot slot = node.get<attr::Slot>();
  const auto index = static_cast<int>(slot.index);
  if (node.op() == Op::input) {
    return add_buffer(Buffer::Role::input, index, stored_as(node, program_.stored_type(slot)),
                      &program_.input_layouts[index]);
  }
  if (node.op() == Op::solver) return add_buffer(Buffer::Role::solver, index, node);
  return add_buffer(node.op() == Op::number ? Buffer::Role::number : Buffer::Role::random_key,
                    index, node);
}

Operand BufferAssignment::viewed(const Node& view) {
  if (view.op() == Op::result)
    return further_results(view.operands[0])[view.get<attr::Result>().index - 1];
  return seen_as(view, of(view.operands[0]));
}

Operand transposed(const Operand& dense) {
  return through({Op::transpose}, dense, {dense.shape.batch, dense.shape.cols, dense.shape.rows});
}

Operand positions_of(const Node& generator) {
  return {none, generator.dtype, generator.shape, no_pattern,
          broadcasting(generator.shape, generator.get<Strides>())};
}

}  // namespace dsl::detail
