// Flattens expressions into what a schedule depends on (its key) and what it does not (bindings).
#pragma once

#include <array>
#include <memory_resource>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "api/overlap.hpp"
#include "dsl/plan.hpp"
#include "graph/program.hpp"
#include "planner/report/report.hpp"
#include "runtime/plans/bound_plan.hpp"

namespace dsl::detail {

/// Whether derived patterns are planned with 32-bit indices until they prove too large, or with
/// 64-bit ones wherever they might be.
enum class Widths : bool { narrow_first, safe };

/// Throws `Error` if two of the outputs' targets, which may be null, overlap.
void check_apart(std::span<const Output> outputs, std::span<const Term* const> targets);

/// Adds the node of a term that is no leaf, whose operands have these nodes.
NodeId add_written_node(Program& program, const Term& term, NodeList operands);

class Capture {
 public:
  /// Throws if targets overlap, or devices differ. The outputs must outlive the capture.
  Capture(std::span<const Output> outputs, const Options& options, Use use,
          Widths widths = Widths::narrow_first);

  /// Equal for captures that can share a schedule: structure, shapes, layouts, pattern sharing,
  /// index widths, size classes, aliasing, the machine, hubs and tiles where they matter, and on a
  /// GPU alignment.
  std::string_view key() const {
    return {reinterpret_cast<const char*>(key_.data()), key_.size() * sizeof(Index)};
  }

  /// The sizes of a call that are symbols to the planner, and its key without them.
  struct Family {
    std::vector<Index> sizes;
    std::string key;
  };
  Family family() const;

  const Bindings& bindings() const { return bindings_; }
  const Machine& machine() const { return machine_; }
  Program program() const;
  /// The names and numbers of these expressions, for a program with the same key.
  Labels labels(const Program& program) const;

 private:
  struct Entry {
    const Term* term;
    boost::container::small_vector<int, 3> operands = {};
    int slot = none;                   ///< of a leaf
    int pattern = none;                ///< the slot of an input's pattern
    bool multiplies_patterns = false;  ///< it is a sparse product, or the transpose or cast of one
    bool holds_dense_product = false;  ///< it is one, or is made from one of its own extents
  };

  /// What makes two leaves the same one, whichever handles they came through.
  using LeafIdentity = std::array<Index, 13>;

  struct LeafHash {
    std::size_t operator()(const LeafIdentity& identity) const;
  };

  void add_size(Index size);
  int add_graph(const Term* root);
  void add_entry(const Term* term);
  void add_input(Entry& entry);
  int add_pattern(const Term& leaf);
  std::pair<int, bool> slot_for(const LeafIdentity& identity, std::size_t next);
  void note_sparse_product(Entry& entry);
  void note_dense_product(Entry& entry);
  MaskClass class_of(const Pattern& pattern) const;
  void add_targets(std::span<const Output> outputs);
  void add_target(const Output& output, const OverlapSearch& inputs);
  void note_device(const Term& tensor);
  void note_machine(const Options& options);
  Placement placement_of(const Term& tensor) const;

  // A small expression is captured without touching the heap.
  std::array<std::byte, 8192> stack_;
  std::pmr::monotonic_buffer_resource memory_{stack_.data(), stack_.size()};

  std::pmr::vector<Entry> entries_{&memory_};
  std::pmr::unordered_map<const Term*, int> places_{&memory_};
  std::pmr::unordered_map<LeafIdentity, int, LeafHash> slots_{&memory_};
  std::pmr::vector<int> outputs_{&memory_};
  std::pmr::vector<Index> key_{&memory_};
  std::pmr::vector<std::size_t> size_places_{&memory_};  ///< of large sizes in the key
  ShortList<bool> lists_;  ///< for each pattern: whether it is used as `indices`
  std::vector<Target> targets_;
  Bindings bindings_;
  bool has_device_ = false;
  bool has_gradient_ = false;
  /// The plan depends on how large a sparse product may be, and so on its operands' longest lines.
  bool fears_skew_ = false;
  /// The plan depends on whether its stored masks suit tiles.
  bool masks_dense_product_ = false;
  Machine machine_;
  Use use_;
  Index widen_beyond_;  ///< entries, or none
};

}  // namespace dsl::detail
