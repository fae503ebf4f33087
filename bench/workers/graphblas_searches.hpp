// Searches from node 0 of an undirected graph, in GraphBLAS.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <type_traits>
#include <vector>

#include "graphblas_matrix.hpp"
#include "worker.hpp"

namespace bench {

/// A shared handle to a vector.
class Vector {
 public:
  Vector(GrB_Index size, GrB_Type type) : size_(size) {
    GrB_Vector vector = nullptr;
    check(GrB_Vector_new(&vector, type, size));
    vector_.reset(vector, [](GrB_Vector made) { GrB_Vector_free(&made); });
  }

  operator GrB_Vector() const { return vector_.get(); }

  GrB_Index entries() const {
    GrB_Index count = 0;
    check(GrB_Vector_nvals(&count, *this));
    return count;
  }

  /// With -1 for an absent or infinite one.
  std::vector<double> elements() const {
    GrB_Index count = entries();
    std::vector<GrB_Index> positions(count);
    std::vector<double> values(count), all(size_, -1);
    check(GrB_Vector_extractTuples_FP64(positions.data(), values.data(), &count, *this));
    for (GrB_Index e = 0; e < count; ++e) all[positions[e]] = values[e];
    return with_unreached_marked(all);
  }

 private:
  GrB_Index size_;
  std::shared_ptr<std::remove_pointer_t<GrB_Vector>> vector_;
};

/// A frontier of more than `pulled_from` nodes is looked for from the nodes that are not yet found.
inline void find_levels(const Matrix& A, GrB_Index n, GrB_Index pulled_from, const Vector& found) {
  const Vector frontier(n, GrB_BOOL);
  check(GrB_Vector_clear(found));
  check(GxB_Vector_Option_set_INT32(found, GxB_SPARSITY_CONTROL, GxB_BITMAP | GxB_FULL));
  check(GrB_Vector_setElement_BOOL(frontier, true, 0));
  for (int level = 0; frontier.entries() > 0; ++level) {
    check(GrB_Vector_assign_INT32(found, frontier, nullptr, level, GrB_ALL, n, GrB_DESC_S));
    const bool pulls = frontier.entries() > pulled_from;
    check(GxB_Vector_Option_set_INT32(frontier, GxB_SPARSITY_CONTROL,
                                      pulls ? GxB_BITMAP : GxB_SPARSE));
    check(pulls ? GrB_mxv(frontier, found, nullptr, GxB_ANY_PAIR_BOOL, A, frontier, GrB_DESC_RSC)
                : GrB_vxm(frontier, found, nullptr, GxB_ANY_PAIR_BOOL, frontier, A, GrB_DESC_RSC));
  }
  check(GrB_Vector_wait(found, GrB_MATERIALIZE));
}

inline Forms levels(const Parameters& parameters) {
  const auto csr = search_graph<double>(parameters);
  const GrB_Index n = csr.n;
  const Matrix A = sparse(csr);
  const auto form = [&](const char* name, GrB_Index pulled_from) -> Form {
    const Vector found(n, GrB_INT32);
    return {name, [=] { find_levels(A, n, pulled_from, found); }, [=] { return found.elements(); }};
  };
  return {form("vxm", n), form("vxm, or mxv for a large frontier", n / 64)};
}

inline Forms shortest_paths(const Parameters& parameters) {
  const auto csr = search_graph<double>(parameters);
  const GrB_Index n = csr.n;
  const Matrix A = sparse(csr);
  // Bellman and Ford's method, on all nodes or on those that came closer.
  const auto form = [&](const char* name, bool from_changes) -> Form {
    const Vector d(n, GrB_FP64), offers(n, GrB_FP64), closer(n, GrB_BOOL);
    const auto run = [=] {
      constexpr double far = std::numeric_limits<double>::infinity();
      check(GrB_Vector_assign_FP64(d, nullptr, nullptr, far, GrB_ALL, n, nullptr));
      check(GrB_Vector_setElement_FP64(d, 0, 0));
      check(GrB_Vector_clear(offers));
      check(GrB_Vector_setElement_FP64(offers, 0, 0));
      for (bool changed = true; changed;) {
        check(
            from_changes
                ? GrB_vxm(offers, nullptr, nullptr, GrB_MIN_PLUS_SEMIRING_FP64, offers, A, nullptr)
                : GrB_mxv(offers, nullptr, nullptr, GrB_MIN_PLUS_SEMIRING_FP64, A, d, nullptr));
        check(GrB_Vector_eWiseMult_BinaryOp(closer, nullptr, nullptr, GrB_LT_FP64, offers, d,
                                            nullptr));
        check(GrB_Vector_reduce_BOOL(&changed, nullptr, GrB_LOR_MONOID_BOOL, closer, nullptr));
        if (from_changes)
          check(GrB_Vector_apply(offers, closer, nullptr, GrB_IDENTITY_FP64, offers, GrB_DESC_R));
        check(GrB_Vector_assign(d, nullptr, GrB_MIN_FP64, offers, GrB_ALL, n, nullptr));
      }
      check(GrB_Vector_wait(d, GrB_MATERIALIZE));
    };
    return {name, run, [d] { return d.elements(); }};
  };
  return {form("mxv of all distances", false), form("vxm of those that changed", true)};
}

}  // namespace bench
