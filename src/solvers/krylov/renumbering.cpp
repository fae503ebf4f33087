#include "solvers/krylov/renumbering.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "api/tensors/tensors.hpp"
#include "dsl/ops/indexing.hpp"

namespace dsl::detail {
namespace {

/// About so many unknowns fit the nearest cache.
constexpr Index near_unknowns = 4096;

std::vector<Index> places_in(const std::vector<Index>& order) {
  std::vector<Index> places(order.size());
  for (Index place = 0; place < std::ssize(order); ++place) places[order[place]] = place;
  return places;
}

/// The share of the entries whose columns are far from their rows, by `place_of(unknown)`.
template <class Place>
double share_far_apart(const Pattern& pattern, const Place& place_of) {
  Index far = 0;
  for (Index i = 0; i < pattern.rows(); ++i) {
    for (Index at = pattern.begin(i); at < pattern.end(i); ++at)
      far += std::abs(place_of(pattern.column(at)) - place_of(i)) > 2 * near_unknowns ? 1 : 0;
  }
  return static_cast<double>(far) / static_cast<double>(std::max<Index>(pattern.entries(), 1));
}

std::vector<Index> breadth_first_order(const Pattern& pattern) {
  std::vector<Index> order;
  order.reserve(pattern.rows());
  std::vector<bool> is_listed(pattern.rows());
  const auto list = [&](Index unknown) {
    if (!is_listed[unknown]) order.push_back(unknown);
    is_listed[unknown] = true;
  };
  for (Index root = 0, next = 0; root < pattern.rows(); ++root) {
    for (list(root); next < std::ssize(order); ++next) {
      const Index i = order[next];
      for (Index at = pattern.begin(i); at < pattern.end(i); ++at) list(pattern.column(at));
    }
  }
  // Rows of one length in a row spare a product its mispredicted branches.
  for (Index first = 0; first < pattern.rows(); first += near_unknowns) {
    std::ranges::stable_sort(
        std::span(order).subspan(first, std::min(near_unknowns, pattern.rows() - first)), {},
        [&](Index i) { return pattern.length(i); });
  }
  return order;
}

/// A matrix on the renumbered pattern, and for each of its entries, the one that it was.
std::pair<Untyped, Indices> renumbered(const Untyped& matrix, const std::vector<Index>& order,
                                       const std::vector<Index>& places) {
  const Pattern& pattern = *matrix.term->array.pattern;
  std::vector<Index> offsets = {0}, sources(pattern.entries()), columns(pattern.entries());
  offsets.reserve(order.size() + 1);
  const auto new_column = [&](Index entry) { return places[pattern.column(entry)]; };
  for (const Index i : order) {
    const std::span row = std::span(sources).subspan(offsets.back(), pattern.length(i));
    std::iota(row.begin(), row.end(), pattern.begin(i));
    std::ranges::sort(row, {}, new_column);
    offsets.push_back(offsets.back() + pattern.length(i));
  }
  std::ranges::transform(sources, columns.begin(), new_column);
  const std::vector<double> zeros(sources.size());
  return {{sparse_from_csr(matrix.type(), offsets, columns, ValueList<double>(zeros), cpu())},
          Indices(sources)};
}

Untyped rows_taken(const Untyped& a, const Indices& ids) {
  return {write_take(WrittenOp::take_rows, a.term, ids)};
}

}  // namespace

std::unique_ptr<RenumberedSystem> RenumberedSystem::of(const LinearSystem& given) {
  const Term& matrix = *given.matrix.term;
  if (matrix.operation.op != WrittenOp::input || matrix.type.kind != Kind::sparse ||
      !matrix.array.device.is_cpu() || given.preconditioner)
    return nullptr;
  const Pattern& pattern = *matrix.array.pattern;
  if (share_far_apart(pattern, std::identity()) < 0.5) return nullptr;
  const std::vector<Index> order = breadth_first_order(pattern), places = places_in(order);
  if (share_far_apart(pattern, [&](Index i) { return places[i]; }) > 0.125) return nullptr;
  return std::make_unique<RenumberedSystem>(given, order);
}

RenumberedSystem::RenumberedSystem(const LinearSystem& given, const std::vector<Index>& order)
    : system_(given) {
  const std::vector<Index> places = places_in(order);
  const auto [matrix, sources] = renumbered(given.matrix, order, places);
  system_.matrix = matrix;
  bytes_ = bytes_of(matrix);
  const attr::Entries entries{sources.size()};
  const Untyped values = rows_taken(given.matrix.op({WrittenOp::values, entries}), sources);
  std::vector<Output> copies = {
      assignment(matrix, values.op({WrittenOp::with_values, entries}, matrix))};

  const Indices ids(order);
  for (Untyped* vectors : {&system_.b, &system_.guess, &system_.scales, &system_.x}) {
    if (!vectors->term || vectors->shape().rows == 1) continue;
    const Untyped copy{new_tensor(vectors->type(), cpu(), Contents::any)};
    if (vectors != &system_.x) copies.push_back(assignment(copy, rows_taken(*vectors, ids)));
    bytes_ += bytes_of(copy);
    *vectors = copy;
  }
  load_ = std::make_unique<InnerPlan>(without_compiling, std::move(copies));
  store_ = std::make_unique<InnerPlan>(
      without_compiling, std::vector{assignment(given.x, rows_taken(system_.x, Indices(places)))});
}

}  // namespace dsl::detail
