#include "io/formats/edge_list/column_names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "io/text/words.hpp"

namespace dsl::detail::io {
namespace {

using NameWords = std::vector<std::string>;

// Each list has a blank on both sides of every word.
constexpr std::string_view source_words = " source src from row ";
constexpr std::string_view target_words = " target tgt dst dest destination to col column ";
constexpr std::string_view weight_words = " weight weights value w ";
constexpr std::string_view amount_words =
    " amount capacity cost count distance duration frequency length price probability rating score "
    "similarity stars strength value weight weights ";
constexpr std::string_view identifier_words = " guid id ids item name node user uuid vertex ";
constexpr std::string_view index_words = " idx index ";
constexpr std::string_view row_number_names = " edgeid edgeidx edgeindex eid id idx index key ";
constexpr std::string_view label_words =
    " category class cluster code color colour comment comments community description directed "
    "flag fold "
    "group key kind label labels layer mask masks note notes partition predicate rel relation "
    "relationship remark remarks split status tag tags test train type types valid validation ";
constexpr std::string_view time_words =
    " added created date datetime day deleted dt epoch hour modified month posted since snapshot "
    "stamp time timestamp timestamps timestep ts until updated week when year ";
constexpr std::string_view unit_words = " gmt iso millis ms ns str unix us utc ";
/// Before "time", these make a duration, which may well be a weight.
constexpr std::string_view duration_words =
    " avg commute contact delay drive driving dwell elapsed flight flow journey lead max mean "
    "median min play processing response run service total transfer transit travel trip wait "
    "waiting walk walking watch ";
/// Words that are often joined to the next, as in "edgetype".
constexpr std::string_view joined_words =
    " create created deleted e edge end event item link node posted rel start test train travel "
    "unix update updated user val ";

bool is_listed(std::string_view word, std::string_view list) {
  return list.find(' ' + std::string(word) + ' ') != std::string_view::npos;
}

/// In lower case. Capitals start words, and all that is not a letter ends them.
NameWords words_in(std::string_view name) {
  const auto is_lower = [](char c) { return c >= 'a' && c <= 'z'; };
  const auto is_upper = [](char c) { return c >= 'A' && c <= 'Z'; };
  NameWords words;
  char before = ' ';
  for (const char c : name) {
    if (is_lower(c) || is_upper(c)) {
      if (!is_upper(before) && !(is_lower(before) && is_lower(c))) words.emplace_back();
      words.back() += lower_case({&c, 1});
    }
    before = c;
  }
  return words;
}

/// "source_node_id" is the source, and "edge weight" the weight.
std::optional<NameKind> role_named(std::string_view name) {
  for (const std::string_view prefix : {"edge", "node"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  if (is_listed(name, weight_words)) return NameKind::weight;
  for (const std::string_view suffix : {"id", "idx", "index", "node", "vertex"}) {
    if (name.ends_with(suffix)) name.remove_suffix(suffix.size());
  }
  if (is_listed(name, source_words)) return NameKind::source;
  if (is_listed(name, target_words)) return NameKind::target;
  return std::nullopt;
}

NameKind kind_of_word(std::string_view word) {
  if (is_listed(word, amount_words)) return NameKind::amount;
  if (is_listed(word, identifier_words) || is_listed(word, index_words))
    return NameKind::identifier;
  if (is_listed(word, label_words)) return NameKind::label;
  return is_listed(word, time_words) ? NameKind::time : NameKind::unknown;
}

/// Makes "edgetype" two words, but not "prototype".
void part_last_word(NameWords& words) {
  const std::string word = words.back();
  if (kind_of_word(word) != NameKind::unknown) return;
  constexpr std::size_t longest_joined = 8;
  for (std::size_t length = 1; length < std::min(word.size(), longest_joined + 1); ++length) {
    const std::string head = word.substr(0, length), tail = word.substr(length);
    const bool is_moment = tail == "at" && head.ends_with("ed");
    if (is_listed(head, joined_words) && (is_moment || kind_of_word(tail) != NameKind::unknown)) {
      words.back() = head;
      words.push_back(tail);
      return;
    }
  }
}

/// The last word says what a column holds, and those before it say whose.
NameKind kind_of_phrase(const NameWords& words) {
  const std::string &first = words.front(), &last = words.back();
  const NameKind kind = kind_of_word(last);
  if (words.size() == 1) return kind;

  const std::string& before_last = words[words.size() - 2];
  if (last == "at" || last == "on") return NameKind::time;
  if (first == "is" || first == "has") return NameKind::label;
  if (before_last == "per") return NameKind::amount;
  if (last == "time" && is_listed(before_last, duration_words)) return NameKind::doubtful;
  if (last == "index" && !is_listed(before_last, joined_words)) return NameKind::doubtful;
  if (kind != NameKind::unknown) return kind;
  if (first == "date" || first == "timestamp") return NameKind::time;
  const auto raises_doubt = [](const std::string& word) {
    return is_listed(word, label_words) || is_listed(word, time_words) || word == "id" ||
           is_listed(word, " source src target tgt dst ");
  };
  return std::ranges::any_of(words, raises_doubt) ? NameKind::doubtful : NameKind::unknown;
}

}  // namespace

NameKind kind_of_name(std::string_view name) {
  NameWords words = words_in(name);
  if (name.empty() || (!words.empty() && words.front() == "unnamed")) return NameKind::row_number;
  if (words.empty()) return NameKind::unknown;

  // "col1" and "id2" are each one of several, so neither is the target or the row's number.
  if (name.find_first_of("0123456789") == std::string_view::npos) {
    const std::string joined = fmt::to_string(fmt::join(words, ""));
    if (const std::optional<NameKind> role = role_named(joined)) return *role;
    if (is_listed(joined, row_number_names)) return NameKind::row_number;
    if (lower_case(name) == "t") return NameKind::label;  // a time, or after "s" the target
  }
  const bool is_duration = words.size() == 2 && words.front() == "time";  // such as "time_ms"
  while (!is_duration && words.size() > 1 && is_listed(words.back(), unit_words)) words.pop_back();
  part_last_word(words);
  return kind_of_phrase(words);
}

}  // namespace dsl::detail::io
