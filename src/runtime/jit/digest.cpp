#include "runtime/jit/digest.hpp"

#include <fmt/format.h>

#include <boost/uuid/name_generator_sha1.hpp>

namespace dsl::detail {

std::string digest_of(std::string_view bytes) {
  const boost::uuids::uuid digest =
      boost::uuids::name_generator_sha1(boost::uuids::ns::oid())(bytes.data(), bytes.size());
  return fmt::format("{:02x}", fmt::join(digest.begin(), digest.end(), ""));
}

}  // namespace dsl::detail
