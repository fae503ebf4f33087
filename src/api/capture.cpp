#include "api/capture.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "api/machines.hpp"
#include "api/tensors/tensors.hpp"
#include "dsl/errors.hpp"
#include "graph/ops/definition.hpp"
#include "graph/sizes/layouts.hpp"
#include "graph/sizes/shapes.hpp"
#include "planner/lowering/vendor_products.hpp"
#include "runtime/patterns/lists.hpp"
#include "runtime/patterns/tile_map.hpp"

namespace dsl::detail {
namespace {

/// An input's kind of leaf is its `DType`.
enum LeafKind : std::int8_t { argument_leaf = -1, pattern_leaf = -2 };

/// A sparse tensor's values always follow each other, so its layout says nothing.
Layout planned_layout(const Term& tensor) {
  return tensor.array.pattern ? Layout{} : broadcasting(tensor.type.shape, tensor.array.layout);
}

/// Such a tensor may be read on any device.
bool is_host_scalar(const Term& tensor) {
  return tensor.type.kind == Kind::scalar && tensor.array.device.is_cpu();
}

/// Rounds up coarsely, so that like graphs share a plan. The lower classes leave room for the rows
/// of a product and of a sum to stay within an unblocked sum.
Index length_class(Index length) {
  for (const Index bound : {Index{128}, longest_unblocked_sum / 4, longest_unblocked_sum}) {
    if (length <= bound) return bound;
  }
  return max_index;
}

/// Bounds on the longest row and column. Powers of two serve to size a sparse product, and
/// otherwise only the choice of cuSPARSE depends on them.
std::array<Index, 2> longest_lines(const Pattern& pattern, const Machine& machine,
                                   bool fears_skew) {
  const auto power_above = [](Index length) {
    return static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(length)));
  };
  if (fears_skew)
    return {power_above(pattern.longest_row()), power_above(pattern.longest_column_bound())};
  if (!machine.gpu() || std::max(pattern.rows(), pattern.cols()) <= longest_unblocked_sum)
    return {max_index, max_index};
  return {length_class(pattern.longest_row()), length_class(pattern.longest_column_bound())};
}

Index code_of(const Term& term) {
  return static_cast<Index>(term.operation.op) | static_cast<Index>(term.operation.function) << 8 |
         static_cast<Index>(term.type.dtype) << 16 | static_cast<Index>(term.type.kind) << 24 |
         Index{term.operation.core_op} << 32 | Index{term.operation.order} << 40 |
         std::ssize(term.operands) << 42;
}

Shape corner_of(const Term& term) {
  const auto* block = std::get_if<attr::Block>(&term.operation.attributes);
  return block != nullptr ? Shape{0, block->row, block->col} : Shape{0, 0, 0};
}

}  // namespace

// Nodes have compute types, so a cast to 16 bits is a rounding.
NodeId add_written_node(Program& program, const Term& term, NodeList operands) {
  const auto extents = [&](const Shape& of) {
    return program.symbols ? program.symbols->extents(of) : Extents(of);
  };
  const auto add = [&](const WrittenOperation& operation, DType dtype) {
    const WrittenNode node{operation,  dtype,    extents(term.type.shape),
                           no_pattern, operands, extents(corner_of(term))};
    return program.written.add_inferring(program.graph.patterns, node, is_sparse(term.type.kind));
  };
  const DType stored = term.type.dtype;
  if (term.operation.op == WrittenOp::cast && is_narrow(stored)) {
    const DType from = program.written[operands[0]].dtype;
    operands = {add(
        {WrittenOp::map, stored == DType::bf16 ? Function::to_bfloat16 : Function::to_half}, from)};
    if (from == compute_type(stored)) return operands[0];
  }
  return add(term.operation, compute_type(stored));
}

namespace {

/// Whether both write some rows of one tensor, and none the same.
bool write_other_rows(const Output& a, const Output& b) {
  const Term &x = *a.target, &y = *b.target;
  if (!a.rows || !b.rows || x.array.data != y.array.data || x.array.layout != y.array.layout ||
      x.type.dtype != y.type.dtype || x.type.shape != y.type.shape)
    return false;
  return !share_an_index(*a.rows->array.pattern, *b.rows->array.pattern);
}

}  // namespace

