#include "planner/fusion/sweep_builder.hpp"

#include <algorithm>
#include <map>

#include "dsl/errors.hpp"
#include "graph/ops/definition.hpp"
#include "graph/sizes/shapes.hpp"
#include "planner/fusion/sweep_values.hpp"

namespace dsl::detail {
namespace {

using Code = Value::Code;

/// Where in the sweep a node is wanted: what indexes its rows and its columns.
struct Site {
  Coordinate row = Coordinate::fixed;
  Coordinate col = Coordinate::fixed;

  auto operator<=>(const Site&) const = default;
};

Level level_of(const Access& access) {
  const bool by_entry = access.uses(Coordinate::column) || access.uses(Coordinate::entry) ||
                        access.uses(Coordinate::mapped);
  if (access.uses(Coordinate::feature)) return by_entry ? Level::gathered : Level::features;
  if (by_entry) return Level::entry;
  return access.uses(Coordinate::row) ? Level::row : Level::uniform;
}

/// Purely elementwise work on contiguous operands is one long row, which vectorizes whatever the
/// shape. The builder tries these in turn, and notices if an operand rules one out.
enum class Flatness : std::uint8_t { with_batch, each_matrix, down_columns, rows };

class SweepBuilder {
 public:
  SweepBuilder(const Graph& graph, const Fusion& fusion, const Group& group,
               BufferAssignment& assignment, Flatness flatness)
      : graph_(graph),
        fusion_(fusion),
        group_(group),
        assignment_(assignment),
        flatness_(flatness),
        values_(sweep_.values) {
    step_.nodes = group.nodes;
    sweep_.dtype = graph[group.nodes.front()].dtype;
    sweep_.in_blocks = std::ranges::any_of(group.nodes, [&](NodeId id) {
      return graph[id].op() == Op::spmm && graph[id].get<attr::Gathering>().in_blocks;
    });
    Domain& domain = sweep_.domain = group.domain;
    domain.full_rows = domain.pattern != no_pattern &&
                       graph.patterns.stats(domain.pattern).entries >= 32 * domain.rows.bound();
  }

  std::optional<StepPlan> build() {
    if (flat() && !flatten_domain()) return {};
    for (const NodeId id : group_.nodes) {
      const Node& node = graph_[id];
      if (node.is(reductions::col_sum) || node.op() == Op::gram) {
        sum_columns(id);
        continue;
      }
      owned_[id] = node.scalar() && node.op() == Op::map ? scalar_arithmetic(node)
                                                         : compute(node, site_of(node));
      if (fusion_.stored[id]) store(id);
    }
    if (!contiguous_) return {};
    complete(sweep_);
    std::ranges::sort(step_.nodes);
    step_.nodes.erase(std::unique(step_.nodes.begin(), step_.nodes.end()), step_.nodes.end());
    return std::move(step_);
  }

 private:
  bool flat() const { return flatness_ != Flatness::rows; }

  bool flatten_domain() {
    for (const NodeId id : group_.nodes) {
      const Node& node = graph_[id];
      if (node.op() != Op::map && node.op() != Op::cast && node.op() != Op::realign &&
          node.op() != Op::gather && !node.is_total())
        return false;
      const Node& swept = node.is_total() ? graph_.operand(node) : node;
      if (swept.scalar()) continue;
      if (flat_node_ == nullptr) flat_node_ = &swept;
      if (swept.shape.cols != flat_node_->shape.cols || swept.pattern != flat_node_->pattern) {
        return false;
      }
    }
    if (flat_node_ == nullptr) return false;
    Domain& domain = sweep_.domain;
    const bool with_batch = flatness_ == Flatness::with_batch;
    if (flat_node_->sparse()) {
      domain = {Domain::Entries::values, flat_node_->pattern, domain.batch, 1, 0, true};
      return flatness_ == Flatness::each_matrix;
    }
    const Extent length = element_count(
        Extents{with_batch ? domain.batch : Extent(1), domain.rows, flat_node_->shape.cols});
    domain = {
        Domain::Entries::grid, no_pattern, with_batch ? Extent(1) : domain.batch, 1, length, true};
    return true;
  }

