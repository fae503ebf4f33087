// The untyped form of tensors and expressions, which the compiled library works on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "dsl/detail/operation.hpp"
#include "dsl/device.hpp"
#include "dsl/info.hpp"
#include "dsl/rng.hpp"

namespace dsl::detail {

class History;
class Pattern;
class Ranks;
class Solver;
struct Shard;
struct Term;
using TermPtr = std::shared_ptr<const Term>;

/// Where a part lies in the tensor that it was first taken from. Gradients follow this.
struct Origin {
  std::uint64_t identity = 0;  ///< of that tensor, shared by its handles and all its parts
  TermPtr whole = nullptr;     ///< null unless this is a part
  bool values = false;         ///< it is a part of a sparse tensor's `values()`
  Shape first = {0, 0, 0};     ///< the position of its first element
  std::shared_ptr<History> history = nullptr;  ///< of that tensor
};

/// A tensor's memory.
struct Array {
  std::shared_ptr<void> owner;  ///< empty for a view of the user's memory
  std::byte* data = nullptr;    ///< element (0, 0, 0), so the layout's offset is 0
  Layout layout;
  std::shared_ptr<const Pattern> pattern;
  Device device;
  bool read_only = false;
  Origin origin = {};
  /// Of a distributed tensor. The memory is then this rank's alone, and there is no `pattern`.
  std::shared_ptr<const Shard> shard = nullptr;
};

/// A C++ number, a `dropout` call, a use of an `Info`, or a solver. Copies share the identity;
/// equal values do not.
struct Argument {
  std::uint64_t identity = 0;
  double number = 0;
  std::shared_ptr<RandomStream> stream = nullptr;
  std::uint64_t call = 0;
  std::shared_ptr<InfoState> info = nullptr;
  Index matrices = 0;  ///< that the `Info` reports on
  std::shared_ptr<Solver> solver = nullptr;
};

/// An operation on shared, immutable operands, or a leaf. A tensor is a leaf.
struct Term {
  Term() = default;
  Term(const Term&) = default;
  Term& operator=(const Term&) = delete;
  ~Term();  // frees a chain of any depth without recursing

  WrittenOperation operation;
  Type type;
  std::vector<TermPtr> operands;
  Array array;
  Argument argument;
  std::string name;
  Distribution distribution;
  const Ranks* ranks = nullptr;  ///< that must run it together, if a tensor beneath is distributed
  bool has_gradient = false;     ///< in it or in any term beneath
};

std::uint64_t new_identity();
void check_probability(double p);

/// The term of an operation, whose operands need not be known when the program is compiled. Throws
/// `Error` where the typed functions would not compile, and otherwise what they throw.
TermPtr apply(const WrittenOperation& operation, std::vector<TermPtr> operands);

TermPtr make_argument(DType dtype, const Argument& argument);
TermPtr with_name(const Term& term, std::string_view name);

/// The stored entries of a sparse term. For an expression this builds its pattern.
Index entry_count(const TermPtr& term);

/// Runs one term with the default options, into a new tensor.
TermPtr evaluate(const TermPtr& term);

/// The door through which the library's templates reach the private side of public classes.
struct Internals {
  template <class E>
  static decltype(auto) term(const E& operand) {
    return operand.term();
  }
  template <class E>
  static Signature signature(const E& operand) {
    return operand.signature();
  }
  template <class Handle>
  static Handle wrap(const TermPtr& term) {
    return Handle(term);
  }
  template <class Handle, class... Contents>
  static Handle make(Contents... contents) {
    return Handle(std::move(contents)...);
  }

  template <class List>
  static const std::shared_ptr<const Pattern>& list(const List& indices) {
    return indices.list_;
  }

  static Argument reporting_to(const Info& info, Index matrices) {
    return {.identity = new_identity(), .info = info.state_, .matrices = matrices};
  }
  static Argument next_call(const Rng& rng) {
    return {.identity = new_identity(), .stream = rng.stream_, .call = rng.stream_->calls++};
  }
};

}  // namespace dsl::detail