void check_apart(std::span<const Output> outputs, std::span<const Term* const> targets) {
  const OverlapSearch search(targets);
  for (int index = 1; index < std::ssize(targets); ++index) {
    if (targets[index] == nullptr) continue;
    for (const int earlier : search.candidates(*targets[index])) {
      if (earlier < index && overlap(*targets[earlier], *targets[index]) &&
          !write_other_rows(outputs[earlier], outputs[index]))
        throw Error(fmt::format("the targets of assignments {} and {} overlap", earlier, index));
    }
  }
}

std::size_t Capture::LeafHash::operator()(const LeafIdentity& identity) const {
  std::size_t hash = 0;
  for (const Index word : identity) hash = hash * 31 + static_cast<std::size_t>(word);
  return hash;
}

Capture::Capture(std::span<const Output> outputs, const Options& options, Use use, Widths widths)
    : use_(use), widen_beyond_(widths == Widths::safe ? most_narrow_entries.load() : none) {
  has_gradient_ =
      std::ranges::any_of(outputs, [](const Output& output) { return output.value->has_gradient; });
  entries_.reserve(16);
  key_.reserve(160);
  key_.insert(key_.end(), {static_cast<Index>(options.lowering), options.rewrite ? 1 : 0,
                           static_cast<Index>(use), widen_beyond_, std::ssize(outputs)});
  for (const Output& output : outputs) outputs_.push_back(add_graph(output.value.get()));
  for (const Output& output : outputs) {
    if (output.rows) add_graph(output.rows.get());
  }
  key_.push_back(none);
  key_.insert(key_.end(), outputs_.begin(), outputs_.end());
  add_targets(outputs);
  note_machine(options);
}

void Capture::add_size(Index size) {
  if (is_symbol_sized(size)) size_places_.push_back(key_.size());
  key_.push_back(size);
}

Capture::Family Capture::family() const {
  Family family;
  std::vector<Index> words;
  words.reserve(key_.size() + 4 * entries_.size());
  words.assign(key_.begin(), key_.end());
  boost::container::flat_map<Index, Index> places;
  places.reserve(32);
  // The key keeps which sizes are equal, and the class of each extent.
  const auto without_value = [&](Index size) {
    if (!is_symbol_sized(size)) return size;
    const auto [found, is_new] = places.try_emplace(size, std::ssize(places));
    if (is_new) family.sizes.push_back(size);
    return size < 0 ? found->second - max_index : max_index - found->second;
  };
  for (const Entry& entry : entries_) {
    const auto& [batch, rows, cols] = entry.term->type.shape;
    for (const Index extent : {batch, rows, cols}) words.push_back(without_value(extent));
  }
  for (const Index extent : family.sizes) words.push_back(rounded_to_class(extent));
  for (const std::size_t place : size_places_) words[place] = without_value(key_[place]);
  family.key.assign(reinterpret_cast<const char*>(words.data()), words.size() * sizeof(Index));
  return family;
}

int Capture::add_graph(const Term* root) {
  ShortList<const Term*> pending = {root};
  while (!pending.empty()) {
    const Term* term = pending.back();
    const auto waiting = std::ranges::find_if(
        term->operands, [&](const TermPtr& operand) { return !places_.contains(operand.get()); });
    if (waiting != term->operands.end()) {
      pending.push_back(waiting->get());
      continue;
    }
    pending.pop_back();
    if (places_.try_emplace(term, entries_.size()).second) add_entry(term);
  }
  return places_[root];
}

