// The optional log, and the one warning.
#pragma once

#include <string_view>

namespace dsl::detail {

/// Writes a line to standard error if `SPARSEFUSE_LOG` asks for it.
void log_line(std::string_view text);

/// Writes the first warning of the process to standard error, and logs the rest.
void warn_once(std::string_view text);

}  // namespace dsl::detail
