// What the name of a column in an edge list says about it.
#pragma once

#include <cstdint>
#include <string_view>

namespace dsl::detail::io {

enum class NameKind : std::uint8_t {
  source,
  target,
  weight,
  amount,      ///< "rating": no node, and the weight if no other column could be
  unknown,     ///< a node by its position, or else as `amount`
  doubtful,    ///< "travel_time": as likely to be the weight as not
  identifier,  ///< "user_id": a node by its position, and never the weight
  row_number,  ///< "index", or no name
  label,       ///< "edge_type"
  time,        ///< "created_at"
};

/// Case and punctuation play no part, so "createdAt" is "Created at".
NameKind kind_of_name(std::string_view name);

}  // namespace dsl::detail::io