void Capture::add_entry(const Term* term) {
  Entry& entry = entries_.emplace_back(Entry{term});
  key_.push_back(code_of(*term));
  if (term->operation.op == WrittenOp::input) return add_input(entry);
  if (term->array.pattern) {
    if (term->array.device.is_cuda()) note_device(*term);
    key_.push_back(entry.slot = entry.pattern = add_pattern(*term));
    add_size(term->type.shape.rows);
    add_size(term->type.shape.cols);
    return;
  }
  if (term->operands.empty()) {
    const auto [slot, is_new] = slot_for(
        {argument_leaf, static_cast<Index>(term->argument.identity)}, bindings_.arguments.size());
    if (is_new) bindings_.arguments.push_back(term);
    key_.push_back(entry.slot = slot);
    return;
  }
  for (const TermPtr& operand : term->operands)
    key_.push_back(entry.operands.emplace_back(places_[operand.get()]));
  const WrittenAttributes& attributes = term->operation.attributes;
  if (!std::holds_alternative<attr::None>(attributes)) {
    const attr::Words words = words_of(without_extents(attributes));
    key_.insert(key_.end(), words.begin(), words.end());
    add_size(term->type.shape.batch);
    add_size(term->type.shape.rows);
    add_size(term->type.shape.cols);
    add_size(corner_of(*term).rows);
    add_size(corner_of(*term).cols);
  }
  note_sparse_product(entry);
  note_dense_product(entry);
}

void Capture::note_dense_product(Entry& entry) {
  const Term& term = *entry.term;
  // One entry of each row, as a label picks, fills no tile.
  if (term.operation.op == WrittenOp::mask && term.operands[1]->operation.op == WrittenOp::indices)
    return;
  if (term.operation.op == WrittenOp::product) {
    entry.holds_dense_product = std::ranges::none_of(
        term.operands, [](const TermPtr& of) { return is_sparse(of->type.kind); });
  } else {
    entry.holds_dense_product = std::ranges::any_of(entry.operands, [&](int operand) {
      const Shape &own = term.type.shape, &theirs = entries_[operand].term->type.shape;
      return entries_[operand].holds_dense_product &&
             std::minmax(own.rows, own.cols) == std::minmax(theirs.rows, theirs.cols);
    });
  }
  masks_dense_product_ |= entry.holds_dense_product && is_sparse(term.type.kind);
}

MaskClass Capture::class_of(const Pattern& pattern) const {
  const bool is_implicit = pattern.band() != nullptr;
  if ((!is_implicit && !masks_dense_product_) || !suits_tiles(pattern)) return MaskClass::scattered;
  return is_implicit ? MaskClass::implicit : MaskClass::tiled;
}

void Capture::note_sparse_product(Entry& entry) {
  const WrittenOp op = entry.term->operation.op;
  const bool reads_one = std::ranges::any_of(
      entry.operands, [&](int operand) { return entries_[operand].multiplies_patterns; });
  const Footprint footprint = footprint_of(op);
  const bool passes_it_on = footprint == Footprint::copy || footprint == Footprint::transposed;
  const auto is_dense = [](const TermPtr& of) { return !is_sparse(of->type.kind); };
  const bool masks_it =
      footprint == Footprint::selection || footprint == Footprint::diagonal ||
      (op == WrittenOp::dot && std::ranges::none_of(entry.term->operands, is_dense));
  entry.multiplies_patterns =
      (op == WrittenOp::product && is_sparse(entry.term->type.kind)) || (reads_one && passes_it_on);
  fears_skew_ |= reads_one && !passes_it_on && !masks_it;
}

int Capture::add_pattern(const Term& leaf) {
  const PatternPtr& pattern = leaf.array.pattern;
  const auto [slot, is_new] =
      slot_for({pattern_leaf, static_cast<Index>(pattern->identity())}, bindings_.patterns.size());
  if (is_new) {
    bindings_.patterns.push_back(pattern);
    lists_.push_back(false);
  }
  // A list's length says how many entries it has.
  const bool is_list = leaf.operation.op == WrittenOp::indices;
  if (is_list) lists_[slot] = true;
  key_.push_back((is_list ? 0 : size_class(pattern->entries()) * 2) + (pattern->wide() ? 1 : 0));
  return slot;
}

