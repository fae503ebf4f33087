// What a schedule is bound to.
#pragma once

#include <boost/container/small_vector.hpp>

#include "dsl/detail/term.hpp"
#include "runtime/patterns/pattern.hpp"

namespace dsl::detail {

template <class T>
using ShortList = boost::container::small_vector<T, 8>;

/// Lends a plan the memory for its temporaries, which mean nothing between its runs.
class ArenaLender {
 public:
  virtual ~ArenaLender() = default;
  virtual std::shared_ptr<void> lend(Index bytes) = 0;
};

/// What fills a program's slots. The terms must outlive a plan that is bound to them.
struct Bindings {
  Device device;
  ShortList<const Term*> inputs;
  ShortList<const Term*> arguments;
  ShortList<const Term*> targets;  ///< for each output; null if it goes to new storage
  ShortList<PatternPtr> patterns;
};

}  // namespace dsl::detail
