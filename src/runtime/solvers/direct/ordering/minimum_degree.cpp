#include "runtime/solvers/direct/ordering/minimum_degree.hpp"

#include <amd.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>

#include "runtime/memory/host_memory.hpp"

namespace dsl::detail::direct {
namespace {

constexpr Index amd_node_arrays = 9;

/// The edges, and the elbow room that AMD recommends.
Index amd_list_length(const Adjacency& graph) {
  return graph.offsets.back() + graph.offsets.back() / 5 + Index{2} * graph.size();
}

/// AMD's inner routine takes a symmetric graph as it is, and allocates nothing.
template <class I, class Routine>
Nodes order_by_amd(const Adjacency& graph, Routine routine) {
  const Index n = graph.size(), length = amd_list_length(graph);
  const std::shared_ptr<void> memory =
      allocate_host((amd_node_arrays * n + length) * Index{sizeof(I)});
  const auto array = [&](Index at) { return static_cast<I*>(memory.get()) + at * n; };
  I *const starts = array(0), *const degrees = array(1), *const order = array(2);
  for (Node node = 0; node < n; ++node) {
    starts[node] = static_cast<I>(graph.offsets[node]);
    degrees[node] = static_cast<I>(graph.of(node).size());
  }
  std::ranges::copy(graph.neighbours, array(amd_node_arrays));
  routine(static_cast<I>(n), starts, array(amd_node_arrays), degrees, static_cast<I>(length),
          static_cast<I>(graph.offsets.back()), array(3), array(4), order, array(5), array(6),
          array(7), array(8), nullptr, nullptr);
  return Nodes(order, order + n);
}

}  // namespace

Nodes minimum_degree_order(const Adjacency& graph) {
  return amd_list_length(graph) < std::numeric_limits<std::int32_t>::max()
             ? order_by_amd<std::int32_t>(graph, amd_2)
             : order_by_amd<std::int64_t>(graph, amd_l2);
}

}  // namespace dsl::detail::direct