  /// The operand as one row, indexed by the column of the flat grid.
  Access flat_access(Operand operand, Site site) {
    Extents shape = flat_node_->shape;
    Strides layout = operand.layout;
    if (flatness_ == Flatness::down_columns) {
      std::swap(shape.rows, shape.cols);
      std::swap(layout.row, layout.col);
    }
    const bool sparse = operand.pattern != no_pattern;
    const Extent step = sparse || shape.cols == 1 ? layout.row : layout.col;
    const bool rows_follow = sparse || shape.rows == 1 || layout.row == shape.cols * step;
    const bool transposed = site.row == Coordinate::column || site.row == Coordinate::feature ||
                            site.col == Coordinate::row;
    contiguous_ &= rows_follow && !transposed && (sparse || !flat_node_->sparse() || step == 0);
    if (flatness_ == Flatness::with_batch && group_.domain.batch > 1) {
      contiguous_ &= layout.batch == saturating_product(shape.rows, shape.cols) * step &&
                     !(shape.rows == 1 && shape.cols == 1);
    }
    operand.layout.col = step;
    operand.layout.row = 0;
    return {add_operand(operand), Coordinate::fixed,
            step == 0 && site == Site{} ? Coordinate::fixed : Coordinate::column};
  }

  bool runs_along_entries(const Node& node) const {
    return node.sparse() || (node.shape.cols > max_features && !sweep_.in_blocks) ||
           (flat() && !node.scalar());
  }

  Span features_of(const Node& node) {
    return node.shape.cols == 1 ? Span{Level::row} : sweep_.features(node.shape.cols);
  }

  Span span_of(const Node& node) {
    return runs_along_entries(node) ? Span{Level::entry} : features_of(node);
  }

  /// Where a node is when the sweep is at its own row.
  Site site_of(const Node& node) const {
    if (node.scalar()) return {};
    return {Coordinate::row, runs_along_entries(node) ? Coordinate::column : Coordinate::feature};
  }

  int add_operand(const Operand& operand) {
    const auto found = std::ranges::find(step_.operands, operand);
    if (found != step_.operands.end()) return static_cast<int>(found - step_.operands.begin());
    step_.operands.push_back(operand);
    return static_cast<int>(step_.operands.size()) - 1;
  }

  Access access(const Operand& operand, Site site) {
    if (operand.shape.rows == 1 && site.row != Coordinate::column) site.row = Coordinate::fixed;
    if (operand.shape.cols == 1) site.col = Coordinate::fixed;
    if (operand.pattern != no_pattern) {
      site = {operand.index_map == none ? Coordinate::entry : Coordinate::mapped};
    }
    const bool constant = operand.buffer != none &&
                          assignment_.buffers[operand.buffer].role == Buffer::Role::constant;
    if (constant && operand.index_map == none) site = {};
    if (flat() && operand.index_map == none) return flat_access(operand, site);
    if (sweep_.in_blocks) return access_in_blocks(operand, site);
    return {add_operand(operand), site.row, site.col};
  }

  /// The runtime moves an operand along its columns from block to block, so those must be its
  /// features, and no other access may share it.
  Access access_in_blocks(Operand operand, Site site) {
    if (site.row == Coordinate::feature) {
      operand = transposed(operand);
      std::swap(site.row, site.col);
    }
    const auto place = static_cast<int>(step_.operands.size());
    step_.operands.push_back(operand);
    if (site == Site{Coordinate::column, Coordinate::feature} && packing_pays(operand))
      sweep_.packed.push_back(place);
    return {place, site.row, site.col};
  }

  /// Strided features are packed if their rows are gathered at all often. Contiguous ones are if
  /// that is very often, as the rows of a wide matrix compete for few sets of the cache.
  bool packing_pays(const Operand& operand) const {
    constexpr double reuse_of_strided = 1, reuse_of_contiguous = 16;
    const double reuse =
        graph_.patterns.stats(sweep_.domain.pattern).entries / operand.shape.rows.bound();
    return operand.buffer != none && operand.layout.col != 0 &&
           reuse >= (operand.layout.col == 1 ? reuse_of_contiguous : reuse_of_strided);
  }

  int load(const Operand& operand, Site site) {
    const Access from = access(operand, site);
    return values_.add({.code = Code::load, .level = level_of(from), .access = from});
  }

  int in_row(NodeId id) { return read(id, site_of(graph_[id])); }

  /// The row of a dense node that the entry's column names, which is never one of this sweep's.
  int of_entry(NodeId id) { return read(id, {Coordinate::column, Coordinate::feature}); }

