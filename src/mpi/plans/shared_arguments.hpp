// The arguments that keep count of runs. Each stage is a run to them, so this makes all the stages
// look like one.
#pragma once

#include <map>

#include "dsl/detail/term.hpp"
#include "runtime/solvers/solver.hpp"

namespace dsl::detail {

class SharedArguments {
 public:
  explicit SharedArguments(std::span<const TermPtr> arguments) {
    for (const TermPtr& term : arguments) {
      const Argument& argument = term->argument;
      if (argument.stream) runs_[argument.stream.get()] = 0;
      if (argument.info) codes_[argument.info.get()] = {};
      if (argument.solver) solvers_.push_back(argument.solver.get());
    }
  }

  void start_run() {
    for (auto& [stream, run] : runs_) run = stream->runs;
    for (auto& [info, codes] : codes_) {
      info->codes.clear();
      codes.clear();
    }
    for (const Solver* solver : solvers_) solver->start_run();
  }

  void finish_stage() {
    for (const auto& [stream, run] : runs_) stream->runs = run;
    for (auto& [info, codes] : codes_) {
      codes.insert(codes.end(), info->codes.begin(), info->codes.end());
      info->codes.clear();
    }
  }

  void finish_run() {
    for (const auto& [stream, run] : runs_) stream->runs = run + 1;
    for (auto& [info, codes] : codes_) info->codes.swap(codes);
  }

 private:
  std::map<RandomStream*, std::uint64_t> runs_;
  std::map<InfoState*, std::vector<std::shared_ptr<void>>> codes_;
  std::vector<const Solver*> solvers_;
};

}  // namespace dsl::detail
