#include "planner/forms/forms.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include "graph/build.hpp"

namespace dsl::detail {
namespace {

/// Each member of a summed batch takes nodes of its own.
constexpr Index most_summed_members = 1024;

constexpr double no_expansion = std::numeric_limits<double>::infinity();

/// The scalar, row or column that an operand of a map repeats, if it does.
std::optional<NodeId> repeated_by(const Graph& graph, NodeId id) {
  if (graph[id].op() == Op::sample) id = graph[id].operands[0];
  return is_broadcast(graph[id]) ? std::optional(id) : std::nullopt;
}

/// The operands that a form is made of, as against the factor that scales it.
NodeList parts_of(const Node& node, const Form& form) {
  const bool scales =
      form.kind == Form::Kind::scaling || (form.kind == Form::Kind::pairwise && node.sparse());
  return scales ? NodeList{form.scaled} : node.operands;
}

/// The fill of a function of two matrices that have these.
Form::Fill combined_fill(Form::Fill a, Form::Fill b) {
  if (a == Form::Fill::uniform) return b;
  return b == Form::Fill::uniform || a == b ? a : Form::Fill::unknown;
}

/// Whether the map is proportional to its operand at `position`, if its other such ones are 0.
bool is_linear_in(const Node& map, std::size_t position) {
  switch (map.operation.function) {
    case Function::where: return position > 0;
    case Function::divide: return position == 0;
    case Function::copy:
    case Function::negate:
    case Function::add:
    case Function::subtract:
    case Function::multiply: return true;
    default: return false;
  }
}

}  // namespace

Forms::Forms(Graph& target, std::span<const NodeId> nodes, std::function<int(NodeId)> readers)
    : graph(target), readers_(std::move(readers)) {
  for (const NodeId id : nodes) recognise(id);
}

void Forms::recognise(NodeId id) {
  forms_.resize(graph.size());
  counted_.resize(graph.size());
  const Node& node = graph[id];
  const bool is_matrix = node.shape.rows > 1 && node.shape.cols > 1;
  Form form = is_matrix ? structure_of(id) : Form{};
  form.widest = node.dtype;
  if (is_matrix && node.sparse() && graph.patterns.stats(node.pattern).has_product)
    form.unmasked = unmasked(node);
  if (is_matrix && !node.sparse()) form.fill = fill_of(node);

  const auto is_fill = [&](NodeId of) { return forms_[of].kind == Form::Kind::fill; };
  const bool linear = form.kind != Form::Kind::stored && form.kind != Form::Kind::pairwise &&
                      std::ranges::none_of(node.operands, is_fill);
  if (form.fill != Form::Fill::unknown && !linear) form.kind = Form::Kind::fill;
  if (is_matrix && !node.sparse() && node.op() == Op::map && form.fill == Form::Fill::unknown)
    find_carrier(node, form);
  if (form.kind == Form::Kind::stored) {
    forms_[id] = form;
    return;
  }

  form.forming = work_of(graph, id);
  form.has_sum = form.kind == Form::Kind::sum || form.kind == Form::Kind::batch_sum ||
                 form.kind == Form::Kind::fill;
  form.has_scaling = form.kind == Form::Kind::scaling && !node.is(Function::negate);
  form.has_pairwise = form.kind == Form::Kind::pairwise;
  form.has_varying_fill = form.kind == Form::Kind::fill && form.fill != Form::Fill::uniform;
  bool has_implicit_part = false;
  for (const NodeId operand : parts_of(node, form)) {
    form.size += size_as_operand(operand);
    const Form& part = forms_[operand];
    if (part.widest == DType::f64) form.widest = DType::f64;
    if (!part.implicit) continue;
    has_implicit_part = true;
    form.forming += saved_by_reader(operand);
    if (form.kind == Form::Kind::fill) continue;
    form.has_sum |= part.has_sum;
    form.has_scaling |= part.has_scaling;
    form.has_pairwise |= part.has_pairwise;
    form.has_varying_fill |= part.has_varying_fill;
  }
  // A part that is read along many paths is still stored once.
  form.size = std::min(form.size, size_of_all_operands_);
  form.rank = rank_of(node, form);

  if (!node.sparse()) {
    form.implicit = form.size < matrix_size(graph, id).size();
  } else if (form.kind == Form::Kind::product) {
    const MatrixSize result =
        product_of(matrix_size(graph, node.operands[0]), matrix_size(graph, node.operands[1]),
                   Skew::feared_if_large);
    form.implicit = readers_(id) == 1 || form.size < result.size();
  } else {
    // A term that is padded to the pattern of a sum would have that pattern built.
    form.implicit = has_implicit_part ||
                    (node.op() == Op::realign && graph.patterns.stats(node.pattern).has_product);
  }
  if (!form.implicit) form.fill = Form::Fill::unknown;
  forms_[id] = form;
}

Work Forms::saved_by_reader(NodeId id) const {
  return forms_[id].forming / std::max(readers_(id), 1);
}

std::vector<NodeId> Forms::beneath(NodeId root, const std::function<bool(NodeId)>& opens) const {
  std::set<NodeId> found = {root};
  for (auto id = found.end(); id != found.begin();) {
    if (opens(*--id)) found.insert(graph[*id].operands.begin(), graph[*id].operands.end());
  }
  return {found.begin(), found.end()};
}

Form Forms::structure_of(NodeId id) const {
  const Node& node = graph[id];
  switch (node.op()) {
    case Op::map: return structure_of_map(node);
    case Op::transpose: return {Form::Kind::transpose};
    case Op::dense:
    case Op::cast: return {Form::Kind::same};
    case Op::reduce: {
      if (!node.reduces(Axis::batch)) return {};
      const bool opens = !node.sparse() && graph.operand(node).shape.batch <= most_summed_members;
      return {opens ? Form::Kind::batch_sum : Form::Kind::stored};
    }
    case Op::realign: {
      const bool only_widens = node.operation == Operation{Op::realign} &&
                               graph.patterns.is_subset(graph.operand(node).pattern, node.pattern);
      return {only_widens ? Form::Kind::same : Form::Kind::stored};
    }
    case Op::product:
      return {is_whole_product(graph, node) && !node.pinned() && !takes_few_lines(graph, node)
                  ? Form::Kind::product
                  : Form::Kind::stored};
    default: return {};
  }
}

Form Forms::structure_of_map(const Node& node) const {
  // On a pattern, a scalar stands only at the entries, so it is no term of its own.
  const auto is_term = [&](NodeId id) { return graph[id].pattern == node.pattern; };
  const auto scaling = [&](std::size_t scaled, std::size_t by) -> Form {
    const std::optional<NodeId> factor = repeated_by(graph, node.operands[by]);
    if (!factor || !is_term(node.operands[scaled])) return {};
    return {.kind = Form::Kind::scaling, .scaled = node.operands[scaled], .factor = *factor};
  };
  const bool all_terms = std::ranges::all_of(node.operands, is_term);
  const bool pairs = !node.sparse() && std::ranges::all_of(node.operands, [&](NodeId id) {
    return forms_[id].implicit && forms_[id].rank < no_expansion;
  });
  switch (node.operation.function) {
    case Function::copy: return {all_terms ? Form::Kind::same : Form::Kind::stored};
    case Function::add:
    case Function::subtract: return {all_terms ? Form::Kind::sum : Form::Kind::stored};
    case Function::negate:
      return all_terms ? Form{.kind = Form::Kind::scaling, .scaled = node.operands[0]} : Form{};
    case Function::divide: return scaling(0, 1);
    case Function::where: return is_zero(graph.operand(node, 2)) ? scaling(1, 0) : Form{};
    case Function::multiply:
      for (const Form& form : {scaling(0, 1), scaling(1, 0)}) {
        if (form.kind == Form::Kind::scaling) return form;
      }
      if (node.sparse()) return weighted_sparse_form(node);
      [[fallthrough]];
    case Function::square: return {pairs ? Form::Kind::pairwise : Form::Kind::stored};
    default: return {};
  }
}

Form Forms::weighted_sparse_form(const Node& node) const {
  for (const std::size_t side : {0, 1}) {
    const NodeId matrix = node.operands[side];
    const std::optional<NodeId> weights = forms_[node.operands[1 - side]].unmasked;
    if (forms_[matrix].implicit && weights && forms_[*weights].implicit &&
        forms_[*weights].rank < no_expansion)
      return {.kind = Form::Kind::pairwise, .scaled = matrix, .carrier = *weights};
  }
  return {};
}

std::optional<NodeId> Forms::unmasked(const Node& node) {
  if (node.op() == Op::sample) return node.operands[0];
  const bool multiplies = node.op() == Op::product;
  NodeList operands = node.operands;
  for (NodeId& id : operands) {
    if (!graph[id].sparse()) continue;
    const std::optional<NodeId> dense = forms_[id].unmasked;
    if (!dense || multiplies) return {};
    id = *dense;
  }
  std::optional<NodeId> result;
  if (multiplies && !node.pinned()) {
    result = product(graph, operands[0], operands[1]);
  } else if (node.op() == Op::map) {
    result = elementwise(graph, node.operation.function, operands);
  } else if (node.op() == Op::transpose) {
    result = flipped(graph, operands[0]);
  } else if (node.operation == Operation{Op::realign} &&
             graph.patterns.is_subset(node.pattern, graph.operand(node).pattern)) {
    return operands[0];
  }
  if (result) recognise(*result);
  return result;
}

Form::Fill Forms::fill_of(const Node& node) const {
  using enum Form::Fill;
  if (node.op() == Op::dense || node.op() == Op::constant) return uniform;
  if (node.op() != Op::map && node.op() != Op::cast && node.op() != Op::transpose) return unknown;
  Form::Fill fill = uniform;
  for (const NodeId id : node.operands) fill = combined_fill(fill, fill_as_operand(id));
  if (node.op() != Op::transpose || fill == uniform || fill == unknown) return fill;
  return fill == by_row ? by_column : by_row;
}

Form::Fill Forms::fill_as_operand(NodeId id) const {
  using enum Form::Fill;
  if (!is_broadcast(graph[id])) return forms_[id].fill;
  const Extents& shape = graph[id].shape;
  if (shape.rows > 1) return by_row;
  return shape.cols > 1 ? by_column : uniform;
}

void Forms::find_carrier(const Node& node, Form& form) const {
  using enum Form::Fill;
  std::optional<NodeId> carrier;
  Form::Fill fill = uniform;
  for (std::size_t position = 0; position < node.operands.size(); ++position) {
    const NodeId id = node.operands[position];
    const Form& part = forms_[id];
    if (const Form::Fill own = fill_as_operand(id); own != unknown) {
      const bool is_addend = is_linear_in(node, position) && !node.is(Function::multiply);
      if (is_addend && !is_zero(graph[id])) return;
      fill = combined_fill(fill, own);
      continue;
    }
    const bool carries = part.fill_of_coefficient != unknown;
    const NodeId own = carries ? part.carrier : id;
    if (!part.implicit || forms_[own].rank == no_expansion || !is_linear_in(node, position)) return;
    if (carrier && (*carrier != own || node.is(Function::multiply))) return;
    carrier = own;
    if (carries) fill = combined_fill(fill, part.fill_of_coefficient);
  }
  // A low-rank matrix that is scaled by rows or columns is a carrier in its own right.
  if (!carrier || fill == unknown ||
      (fill != uniform && form.kind == Form::Kind::scaling && !forms_[form.scaled].has_pairwise))
    return;
  form.carrier = *carrier;
  form.fill_of_coefficient = fill;
  if (form.kind == Form::Kind::stored) form.kind = Form::Kind::pairwise;
}

std::array<NodeId, 2> Forms::pair_in(NodeId id) {
  if (graph[id].sparse()) return {forms_[id].carrier, forms_[id].scaled};
  if (forms_[id].fill_of_coefficient == Form::Fill::unknown)
    return {graph[id].operands.front(), graph[id].operands.back()};
  const NodeId carrier = forms_[id].carrier;
  const auto carries = [&](NodeId of) {
    return of != carrier && forms_[of].fill_of_coefficient != Form::Fill::unknown;
  };
  const Node& like = graph[carrier];
  std::map<NodeId, NodeId> coefficients = {{carrier, constant(graph, like.dtype, 1, like.shape)}};
  recognise(coefficients[carrier]);
  for (const NodeId part : beneath(id, carries)) {
    if (!carries(part)) continue;
    NodeList operands = graph[part].operands;
    for (NodeId& operand : operands) {
      if (coefficients.contains(operand)) operand = coefficients[operand];
    }
    recognise(coefficients[part] = rebuilt(graph, graph[part], operands));
  }
  return {carrier, coefficients[id]};
}

double Forms::rank_of(const Node& node, const Form& form) {
  if (node.sparse()) return 0;
  if (form.kind == Form::Kind::fill) return 1;
  if (form.kind == Form::Kind::pairwise) return no_expansion;
  const auto only_weighs = [&](const Node& of, const Form& its) {
    return its.kind == Form::Kind::sum || its.kind == Form::Kind::same ||
           its.kind == Form::Kind::transpose || scales_evenly(graph, of, its);
  };
  double rank = 0;
  for (const NodeId id : parts_of(node, form)) {
    if (graph[id].sparse()) continue;
    const Form& part = forms_[id];
    if (!part.implicit && form.kind == Form::Kind::product)
      return graph.operand(node).shape.cols.bound();
    const double own = part.implicit ? part.rank : is_broadcast(graph[id]) ? 1 : no_expansion;
    if (own == no_expansion) return own;
    rank += own;
    const bool is_term = !part.implicit || !only_weighs(graph[id], part);
    if (is_term && all_terms_.insert(id).second) rank_of_all_terms_ += own;
  }
  if (form.kind == Form::Kind::batch_sum) return rank * graph.operand(node).shape.batch.bound();
  // A term that comes up again only changes its weight, or that of its transpose.
  return only_weighs(node, form) ? std::min(rank, 2 * rank_of_all_terms_) : rank;
}

double Forms::size_as_operand(NodeId id) {
  if (forms_[id].implicit) return forms_[id].size;
  const double size = matrix_size(graph, id).size();
  if (!counted_[id]) size_of_all_operands_ += size;
  counted_[id] = true;
  return size;
}

}  // namespace dsl::detail