  /// A node's value at a site: from this sweep, recomputed, or loaded.
  int read(NodeId id, Site site) {
    if (const auto found = owned_.find(id); found != owned_.end() && !fusion_.cheap[id]) {
      return found->second;
    }
    const Node& node = graph_[id];
    if (node.scalar()) site = {};
    if (const auto found = read_.find({id, site}); found != read_.end()) return found->second;
    int value = none;
    if (!fusion_.cheap[id]) {
      value = load(assignment_.of(id), site);
    } else if (node.op() == Op::transpose) {
      value = read(node.operands[0], {site.col, site.row});
    } else {
      step_.nodes.push_back(id);
      value = compute(node, site);
    }
    return read_[{id, site}] = value;
  }

  int compute(const Node& node, Site site) {
    if (is_generator(node.op())) return generate(node, site);
    const NodeId a = node.operands[0];
    switch (node.op()) {
      case Op::map: return map(node, site);
      case Op::cast: return load(assignment_.of(a), site);
      case Op::realign: return load(assignment_.realigned_source(node), site);
      case Op::sample: return read(a, {Coordinate::row, Coordinate::column});
      case Op::gather: return gather(node, site);
      case Op::scatter: return scatter(node);
      case Op::semiring_product:
        return values_.accumulate(
            node.get<SemiringTerms>().monoid,
            values_.map(node.get<SemiringTerms>().combine, {in_row(a), of_entry(node.operands[1])}),
            features_of(node));
      case Op::chosen_product: return chosen_product(node);
      case Op::sddmm:
      case Op::spmm: return product(node, in_row(a));
      case Op::tall_product: {
        const int left = in_row(a);
        const Span inner = features_of(graph_[a]);
        return values_.product(left, inner, add_operand(assignment_.of(node.operands[1])),
                               features_of(node));
      }
      case Op::flatten:
      case Op::concat_cols: return in_row(a);
      case Op::reduce: {
        const Monoid monoid = node.get<Reduction>().monoid;
        const int of_row = values_.reduce(monoid, in_row(a), span_of(graph_[a]));
        return node.is_total() ? values_.total(monoid, of_row) : of_row;
      }
      default: {
        const auto row_program = definition_of(node.op()).row_program;
        if (row_program == nullptr)
          throw Error("internal error: a fused kernel cannot hold " + name_of(node.operation));
        return values_.run(row_program(), in_row(a), span_of(node));
      }
    }
  }

  /// A row that is broadcast over messages is the same for every entry.
  Site site_within(const Node& map, const Node& operand, Site site) const {
    if (operand.shape.rows == 1 && map.shape.rows != 1 && !sweep_.in_blocks &&
        site == Site{Coordinate::column, Coordinate::feature})
      site.row = Coordinate::fixed;
    return site;
  }

  int map(const Node& node, Site site) {
    ValueIds operands;
    for (const NodeId id : node.operands)
      operands.push_back(read(id, site_within(node, graph_[id], site)));
    return values_.map(node.operation.function, operands);
  }

  /// Scalar arithmetic may need this sweep's own totals, so an operand that is scalar arithmetic
  /// too is loaded, and never computed again here.
  int scalar_arithmetic(const Node& node) {
    ValueIds operands;
    for (const NodeId id : node.operands) {
      if (const auto found = owned_.find(id); found != owned_.end()) {
        operands.push_back(found->second);
      } else {
        operands.push_back(graph_[id].op() == Op::map ? load(assignment_.of(id), {})
                                                      : read(id, {}));
      }
    }
    return values_.map(node.operation.function, operands);
  }

  int product(const Node& node, int left) {
    const NodeId right = node.operands[1];
    const int gathered = of_entry(right);
    const Span features = features_of(graph_[right]);
    return node.op() == Op::sddmm ? values_.dot(left, gathered, features)
                                  : values_.accumulate(left, gathered, features);
  }