void Capture::add_input(Entry& entry) {
  const Term& tensor = *entry.term;
  check_not_distributed("this call", tensor);
  if (!is_host_scalar(tensor)) note_device(tensor);
  if (tensor.array.pattern) entry.pattern = add_pattern(tensor);

  const Shape& shape = tensor.type.shape;
  const Layout layout = planned_layout(tensor);
  // A gradient must tell tensors apart even where their memory is the same.
  const Origin& origin = tensor.array.origin;
  const Shape first = has_gradient_ ? origin.first : Shape{};
  const LeafIdentity identity = {static_cast<Index>(tensor.type.dtype),
                                 reinterpret_cast<Index>(tensor.array.data),
                                 entry.pattern,
                                 shape.batch,
                                 shape.rows,
                                 shape.cols,
                                 layout.batch,
                                 layout.row,
                                 layout.col,
                                 has_gradient_ ? static_cast<Index>(origin.identity) : 0,
                                 first.batch,
                                 first.rows,
                                 first.cols};
  const auto [slot, is_new] = slot_for(identity, bindings_.inputs.size());
  if (is_new) bindings_.inputs.push_back(&tensor);
  key_.push_back(entry.slot = slot);
  key_.push_back(entry.pattern);
  for (const Index size :
       {shape.batch, shape.rows, shape.cols, layout.batch, layout.row, layout.col})
    add_size(size);
}

std::pair<int, bool> Capture::slot_for(const LeafIdentity& identity, std::size_t next) {
  const auto [found, is_new] = slots_.try_emplace(identity, static_cast<int>(next));
  return {found->second, is_new};
}

void Capture::add_targets(std::span<const Output> outputs) {
  for (const Output& output : outputs) bindings_.targets.push_back(output.target.get());
  const bool writes = std::ranges::any_of(bindings_.targets, std::identity());
  const OverlapSearch inputs({bindings_.inputs.data(), writes ? bindings_.inputs.size() : 0});
  for (const Output& output : outputs) add_target(output, inputs);
  if (writes) check_apart(outputs, {bindings_.targets.data(), bindings_.targets.size()});
}

void Capture::add_target(const Output& output, const OverlapSearch& inputs) {
  const Term* const target = output.target.get();
  key_.push_back(target != nullptr ? 1 : 0);
  if (target == nullptr) return;

  note_device(*target);
  const Layout layout = planned_layout(*target);
  Target& planned = targets_.emplace_back(Target{layout, {}});
  for (const Index size : {layout.batch, layout.row, layout.col}) add_size(size);
  if (output.rows) planned.rows = entries_[places_[output.rows.get()]].pattern;
  key_.push_back(planned.rows);
  for (const int slot : inputs.overlapping(*target)) {
    const Term& input = *bindings_.inputs[slot];
    const bool same_origin =
        input.array.data == target->array.data && input.type.dtype == target->type.dtype;
    planned.aliases.push_back({slot, same_origin});
    key_.push_back(slot * 2 + (same_origin ? 1 : 0));
  }
  key_.push_back(none);
}

void Capture::note_device(const Term& tensor) {
  const Device device = tensor.array.device;
  if (has_device_ && device != bindings_.device) {
    throw DeviceError(fmt::format("{} is on {}, but other operands are on {}",
                                  name_or(tensor, "an operand"), to_string(device),
                                  to_string(bindings_.device)));
  }
  bindings_.device = device;
  has_device_ = true;
}

void Capture::note_machine(const Options& options) {
  const Device device = bindings_.device;
  machine_ = options.target.empty() ? backend_for(device).machine() : machine_named(options.target);
  key_.insert(key_.end(), {device.is_cpu() ? none : device.ordinal(), machine_.architecture});
  for (std::size_t slot = 0; slot < lists_.size(); ++slot) {
    if (lists_[slot]) continue;
    for (const Index length : longest_lines(*bindings_.patterns[slot], machine_, fears_skew_))
      key_.push_back(length);
    key_.push_back(static_cast<Index>(class_of(*bindings_.patterns[slot])));
  }
  for (const Term* input : bindings_.inputs)
    key_.push_back(static_cast<Index>(placement_of(*input)));
  if (!machine_.gpu()) return;
  auto planned = targets_.begin();
  for (const Term* target : bindings_.targets) {
    if (target == nullptr) continue;
    planned->placement = placement_of(*target);
    key_.push_back(static_cast<Index>(planned++->placement));
  }
}

