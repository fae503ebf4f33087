// Values that come from other ranks.
#include "mpi/planner/localizer.hpp"

namespace dsl::detail {

LocalId Localizer::moved(LocalId value, const IndexSet& from, const IndexSet& to, NodeId subject) {
  if (from == to) return value;
  if (from.owned == to.owned) return with_ghosts(value, to.halo, subject);
  if (!from.is_whole()) value = gathered(value, from.owned->begin(), from.owned->extent());
  if (to.is_whole()) return value;
  if (!to.is_extended()) return program_.rows_of(value, to.owned->begin(), to.owned->count());
  return program_.rows_of(value, halos_[to.halo].extended->halo.extended_columns());
}

const Halo& Localizer::exchanged(int halo) {
  HaloUse& use = halos_[halo];
  if (!std::exchange(use.is_exchanged, true))
    program_.exchanged_halos.emplace_back(use.pattern, &use.extended->halo);
  return use.extended->halo;
}

LocalId Localizer::with_ghosts(LocalId own, int halo, NodeId subject) {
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

LocalId Localizer::summed_by_column(NodeId transpose, const IndexSet& to,
                                    const std::function<LocalId(LocalId)>& terms, LocalId factor) {
  const Partitioning& rows = *owners_.home_of(transpose).cols;
  const NodeId sparse = owners_.turned(transpose);
  if (to.is_whole()) return combined(terms(at(sparse, {{&rows}, {}})), Combination::sum);

  const IndexSet columns = columns_for(graph_[sparse].pattern, rows, to.owned);
  const Halo& halo = exchanged(columns.halo);
  const LocalId matrix = at(sparse, {{&rows}, columns}), all = terms(matrix);
  const auto [dtype, kind, shape] = program_[all].type;
  const auto with_rows = [batch = shape.batch, cols = shape.cols](Index count) {
    return Shape{batch, count, cols};
  };

  // Only the boundary has terms for ghosts, so they can leave before the rest is computed.
  HaloExchange exchange{&halo, all, {}};
  if (factor != none && has_thin_boundary(halo)) {
    const LocalId by_ghost =
        entries_of(matrix, ghost_columns(*halos_[columns.halo].extended->pattern, halo));
    exchange.sent =
        program_.core({Op::product}, dtype, with_rows(halo.ghost_count()), {by_ghost, factor});
    exchange.stored = {matrix, factor};
  }
  const LocalId received =
      program_.transferred({exchange, none, {}}, dtype, with_rows(halo.wanted()->rows()));
  const LocalId others = program_.written({WrittenOp::scatter_rows, Reduce::sum}, shape,
                                          {received, program_.list(halo.wanted_places(), dtype)});
  const LocalId sums = program_.core({Op::map, Function::add}, dtype, shape, {all, others});
  const LocalId whole = program_.mended({all, sums}, program_[received].transfer);
  return program_.rows_of(whole, halo.own_begin(), to.owned->count());
}

LocalId Localizer::entries_of(LocalId sparse,
                              const std::shared_ptr<const SelectedEntries>& selected) {
  const PatternPtr pattern(selected, selected->pattern.get()),
      sources(selected, selected->sources.get());
  const LocalId values = program_.rows_of(program_.values_of(sparse, sources->cols()), sources);
  const Type type = program_[values].type;
  return program_.core({Op::with_values}, type.dtype,
                       {type.shape.batch, pattern->rows(), pattern->cols()}, {values},
                       program_.pattern(pattern, global_.device));
}

}  // namespace dsl::detail
