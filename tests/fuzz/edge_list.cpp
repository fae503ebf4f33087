// Fuzzes the parser of edge lists.
#include "io/formats/edge_list/edge_list.hpp"

#include "harness.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  for (const dsl::EdgeList& options : {
           dsl::EdgeList{},
           dsl::EdgeList{.undirected = true, .weight_column = -1},
           dsl::EdgeList{.weight_column = 3, .separator = "\t"},
           dsl::EdgeList{.first_id = 1, .bipartite = true, .weight_column = 2, .separator = "::"},
       }) {
    fuzz::parse_in_blocks_and_whole(data, size, [&](fuzz::Input& input) {
      return fuzz::io::parse_edge_list<float>(input, options);
    });
  }
  return 0;
}
