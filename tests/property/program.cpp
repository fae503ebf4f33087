#include "property/program.hpp"

#include <algorithm>
#include <any>
#include <cmath>
#include <cstddef>
#include <initializer_list>
#include <optional>
#include <utility>

#include "fixtures/tensors.hpp"

namespace sparsefuse_test::property {
namespace {

constexpr std::size_t most_outputs = 3;
constexpr int most_attempts = 50;

template <class Item>
std::vector<Item> joined(std::initializer_list<std::vector<Item>> parts) {
  std::vector<Item> all;
  for (const std::vector<Item>& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

/// Applies an operation, unless the contract says too little about the result to test it.
std::optional<Node> attempt(const Operation& operation, Draft& draft, const Node& a) {
  if (!a.is(operation.accepts) || !is_usable(a)) return std::nullopt;
  std::optional<Node> result = operation.apply(draft, a);
  if (!result || undetermined_share(result->expected) > 0.1) return std::nullopt;
  result->features.insert(operation.name);
  return result;
}

/// Seeds take turns at the scenarios and the operations, so that a few hundred reach them all.
Node draw_opening(Draft& draft, std::uint64_t seed) {
  static const auto all_scenarios =
      joined({rule_scenarios(), implicit_scenarios(), delicate_scenarios(), index_scenarios(),
              tile_scenarios()});
  const std::size_t turn = seed / 2;
  if (seed % 2 == 0) return all_scenarios[turn % all_scenarios.size()](draft);
  const Operation& operation = all_operations()[turn % all_operations().size()];
  for (;;) {
    if (auto node = attempt(operation, draft, draft.any_input(operation.accepts))) return *node;
  }
}

const Operation& draw_operation(Dice& dice) {
  std::vector<const Operation*> tickets;
  for (const Operation& operation : all_operations())
    tickets.insert(tickets.end(), static_cast<std::size_t>(operation.weight), &operation);
  return *dice.pick(tickets);
}

std::optional<Node> draw_step(Draft& draft, const Node& a) {
  for (int attempts = 0; attempts < most_attempts; ++attempts) {
    if (auto node = attempt(draw_operation(draft.dice), draft, a)) return node;
  }
  return std::nullopt;
}

bool same_pattern(const oracle::Reference& a, const oracle::Reference& b) {
  return a.shape == b.shape &&
         std::equal(a.cells.begin(), a.cells.end(), b.cells.begin(),
                    [](const auto& x, const auto& y) { return x.stored == y.stored; });
}

/// In an input's buffer, everything but the input is NaN.
bool covers_input(const oracle::Reference& elements) {
  return std::any_of(elements.cells.begin(), elements.cells.end(),
                     [](const oracle::Cell& cell) { return !std::isnan(cell.value); });
}

}  // namespace

const std::vector<Operation>& all_operations() {
  static const auto table =
      joined({elementwise_operations(), structure_operations(), reduction_operations(),
              factorization_operations(), solver_operations(), index_operations()});
  return table;
}

double flops_in(const dsl::Report& report) {
  double flops = 0;
  for (const dsl::Step& step : report.steps()) flops += step.flops;
  return flops;
}

Program::Program(std::uint64_t seed, dsl::Device device, double nudge)
    : draft_(seed, device, nudge) {
  draw_expressions(seed);
  if (nudge != 0) return;
  const bool one_kind = std::all_of(outputs_.begin(), outputs_.end(), [&](const Node& output) {
    return output.is(outputs_.front().lazy.kind());
  });
  if (one_kind && !draft_.updated_input && draft_.dice.chance(0.7)) return;
  for (const Node& output : outputs_) {
    if (output.is(kind::sparses)) {
      draw_sparse_target(output);
    } else {
      draw_dense_target(output);
    }
  }
}

/// Grows a chain, which now and then ends in an output and goes on from an earlier link.
void Program::draw_expressions(std::uint64_t seed) {
  std::vector<Node> links{draft_.remember(draw_opening(draft_, seed))};
  const Index steps = seed % 2 == 0 ? draft_.dice.between(0, 3) : draft_.dice.between(2, 5);
  for (Index step = 0; step < steps && !draft_.updated_input; ++step) {
    const bool branch = outputs_.size() + 1 < most_outputs && draft_.dice.chance(0.2);
    const auto next = draw_step(draft_, branch ? draft_.dice.pick(links) : links.back());
    if (!next) continue;
    if (branch) outputs_.push_back(links.back());
    links.push_back(draft_.remember(*next));
  }
  outputs_.push_back(links.back());
}

template <class Tensor>
void Program::add_assignment(const Tensor& target, const Node& value) {
  assignments_.push_back(assign(target, value.lazy.as<Tensor>()));
  target_contents_.emplace_back([target] { return contents(target); });
}

/// Mostly in the memory of an input that the program reads: exactly on it, or anywhere near it.
void Program::draw_dense_target(const Node& value) {
  Placement at(value.shape(), draft_.writable_order(), draft_.dice);
  const Features read = features();
  Buffer* buffer = nullptr;
  if (draft_.updated_input) {
    DenseInput& input = draft_.dense_inputs[*draft_.updated_input];
    at = input.placement;
    buffer = &input.buffer;
  }
  for (DenseInput& input : draft_.dense_inputs) {
    if (buffer != nullptr || input.is_written || !read.contains(input.label) ||
        at.span > input.buffer.size() || draft_.dice.chance(0.3))
      continue;
    if (input.placement.shape == at.shape && input.placement.order != Order::repeated &&
        draft_.dice.chance(0.5)) {
      at = input.placement;
      target_features_.insert("target is an input");
    } else {
      at.origin += draft_.dice.between(0, input.buffer.size() - at.span);
      if (covers_input(input.buffer.expected_at(at)))
        target_features_.insert("target overlaps an input");
    }
    input.is_written = true;
    buffer = &input.buffer;
    break;
  }
  if (buffer == nullptr) {
    buffer = &target_buffers_.emplace_back(oracle::full({1, at.span + 16, 1}, not_a_number),
                                           draft_.is_double, draft_.device);
  }
  buffer->expect_write(at, value.expected.within(infinity));  // outputs are judged on their own
  with_tensor_type<void, kind::any & ~kind::sparses>(
      draft_.is_double, value.lazy.kind(),
      [&]<class Tensor>() { add_assignment(buffer->view<Tensor>(at), value); });
}

void Program::draw_sparse_target(const Node& value) {
  with_tensor_type<void, kind::sparses>(draft_.is_double, value.lazy.kind(), [&]<class Tensor>() {
    for (SparseInput& input : draft_.sparse_inputs) {
      if (input.is_written || !input.node.is(value.lazy.kind()) ||
          !same_pattern(input.node.expected, value.expected))
        continue;
      input.is_written = true;
      target_features_.insert("sparse target is an input");
      return add_assignment(std::any_cast<Tensor>(input.tensor), value);
    }
    const oracle::Reference poison = oracle::full(value.shape(), not_a_number).mask(value.expected);
    add_assignment(make_tensor<Tensor>(poison, draft_.device), value);
  });
}

Features Program::features() const {
  Features all = target_features_;
  for (const Node& output : outputs_) all.insert(output.features.begin(), output.features.end());
  all.insert(draft_.is_double ? "double" : "float");
  if (outputs_.size() > 1) all.insert("several outputs");
  return all;
}

template <class Result, class F>
Result Program::with_outputs(const F& f) const {
  return with_tensor_type<Result, kind::any>(draft_.is_double, outputs_.front().lazy.kind(),
                                             [&]<class Tensor>() {
                                               std::vector<dsl::Lazy<Tensor>> expressions;
                                               expressions.reserve(outputs_.size());
                                               for (const Node& output : outputs_)
                                                 expressions.push_back(output.lazy.as<Tensor>());
                                               return f(expressions);
                                             });
}

dsl::Report Program::explain(const dsl::Options& options) const {
  if (!assignments_.empty()) return dsl::explain(options, assignments_);
  return with_outputs<dsl::Report>(
      [&](const auto& expressions) { return dsl::explain(options, expressions); });
}

double Program::arithmetic(const dsl::Options& options) const {
  std::vector<dsl::Assignment> assignments;
  for (const Node& output : outputs_) {
    with_tensor_type<void, kind::any>(draft_.is_double, output.lazy.kind(), [&]<class Tensor>() {
      const auto target = make_tensor<Tensor>(output.expected, draft_.device);
      assignments.push_back(assign(target, output.lazy.as<Tensor>()));
    });
  }
  return flops_in(dsl::compile(options, assignments).explain());
}

std::vector<oracle::Reference> Program::run(const dsl::Options& options) const {
  std::vector<oracle::Reference> results;
  results.reserve(outputs_.size());
  if (assignments_.empty()) {
    with_outputs<void>([&](const auto& expressions) {
      for (const auto& tensor : dsl::eval(options, expressions))
        results.push_back(contents(tensor));
    });
  } else {
    dsl::compile(options, assignments_).run();
    for (const auto& read_target : target_contents_) results.push_back(read_target());
  }
  return results;
}

testing::AssertionResult Program::wrote_only_its_targets() const {
  for (const DenseInput& input : draft_.dense_inputs) {
    auto result = input.buffer.is_as_expected();
    if (!result) return result << "\nafter a stray write to the buffer of " << input.label;
  }
  for (const Buffer& buffer : target_buffers_) {
    auto result = buffer.is_as_expected();
    if (!result) return result << "\nafter a stray write beside a target";
  }
  return testing::AssertionSuccess();
}

}  // namespace sparsefuse_test::property
