#include "io/formats/edge_list/edge_columns.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <initializer_list>

#include "io/formats/edge_list/column_names.hpp"
#include "io/text/fields.hpp"
#include "io/text/words.hpp"

namespace dsl::detail::io {
namespace {

constexpr std::string_view weight_option =
    "set EdgeList::weight_column to its place, counted from 0, or to -1 for none";

void place_chosen_weight(const Scanner& scanner, const EdgeHeading& heading, Index weight_column,
                         std::vector<EdgeColumn>& columns) {
  if (weight_column < 0) return;
  const auto refuse = [&](std::string_view cause) {
    scanner.fail_at(heading.line,
                    fmt::format("EdgeList::weight_column is {}, but {} of {}; columns count from 0",
                                weight_column, cause, quote_some(heading.fields)));
  };
  if (weight_column >= std::ssize(columns)) refuse("that is past the end");
  if (columns[weight_column] == EdgeColumn::source) refuse("that is the source");
  if (columns[weight_column] == EdgeColumn::target) refuse("that is the target");
  columns[weight_column] = EdgeColumn::weight;
}

class NamedColumns {
 public:
  NamedColumns(const Scanner& scanner, const EdgeHeading& header,
               std::optional<Index> chosen_weight)
      : scanner_(scanner),
        header_(header),
        chosen_weight_(chosen_weight),
        columns_(header.fields.size(), EdgeColumn::ignored) {
    for (const std::string& name : header.fields) kinds_.push_back(kind_of_name(name));
  }

  std::vector<EdgeColumn> assign(const std::vector<std::string>& cells) {
    if (names_both_ends(header_.fields)) {
      columns_[places_of({NameKind::source}).front()] = EdgeColumn::source;
      columns_[places_of({NameKind::target}).front()] = EdgeColumn::target;
    } else {
      place_ends_in_order();
    }
    if (chosen_weight_) {
      place_chosen_weight(scanner_, header_, *chosen_weight_, columns_);
    } else {
      place_weight(cells);
    }
    return columns_;
  }

 private:
  bool is(Index place, std::initializer_list<NameKind> kinds) const {
    return std::ranges::count(kinds, kinds_[place]) > 0;
  }

  /// Among the columns that have no meaning yet.
  std::vector<Index> places_of(std::initializer_list<NameKind> kinds) const {
    std::vector<Index> places;
    for (Index place = 0; place < std::ssize(kinds_); ++place) {
      if (columns_[place] == EdgeColumn::ignored && is(place, kinds)) places.push_back(place);
    }
    return places;
  }

  bool is_called(Index place, std::string_view name) const {
    return lower_case(header_.fields[place]) == name;
  }

  /// The first two columns, past the chosen weight if its name agrees.
  void place_ends_in_order() {
    std::vector<Index> places;
    for (Index place = 0; place < std::ssize(kinds_); ++place) {
      if (place != chosen_weight_ || !is(place, {NameKind::weight, NameKind::amount}))
        places.push_back(place);
    }
    if (places.size() < 2) refuse_ends();
    const Index source = places[0], target = places[1];
    columns_[source] = EdgeColumn::source;
    columns_[target] = EdgeColumn::target;
    if (is(source, {NameKind::target}) || is(target, {NameKind::source}) ||
        !places_of({NameKind::source, NameKind::target}).empty())
      refuse_ends();
    if (is_called(source, "s") && is_called(target, "t")) return;

    std::vector<Index> rivals = places_of({NameKind::unknown, NameKind::identifier});
    std::erase(rivals, chosen_weight_.value_or(-1));
    for (const Index end : {source, target}) {
      if (is(end, {NameKind::weight, NameKind::amount, NameKind::time})) refuse_ends();
      if (is(end, {NameKind::label, NameKind::doubtful, NameKind::row_number}) && !rivals.empty())
        refuse_ends();
    }
    if (places.size() == 2) return;
    // The ends could as well be the second and the third, or the first and the third.
    const Index third = places[2];
    if (is(source, {NameKind::row_number}) || (is_called(source, "u") && is_called(third, "v")) ||
        (is(third, {NameKind::identifier}) && !is_called(third, "name") && !chosen_weight_))
      refuse_ends();
  }

  void place_weight(const std::vector<std::string>& cells) {
    std::vector<Index> places = places_of({NameKind::weight});
    if (places.empty()) {
      places = places_of({NameKind::amount, NameKind::unknown, NameKind::doubtful});
      if (places.empty()) return;
      if (!places_of({NameKind::amount}).empty()) {
        // A column of words is no rival to an amount.
        std::erase_if(places, [&](Index place) {
          return !is(place, {NameKind::amount}) && place < std::ssize(cells) &&
                 !cells[place].empty() && !is_value(cells[place]) &&
                 cells[place].find_first_of("0123456789") == std::string::npos;
        });
      }
      const Index first = places.front();
      if (is(first, {NameKind::doubtful}) || (first < 2 && is(first, {NameKind::unknown})))
        refuse_weight();
    }
    if (places.size() > 1) refuse_weight();
    columns_[places.front()] = EdgeColumn::weight;
  }

  [[noreturn]] void refuse(std::string_view doubt, std::string_view remedy) const {
    scanner_.fail_at(header_.line, fmt::format("the header has {}, which leaves it unclear {}; {}",
                                               quote_some(header_.fields), doubt, remedy));
  }

  [[noreturn]] void refuse_ends() const {
    refuse("which columns are the nodes",
           "name them 'source' and 'target', and the weight 'weight' or by "
           "EdgeList::weight_column");
  }

  [[noreturn]] void refuse_weight() const {
    refuse("which column is the weight", fmt::format("name it 'weight', or {}", weight_option));
  }

  const Scanner& scanner_;
  const EdgeHeading& header_;
  std::optional<Index> chosen_weight_;
  std::vector<NameKind> kinds_;
  std::vector<EdgeColumn> columns_;
};

}  // namespace

bool names_both_ends(const std::vector<std::string>& names) {
  return std::ranges::count(names, NameKind::source, kind_of_name) == 1 &&
         std::ranges::count(names, NameKind::target, kind_of_name) == 1;
}

std::vector<EdgeColumn> columns_by_name(const Scanner& scanner, const EdgeHeading& header,
                                        const std::vector<std::string>& cells,
                                        std::optional<Index> weight_column) {
  return NamedColumns(scanner, header, weight_column).assign(cells);
}

std::vector<EdgeColumn> columns_by_position(const Scanner& scanner, const EdgeHeading& first_row,
                                            std::optional<Index> weight_column) {
  const std::size_t count = first_row.fields.size();
  if (count > 3 && !weight_column) {
    scanner.fail_at(
        first_row.line,
        fmt::format("an edge is a source, a target and perhaps a weight, but this row has {}; to "
                    "pick from more columns, name them in a header row, or for the weight {}",
                    quote_some(first_row.fields), weight_option));
  }
  std::vector<EdgeColumn> columns{EdgeColumn::source, EdgeColumn::target};
  columns.resize(std::max<std::size_t>(count, 2), EdgeColumn::ignored);
  place_chosen_weight(scanner, first_row, weight_column.value_or(count == 3 ? 2 : -1), columns);
  return columns;
}

}  // namespace dsl::detail::io