  int gather(const Node& node, Site site) {
    const PatternId list = graph_.operand(node).pattern;
    const Domain& domain = sweep_.domain;
    PatternId by_columns_of = no_pattern;
    if (flat()) {
      // Only a column is a row of indices laid end to end.
      contiguous_ &= flat_node_->shape.cols == 1 && !flat_node_->sparse() &&
                     site.row == Coordinate::row && domain.batch == group_.domain.batch &&
                     flatness_ != Flatness::down_columns;
      site = {Coordinate::column};
    } else if (site.row == Coordinate::column && domain.on_pattern()) {
      // In a sweep over the list's transpose, each entry's index is the row itself.
      const PatternFormula& swept = graph_.patterns[domain.pattern];
      if (swept.op == PatternOp::transpose && swept.a == list)
        return load(assignment_.of(node.operands[1]), {Coordinate::row, site.col});
      by_columns_of = domain.pattern;
      site.row = Coordinate::entry;
    }
    const Access from{add_operand(assignment_.listed_source(node, by_columns_of)), site.row,
                      node.shape.cols == 1 ? Coordinate::fixed : site.col,
                      graph_.patterns.stats(list).wide ? Ids::wide : Ids::narrow};
    return values_.add({.code = Code::load, .level = level_of(from), .access = from});
  }

  int scatter(const Node& node) {
    const Monoid monoid = node.get<Monoid>();
    const int combined = values_.accumulate(monoid, of_entry(node.operands[1]), features_of(node));
    if (monoid == Monoid::sum) return combined;
    const int count = values_.reduce(Monoid::sum, in_row(node.operands[0]), {Level::entry});
    return values_.map(Function::where, {count, combined, count});
  }

  int chosen_product(const Node& node) {
    const NodeList& of = node.operands;
    const Choice& choice = node.get<Choice>();
    const std::array keys = {in_row(of[2]), of_entry(of[3]), in_row(of[4])};
    const auto key = [&](Choice::Key which) { return keys[choice.place_of(which)]; };
    const int term = values_.map(choice.terms.combine,
                                 {key(Choice::Key::own_factor), key(Choice::Key::other_factor)});
    const int weight = values_.map(Function::multiply, {in_row(of[0]), of_entry(of[1])});
    return values_.accumulate(
        Monoid::sum, values_.map(Function::if_tied, {term, key(Choice::Key::extreme), weight}),
        features_of(node));
  }

  void sum_columns(NodeId id) {
    const Node& node = graph_[id];
    const int operand = add_operand(assignment_.destination(id));
    ColumnSum sum{in_row(node.operands.back()), operand, features_of(node)};
    sum.span.level = Level::features;
    if (node.op() == Op::gram) {
      sum.value = values_.spread(sum.value, Level::features);
      sum.weights = values_.spread(in_row(node.operands[0]), Level::features);
      sum.weights_span = features_of(graph_.operand(node));
    }
    sweep_.column_sums.push_back(sum);
    step_.written.push_back(operand);
  }

  int generate(const Node& node, Site site) {
    const Access position = access(positions_of(node), site);
    contiguous_ &= !flat() || !node.sparse();
    const bool noise = node.op() == Op::noise;
    return values_.add({.code = noise ? Code::noise : Code::band,
                        .level = level_of(position),
                        .access = position,
                        .key = noise ? add_operand(assignment_.of(node.operands[0])) : none});
  }

  void store(NodeId id) {
    const Node& node = graph_[id];
    const Node& swept = is_merge(node.op()) ? graph_.operand(node) : node;
    const bool after_all_rows =
        node.scalar() && (node.is_total() || node.op() == Op::map || node.op() == Op::cast);
    const Access to = access(assignment_.destination(id), site_of(swept));
    sweep_.stores.push_back(
        {owned_[id], to, after_all_rows ? Span{Level::finish} : span_of(swept)});
    step_.written.push_back(to.operand);
  }

  const Graph& graph_;
  const Fusion& fusion_;
  const Group& group_;
  BufferAssignment& assignment_;
  Flatness flatness_;
  const Node* flat_node_ = nullptr;
  bool contiguous_ = true;

  StepPlan step_;
  Sweep& sweep_ = step_.kernel.emplace<Sweep>();
  SweepValues values_;
  std::map<NodeId, int> owned_;
  std::map<std::pair<NodeId, Site>, int> read_;
};

}  // namespace

StepPlan build_sweep(const Graph& graph, const Fusion& fusion, const Group& group,
                     BufferAssignment& assignment) {
  std::optional<StepPlan> step;
  for (auto flatness = Flatness::with_batch; !step;
       flatness = static_cast<Flatness>(static_cast<int>(flatness) + 1)) {
    step = SweepBuilder(graph, fusion, group, assignment, flatness).build();
  }
  return std::move(*step);
}

}  // namespace dsl::detail
