// The verifier, on graphs with one planted fault each.
#include "graph/verify.hpp"

#include <gtest/gtest.h>

#include <array>
#include <dsl/errors.hpp>

#include "fixtures/errors.hpp"
#include "graph/build.hpp"

namespace sparsefuse_test {
namespace {

struct Verifier : testing::Test {
  using NodeId = dsl::detail::NodeId;
  using Op = dsl::detail::Op;
  using Stage = dsl::detail::Stage;
  using DType = dsl::detail::DType;
  using Function = dsl::detail::Function;

  NodeId input(dsl::Index rows, dsl::Index cols,
               dsl::detail::PatternId pattern = dsl::detail::no_pattern, DType dtype = DType::f32) {
    return graph.add(
        {{Op::input, dsl::detail::attr::Slot{graph.size()}}, dtype, {1, rows, cols}, pattern});
  }

  /// A 3 x 4 node of floats, whatever its operands are.
  NodeId planted(const dsl::detail::Operation& operation, const dsl::detail::NodeList& operands,
                 dsl::detail::PatternId pattern = dsl::detail::no_pattern) {
    return graph.add({operation, DType::f32, {1, 3, 4}, pattern, operands});
  }

  void verify(NodeId before, NodeId after, Stage stage = Stage::rewriting) const {
    dsl::detail::verify(graph, std::array{graph[before].type()}, std::array{after}, stage,
                        "planted");
  }
  void verify(NodeId output) const { verify(output, output); }

  dsl::detail::Graph graph;
  const dsl::detail::PatternId mask = graph.patterns.input(3, 4, 2, false);
  const dsl::detail::PatternId other_mask = graph.patterns.input(3, 4, 2, false);
  const dsl::detail::Operation addition{Op::map, Function::add};
};

TEST_F(Verifier, AcceptsWellFormedNodes) {
  EXPECT_NO_THROW(verify(planted(addition, {input(3, 4), input(1, 4)})));
  EXPECT_NO_THROW(verify(planted(addition, {input(3, 4, mask), input(1, 1)}, mask)));
  EXPECT_NO_THROW(verify(planted({Op::product}, {input(3, 5), input(5, 4)})));
  EXPECT_NO_THROW(verify(planted({Op::sddmm}, {input(3, 5), input(4, 5)}, mask)));
  EXPECT_NO_THROW(verify(planted({Op::transpose}, {input(4, 3)})));
}

TEST_F(Verifier, RejectsAnOutputOfAnotherShapePatternOrType) {
  const NodeId before = input(3, 4, mask);
  EXPECT_NO_THROW(verify(before, input(3, 4, mask)));
  EXPECT_ERROR(dsl::Error, verify(input(3, 4), input(4, 3)), "'planted'", "changed", "3x4");
  EXPECT_ERROR(dsl::Error, verify(before, input(3, 4)), "changed");
  EXPECT_ERROR(dsl::Error, verify(before, input(3, 4, other_mask)), "changed");
  EXPECT_ERROR(dsl::Error, verify(before, input(3, 4, mask, DType::f64)), "changed");
}

TEST_F(Verifier, RejectsShapesThatDoNotFit) {
  for (const NodeId node : {planted(addition, {input(3, 4), input(3, 2)}),
                            planted({Op::product}, {input(3, 5), input(6, 4)}),
                            planted({Op::product}, {input(3, 5), input(5, 7)}),
                            planted({Op::sddmm}, {input(3, 5), input(5, 4)}, mask),
                            planted({Op::transpose}, {input(3, 4)}), input(4, 3, mask)}) {
    EXPECT_ERROR(dsl::Error, verify(node), "'planted'", "malformed") << "node " << node;
  }
}

TEST_F(Verifier, RejectsPatternsThatAreNotAligned) {
  for (const NodeId node : {planted(addition, {input(3, 4, mask), input(3, 4, other_mask)}, mask),
                            planted(addition, {input(3, 4, mask), input(3, 4)}),
                            planted({Op::softmax}, {input(3, 4, mask)}, other_mask),
                            planted({Op::sddmm}, {input(3, 5), input(4, 5)}),
                            planted({Op::spmm}, {input(3, 5), input(5, 4)})}) {
    EXPECT_ERROR(dsl::Error, verify(node), "malformed") << "node " << node;
  }
}

TEST_F(Verifier, RejectsMixedElementTypesExceptInACast) {
  const NodeId doubles = input(3, 4, dsl::detail::no_pattern, DType::f64);
  EXPECT_NO_THROW(verify(planted({Op::cast}, {doubles})));
  EXPECT_ERROR(dsl::Error, verify(planted(addition, {input(3, 4), doubles})), "malformed");
}

TEST_F(Verifier, RejectsWhatNoDefinitionAllows) {
  dsl::detail::Operation unknown = addition;
  unknown.op = static_cast<Op>(250);  // NOLINT(clang-analyzer-optin.core.EnumCastOutOfRange)
  EXPECT_ERROR(dsl::Error, verify(planted(unknown, {input(3, 4)})), "no operation", "250");
  EXPECT_ERROR(dsl::Error, verify(planted({Op::softmax}, {input(3, 4), input(3, 4)})), "malformed");
  const dsl::detail::Operation with_a_corner{Op::softmax, dsl::detail::attr::Corner{}};
  EXPECT_ERROR(dsl::Error, verify(planted(with_a_corner, {input(3, 4)})), "malformed");
}

TEST_F(Verifier, RejectsAnOperationOutsideItsStages) {
  const NodeId sampled = planted({Op::sddmm}, {input(3, 5), input(4, 5)}, mask);
  EXPECT_NO_THROW(verify(sampled, sampled, Stage::lowered));
  EXPECT_ERROR(dsl::Error, verify(sampled, sampled, Stage::desugared), "misplaced", "sddmm");
  const NodeId mark = planted({Op::detach}, {input(3, 4)});
  EXPECT_NO_THROW(verify(mark, mark, Stage::differentiating));
  EXPECT_ERROR(dsl::Error, verify(mark, mark, Stage::lowered), "misplaced", "detach");
}

TEST_F(Verifier, LooksBelowTheOutputsButNotAtDeadNodes) {
  const NodeId faulty = planted({Op::transpose}, {input(3, 4)}), sound = input(3, 4);
  EXPECT_ERROR(dsl::Error, verify(planted(addition, {sound, faulty})), "malformed", "transpose");
  EXPECT_NO_THROW(verify(planted(addition, {sound, sound})));
}

}  // namespace
}  // namespace sparsefuse_test