Placement Capture::placement_of(const Term& tensor) const {
  if (tensor.array.device != bindings_.device) return Placement::unaligned;  // a scalar's copy
  const auto address = reinterpret_cast<std::uintptr_t>(tensor.array.data);
  if (machine_.gpu())
    return address % vendor_alignment == 0 ? Placement::aligned : Placement::unaligned;
  // Only prefetching differs, so what stays in a cache is not worth a plan of its own.
  constexpr Index line_bytes = 64, most_cached_elements = 1 << 18;
  const bool straddles_lines = address % line_bytes != 0 && !is_sparse(tensor.type.kind) &&
                               tensor.type.shape.cols > 1 &&
                               element_count(tensor.type.shape) > most_cached_elements;
  return straddles_lines ? Placement::unaligned : Placement::aligned;
}

Program Capture::program() const {
  Program program;
  program.machine = machine_;
  program.use = use_;
  program.symbols = std::make_shared<Symbols>(family().sizes);
  Symbols& symbols = *program.symbols;
  Graph& graph = program.graph;
  if (widen_beyond_ != none) graph.patterns.widen_patterns_that_may_exceed(widen_beyond_);
  // The inputs' patterns come first, so that their ids are their slots.
  for (const PatternPtr& pattern : bindings_.patterns) {
    if (lists_[graph.patterns.size()]) {
      graph.patterns.input_list(symbols.extent(pattern->rows()), symbols.extent(pattern->cols()),
                                pattern->wide());
      continue;
    }
    const auto [row, column] = longest_lines(*pattern, machine_, fears_skew_);
    graph.patterns.input(symbols.extent(pattern->rows()), symbols.extent(pattern->cols()),
                         size_class(pattern->entries()), pattern->wide(),
                         {static_cast<double>(row), static_cast<double>(column)},
                         class_of(*pattern));
  }
  for (const Term* input : bindings_.inputs) {
    program.input_types.push_back(input->type.dtype);
    program.input_layouts.push_back(symbols.strides(planned_layout(*input)));
    program.input_placements.push_back(placement_of(*input));
  }

  std::vector<NodeId>& nodes = program.term_nodes;
  for (const Entry& entry : entries_) {
    const Term& term = *entry.term;
    NodeList operands;
    for (const int operand : entry.operands) operands.push_back(nodes[operand]);
    nodes.push_back(operands.empty()
                        ? program.written.add({{term.operation.op, attr::Slot{entry.slot}},
                                               compute_type(term.type.dtype),
                                               symbols.extents(term.type.shape),
                                               entry.pattern})
                        : add_written_node(program, term, operands));
  }

  auto target = targets_.begin();
  for (std::size_t index = 0; index < outputs_.size(); ++index) {
    program.outputs.push_back(nodes[outputs_[index]]);
    program.output_types.push_back(entries_[outputs_[index]].term->type.dtype);
    std::optional<Target>& planned = program.targets.emplace_back();
    if (bindings_.targets[index] == nullptr) continue;
    planned = *target++;
    planned->layout = symbols.strides(planned->layout);
  }
  return program;
}

Labels Capture::labels(const Program& program) const {
  Labels labels;
  for (std::size_t index = 0; index < entries_.size(); ++index) {
    const std::string& name = entries_[index].term->name;
    if (!name.empty()) labels.names.try_emplace(program.term_nodes[index], name);
  }
  for (const Term* argument : bindings_.arguments)
    labels.numbers.push_back(argument->argument.number);
  for (const Term* target : bindings_.targets)
    labels.targets.push_back(target != nullptr ? target->name : "");
  return labels;
}

}  // namespace dsl::detail
