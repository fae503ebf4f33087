// Quantities as people read them.
#pragma once

#include <string>

namespace dsl::detail {

/// "512 B", "1.5 KiB" and so on.
std::string bytes_text(double bytes);
/// "512 flop", "1.5 Mflop" and so on.
std::string flops_text(double flops);
/// "12 us", "1.5 ms" and so on.
std::string seconds_text(double seconds);

}  // namespace dsl::detail
