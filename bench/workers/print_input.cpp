// Writes an operand's raw bytes to standard output, for workers that are not C++.
//
//   print_input random count=N seed=S     N floats
//   print_input graph graph=G size=S      n, n + 1 offsets, the columns (all int32), the values
//   print_input search_graph graph=G size=S     the same, undirected and with lengths
//   print_input file path=P               the same without values, of a .mtx or an edge list
//   print_input positive_definite count=C n=N, or needing_pivots     C x N x N doubles
//   print_input gcn, or graphsage         the doubles of that workload's `serialized`
//   print_input encoder sentences=N model=M     the same
//   print_input chosen_blocks n=N block=B chosen=C     C int32 for each row of blocks
#include <dsl/dsl.hpp>
#include <exception>
#include <iostream>
#include <numeric>
#include <string_view>
#include <vector>

#include "attention_masks.hpp"
#include "batches.hpp"
#include "inputs.hpp"
#include "workloads/gcn_epoch.hpp"
#include "workloads/graphsage_epoch.hpp"
#include "workloads/sentence_encoding.hpp"

namespace {

template <class... Arrays>
void print(const Arrays&... arrays) {
  (std::cout.write(reinterpret_cast<const char*>(arrays.data()),
                   static_cast<std::streamsize>(arrays.size() * sizeof(*arrays.data()))),
   ...);
}

void print_pattern(const std::string& path) {
  const auto matrix =
      path.ends_with(".mtx") ? dsl::read_sparse<float>(path) : dsl::read_edge_list<float>(path);
  const dsl::Coo<float> coo = matrix.to_coo();
  std::vector<std::int32_t> offsets(matrix.rows() + 1);
  for (const dsl::Index row : coo.rows) ++offsets[row + 1];
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  print(std::vector{static_cast<std::int32_t>(matrix.rows())}, offsets,
        std::vector<std::int32_t>(coo.cols.begin(), coo.cols.end()));
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2) throw std::invalid_argument("expected the kind of operand");
  const bench::Parameters parameters({argv + 2, argv + argc});
  if (argv[1] == std::string_view("random")) {
    print(bench::random<float>(parameters.number("count"), 1, parameters.number("seed")));
  } else if (argv[1] == std::string_view("positive_definite")) {
    print(batches::positive_definite(parameters.number("count"), parameters.number("n")));
  } else if (argv[1] == std::string_view("needing_pivots")) {
    print(batches::needing_pivots(parameters.number("count"), parameters.number("n")));
  } else if (argv[1] == std::string_view("file")) {
    print_pattern(parameters.text("path"));
  } else if (argv[1] == std::string_view("gcn")) {
    print(bench::GcnEpoch().serialized());
  } else if (argv[1] == std::string_view("graphsage")) {
    print(bench::GraphSageEpoch().serialized());
  } else if (argv[1] == std::string_view("encoder")) {
    print(bench::SentenceEncoding(parameters.text("model"), parameters.number("sentences"))
              .serialized());
  } else if (argv[1] == std::string_view("chosen_blocks")) {
    print(bench::chosen_blocks(parameters));
  } else {
    const auto graph = argv[1] == std::string_view("search_graph")
                           ? bench::search_graph<float>(parameters)
                           : bench::graph(parameters);
    print(std::vector{graph.n}, graph.offsets, graph.cols, graph.values);
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << argv[0] << ": " << error.what() << '\n';
  return 1;
}
