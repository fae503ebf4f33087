// Times a compiled training step, and a step of GraphSAGE on a new pattern. It fails if their
// results differ from the CPU's.
//
//   race_training FOLDER    leaves the inputs, results and times there, for race_pytorch.py
#include <fmt/core.h>

#include <exception>
#include <iostream>

#include "training.hpp"

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: race_training FOLDER\n";
    return 2;
  }
  fmt::print("{}: steps of training, in float\n", bundle::card().name);
  const bool compiled = bundle::time_gcn_epoch(argv[1]);
  return bundle::time_graphsage_step(argv[1]) && compiled ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
