// Values that come from other ranks.
#include "mpi/planner/localizer.hpp"

namespace dsl::detail {

LocalId Localizer::moved(LocalId value, const IndexSet& from, const IndexSet& to, NodeId subject) {
  if (from == to) return value;
  if (from.owned == to.owned) return with_ghosts(value, to.halo, subject);
  if (!from.is_whole() && !to.is_whole())
    return moved(repartitioned(value, *from.owned, *to.owned, subject), {to.owned}, to, subject);
  if (!from.is_whole()) value = gathered(value, from.owned->begin(), from.owned->extent());
  if (to.is_whole()) return value;
  if (!to.is_extended()) return program_.rows_of(value, to.owned->begin(), to.owned->count());
  return program_.rows_of(value, halos_[to.halo].extended->halo.extended_columns());
}

/// The new rows are among the ghosts of an identity matrix, or this rank's own, and all in a run.
LocalId Localizer::repartitioned(LocalId own, const Partitioning& from, const Partitioning& to,
                                 NodeId subject) {
  const PatternId identity = graph_.patterns.identity(to.extent(), to.extent());
  return program_.rows_of(with_ghosts(own, columns_for(identity, to, &from).halo, subject),
                          std::clamp<Index>(to.begin() - from.begin(), 0, from.count()),
                          to.count());
}

const Halo& Localizer::exchanged(int halo) {
  HaloUse& use = halos_[halo];
  if (!std::exchange(use.is_exchanged, true))
    program_.exchanged_halos.emplace_back(use.pattern, &use.extended->halo);
  return use.extended->halo;
}

LocalId Localizer::with_ghosts(LocalId own, int halo, NodeId subject) {
  if (halos_[halo].is_always_empty) return own;
  if (const auto known = extended_.find({own, halo}); known != extended_.end())
    return known->second;
  const Halo& ghosts = exchanged(halo);
  const auto [batch, rows, cols] = program_.shape_of(own);
  const TermPtr leaf = program_[own].leaf;
  const HaloExchange exchange{&ghosts, program_.rows_of(own, ghosts.wanted()), {own}, own};
  return extended_[{own, halo}] =
             program_.transferred({exchange, none, leaf ? leaf->name : ""}, graph_[subject].dtype,
                                  {batch, ghosts.width(), cols});
}

/// It is needed so seldom that it is a sum, with zeros in the other ranks' places.
LocalId Localizer::gathered(LocalId own, Index first, Index extent) {
  gathers_operands_ = true;
  const auto [batch, rows, cols] = program_.shape_of(own);
  const DType dtype = compute_type(program_[own].type.dtype);
  const LocalId above = program_.constant(dtype, 0, {batch, first, cols});
  const LocalId below = program_.constant(dtype, 0, {batch, extent - first - rows, cols});
  return combined(program_.written(WrittenOp::vstack, {batch, extent, cols}, {above, own, below}),
                  Combination::sum);
}

LocalId Localizer::combined(LocalId partial, Combination combination) {
  const Type type = program_[partial].type;
  return program_.transferred({AllReduce{partial, combination}, none, {}}, type.dtype, type.shape);
}

LocalId Localizer::summed_by_column(const Node& node, NodeId transpose, const IndexSet& to,
                                    LocalId factor) {
  const auto with_rows = [&](Index count) {
    return Shape{node.shape.batch, count, node.shape.cols};
  };
  const auto terms_by_row = [&](LocalId matrix) {
    return program_.core(node.operation, node.dtype, with_rows(program_.shape_of(matrix).rows),
                         factor != none ? std::vector{matrix, factor} : std::vector{matrix});
  };
  const auto terms_by_column = [&](LocalId matrix) {
    if (factor != none) return terms_by_row(program_.transposed(matrix));
    Operation column_sums = node.operation;
    column_sums.attributes = reductions::col_sum;
    const auto [batch, count, cols] = program_.shape_of(matrix);
    return program_.transposed(program_.core(column_sums, node.dtype, {batch, 1, cols}, {matrix}));
  };
  const Partitioning& rows = *owners_.home_of(transpose).cols;
  const NodeId sparse = owners_.turned(transpose);
  if (to.is_whole()) return combined(terms_by_column(at(sparse, {{&rows}, {}})), Combination::sum);

  const IndexSet columns = columns_for(graph_[sparse].pattern, rows, to.owned);
  const Halo& halo = exchanged(columns.halo);
  const LocalId matrix = at(sparse, {{&rows}, columns});
  const auto part = [&](PatternPart which) {
    return program_.entries_of(matrix,
                               *part_of(halos_[columns.halo].extended->pattern, which, halo));
  };

  // The terms for ghosts leave first. If they are few, they are not worth leaving out of the rest.
  const bool are_few = has_few_ghost_entries(halo) && halo.has_neighbours();
  const bool is_split =
      !are_few && factor != none &&
      repays_splitting(halo, node.shape.batch * node.shape.cols, size_of(node.dtype));
  const LocalId here = terms_by_column(is_split ? part(PatternPart::own_entries) : matrix);
  HaloExchange exchange{&halo, here, {}};
  if (are_few || is_split) {
    exchange.sent = terms_by_row(part(PatternPart::ghost_columns));
    exchange.stored = program_[exchange.sent].operands;
    exchange.stored.front() = matrix;
  }
  const LocalId received =
      program_.transferred({exchange, none, {}}, node.dtype, with_rows(halo.wanted()->rows()));
  const Shape shape = program_.shape_of(here);
  const LocalId places = program_.list(is_split ? halo.wanted() : halo.wanted_places(), node.dtype);
  const LocalId others =
      program_.written({WrittenOp::scatter_rows, Reduce::sum}, shape, {received, places});
  const LocalId sums = program_.core({Op::map, Function::add}, node.dtype, shape, {here, others});
  const LocalId whole = program_.mended(program_[here], here, sums);
  return is_split ? whole : program_.rows_of(whole, halo.own_begin(), to.owned->count());
}

}  // namespace dsl::detail
