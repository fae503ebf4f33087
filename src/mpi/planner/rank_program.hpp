// What one rank computes: local operations, and the transfers between them. Its shapes differ from
// rank to rank, but which transfer depends on which does not.
#pragma once

#include <functional>
#include <variant>

#include "graph/ops/embedding.hpp"
#include "mpi/patterns/boundary.hpp"
#include "mpi/patterns/row_pattern.hpp"
#include "mpi/ranks/transfers.hpp"

namespace dsl::detail {

using LocalId = int;

/// Makes a value in two steps, in one place. Its first operand is written there while the last
/// transfers that it awaits are under way, and its second afterwards.
struct Mending {
  /// Lists of the rows, or of a sparse value's entries, that each operand is for, if not all.
  PatternPtr first_places = nullptr, second_places = nullptr;
};

/// An operation on earlier values, a leaf, or what a transfer brings.
struct LocalValue {
  bool is(Op op) const {
    return operation.op == WrittenOp::core && embedded_in(operation).op == op;
  }

  WrittenOperation operation;
  Type type;
  std::vector<LocalId> operands = {};
  TermPtr leaf = nullptr;
  int transfer = none;  ///< that brings it

  PatternPtr pattern = nullptr;  ///< of a sparse one that can be stored
  /// Its elements, or those of what it is made from if the local planner may never form it.
  Index footprint = 0;
  /// If not, each stage that reads it computes it again.
  bool is_worth_storing = false;
  bool is_view = false;  ///< of its first operand
  std::optional<Mending> mending = {};
};

/// Sends rows to the ranks that have them as ghosts, and brings all the extended rows. Reversed, it
/// sends a row for each ghost to its owner, and brings a row for each that others want.
struct HaloExchange {
  const Halo* halo;
  LocalId sent;
  /// What that is packed from; nothing if it has all the extended rows.
  std::vector<LocalId> stored;
  LocalId own = none;              ///< the rows between the ghosts; none if it is reversed
  bool is_read_meanwhile = false;  ///< see `Messages`

  bool is_reversed() const { return own == none; }
  bool is_packed() const { return !stored.empty(); }
};

struct AllReduce {
  LocalId partial;
  Combination combination;
};

/// An iterative solve, which makes transfers of its own.
struct JointSolve {
  struct Operand {
    LocalId value;
    TermPtr given = nullptr;  ///< the user's own tensor or number, if it serves as it is
    Type type = {};           ///< otherwise the value is stored, as a share of a tensor like this
    std::shared_ptr<const Shard> shard = nullptr;
    bool is_transposed = false;
  };

  attr::Iteration iteration;
  std::vector<Operand> operands;
  Operand solution;
};

struct PlannedTransfer {
  std::variant<HaloExchange, AllReduce, JointSolve> form;
  LocalId result = none;
  std::string subject;  ///< for reports: the name of what it moves, if that has one
  int round = none;

  std::vector<LocalId> sources() const;
  /// Of all the values that it names, but its result.
  void change_operands(const std::function<LocalId(LocalId)>& changed);
};

struct LocalOutput {
  LocalId value;
  TermPtr target = nullptr, rows = nullptr;      ///< in this rank's memory
  std::shared_ptr<const Shard> shard = nullptr;  ///< of a new result that is distributed
  bool is_computed_alike = false;  ///< by every rank, which must all get the same bits
};

/// Operands come before their users, and so do transfers.
class RankProgram {
 public:
  explicit RankProgram(Device device) : device_(device) {}

  /// A copy whose transfers and outputs are still to be given values.
  RankProgram without_values() const;

  const LocalValue& operator[](LocalId id) const { return values[id]; }
  const Shape& shape_of(LocalId id) const { return values[id].type.shape; }

  LocalId add(LocalValue value);
  LocalId leaf(const TermPtr& term);
  /// Ones on the pattern.
  LocalId pattern(const PatternPtr& positions, bool is_list = false);
  LocalId pattern(const SelectedEntries& selected);
  /// A sparse result is at the pattern of the value `mask`.
  LocalId core(const Operation& operation, DType dtype, const Shape& shape,
               std::vector<LocalId> operands, LocalId mask = none);
  /// In the element type of its first operand, unless it is a cast.
  LocalId written(const WrittenOperation& operation, const Shape& shape,
                  std::vector<LocalId> operands);
  /// The value that the transfer brings.
  LocalId transferred(PlannedTransfer transfer, DType dtype, const Shape& shape);

  LocalId mended(const LocalValue& like, LocalId first, LocalId second, Mending mending = {});

  /// The same operation on the same operands, which nothing reads yet.
  LocalId again(LocalId a) { return add(values[a]); }
  LocalId list(const PatternPtr& indices, DType dtype);
  LocalId constant(DType dtype, double number, const Shape& shape);
  LocalId transposed(LocalId a);
  LocalId rows_of(LocalId a, Index first, Index count);
  LocalId rows_of(LocalId a, const PatternPtr& indices);
  /// The stored values of a sparse one, as a column.
  LocalId values_of(LocalId a, Index entries);
  LocalId entries_of(LocalId sparse, const SelectedEntries& selected);

  std::vector<LocalValue> values;
  std::vector<PlannedTransfer> transfers;
  int rounds = 0;
  std::vector<LocalOutput> outputs;
  /// Replicated values that report to an `Info` or a `Convergence`. A rank with no rows would
  /// otherwise have no use for them.
  std::vector<LocalId> reporting;
  /// A step can fail for some values, as a solve can.
  bool may_fail = false;

  // What the ranks must have worked out together before it can run, in one order on all of them.
  std::vector<std::shared_ptr<Halo>> exchanged_halos;
  std::vector<RowPatternPtr> counted_patterns;

 private:
  bool is_light(const LocalValue& value) const;

  Device device_;
  LocalId unread_operand_ = none;
};

}  // namespace dsl::detail
