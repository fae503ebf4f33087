// How a factorization reports failures without throwing.
#pragma once

#include <memory>
#include <vector>

#include "dsl/detail/types.hpp"
#include "dsl/device.hpp"

namespace dsl {
namespace detail {

struct Internals;

/// The codes of the latest run, where it left them.
struct InfoState {
  Index count = 0;
  std::vector<std::shared_ptr<void>> codes;  ///< of each factorization that ran
  Device device;
};

}  // namespace detail

/// Given as a factorization's last argument, it takes the codes that would have been thrown. Bad
/// matrices then give all NaN. Copies share the codes, and one thread at a time may use them.
class Info {
 public:
  /// It has no codes until a run reports to it.
  Info() = default;
  Info(const Info&) = default;  // no move: a handle is never empty
  Info& operator=(const Info&) = default;

  /// For each matrix of the latest run: 0, or the pivot, from 1, at which it failed, in the first
  /// factorization that it failed in. A decomposition gives 1 for a matrix that is not finite, and
  /// 2 for one that did not converge. On a GPU, this waits for that run.
  std::vector<int> codes() const;

 private:
  friend struct detail::Internals;

  std::shared_ptr<detail::InfoState> state_ = std::make_shared<detail::InfoState>();
};

}  // namespace dsl
