// What `explain` and `profile` say, as text, JSON and DOT.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <dsl/dsl.hpp>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "fixtures/errors.hpp"
#include "fixtures/named_operands.hpp"

namespace sparsefuse_test {
namespace {

/// DOT text with each quoted string emptied, so that only its structure is left.
std::string dot_skeleton(std::string_view dot) {
  std::string skeleton;
  bool quoted = false;
  for (std::size_t at = 0; at < dot.size(); ++at) {
    if (quoted && dot[at] == '\\') {
      ++at;
    } else if (dot[at] == '"') {
      quoted = !quoted;
      skeleton += '"';
    } else if (!quoted || dot[at] == '\n') {
      skeleton += dot[at];
    }
  }
  return skeleton;
}

/// One graph with balanced braces, whole statements, and edges between nodes declared once.
void expect_well_formed_dot(std::string_view dot, int edges) {
  ASSERT_TRUE(dot.starts_with("digraph plan {\n"));
  std::istringstream lines(dot_skeleton(dot));
  std::set<std::string> declared;
  int depth = 0;
  for (std::string line; std::getline(lines, line);) {
    EXPECT_EQ(depth == 0, line.starts_with("digraph")) << line;
    std::string first, second, third;
    std::istringstream(line) >> first >> second >> third;
    if (line.ends_with('{') || first == "}") {
      depth += first == "}" ? -1 : 1;
      continue;
    }
    ASSERT_TRUE(line.ends_with(';')) << line;
    if (second.starts_with("[label=")) {
      EXPECT_TRUE(declared.insert(first).second && line.ends_with("];")) << line;
    } else if (second == "->") {
      third.pop_back();
      EXPECT_TRUE(declared.contains(first) && declared.contains(third)) << line;
      --edges;
    }
  }
  EXPECT_EQ(depth, 0);
  EXPECT_EQ(edges, 0);
}

struct PlanReport : testing::Test, NamedOperands {};

TEST_F(PlanReport, TheTextOfAttention) {
  std::ostringstream printed;
  printed << '\n' << explain(attention());
  EXPECT_EQ(printed.str(), R"(
expression  softmax((U * V.t() / 8).mask(S)) * W
operands    float: U 1000x16, V 1000x16, S 1000x1000 (8000 entries), W 1000x16
rewrites    push-mask                elementwise work is done at the masked positions only
            masked-product-to-sddmm  one dot product for each stored entry, and no dense product
becomes     spmm(softmax(sddmm(U, V, at S) / 8), W)
steps       1. sddmm+softmax+spmm  generated   696 kflop    285 KiB
               why: the mask is too scattered for tiles, so it is swept entry by entry
as written  36.4 Mflop and 7.7 MiB of temporaries
as planned  696 kflop and 0 B of temporaries
)");
}

TEST_F(PlanReport, TheJsonOfAttention) {
  using nlohmann::json;
  const dsl::Report report = explain(attention());
  const json parsed = json::parse(report.json());
  EXPECT_EQ(parsed.at("expression"), json({"softmax((U * V.t() / 8).mask(S)) * W"}));
  EXPECT_EQ(parsed.at("rewritten"), json({"spmm(softmax(sddmm(U, V, at S) / 8), W)"}));
  EXPECT_EQ(parsed.at("lowering"), "jit");
  EXPECT_EQ(parsed.at("peak_bytes"), 0);
  EXPECT_EQ(parsed.at("operands"), json::parse(R"([
      {"name": "U", "type": "float", "shape": [1, 1000, 16], "entries": null},
      {"name": "V", "type": "float", "shape": [1, 1000, 16], "entries": null},
      {"name": "S", "type": "float", "shape": [1, 1000, 1000], "entries": 8000},
      {"name": "W", "type": "float", "shape": [1, 1000, 16], "entries": null}])"));

  std::vector<std::string> rewrites;
  for (const json& rewrite : parsed.at("rewrites")) {
    rewrites.push_back(rewrite.at("name"));
    EXPECT_EQ(rewrite.at("count"), 1);
    EXPECT_NE(rewrite.at("why"), "");
  }
  EXPECT_EQ(rewrites, report.rewrites());

  const dsl::Step& step = report.steps().at(0);
  const json expected_step = {{"name", step.name},   {"generated", true},
                              {"flops", step.flops}, {"bytes", step.bytes},
                              {"seconds", 0},        {"kernel", step.kernel},
                              {"why", step.why},     {"hoisted", json::array()},
                              {"registers", 0},      {"spill_bytes", 0},
                              {"shared_bytes", 0}};
  EXPECT_EQ(parsed.at("steps"), json::array({expected_step}));
  EXPECT_EQ(parsed.at("flops"), step.flops);
  EXPECT_GE(parsed.at("as_written").at("flops"), 2 * 1000 * 1000 * 16);
  EXPECT_GE(parsed.at("as_written").at("temporary_bytes"), 4 * 1000 * 1000);
}

TEST_F(PlanReport, EstimatesCountEachTermAndEachOperandOnce) {
  for (const dsl::Options& options : {jit_lowering, library_lowering}) {
    const dsl::Step step = explain(options, S * U).steps().at(0);
    EXPECT_EQ(step.flops, 2 * 8000 * 16);
    EXPECT_EQ(step.bytes, 4 * (2 * 8000 + 1000 + 2 * 1000 * 16));
  }
}

TEST_F(PlanReport, TheDotOfAttentionShowsBothGraphsAndTheKernel) {
  const std::string dot = explain(attention()).dot();
  expect_well_formed_dot(dot, 10 + 7);
  EXPECT_TRUE(mentions(dot, {"as written", "as planned", "1. sddmm+softmax+spmm (generated)"}));
}

TEST_F(PlanReport, AnEmptyPlanHasAReportToo) {
  const dsl::Report report = dsl::Plan().explain();
  EXPECT_TRUE(nlohmann::json::parse(report.json()).at("steps").empty());
  expect_well_formed_dot(report.dot(), 0);
}

TEST_F(PlanReport, AwkwardNamesStayText) {
  const auto report_with = [&](const std::string& name) {
    return explain(jit_lowering, assign(V.named(name + "2"), tanh(S * U.named(name))));
  };
  const dsl::Report plain = report_with("plain");
  for (const std::string name : {"say \"so\"", "two\nlines\r\t\x01", "ends in \\", "*/ closed /*",
                                 "\"]; a -> b; }", "{} {0} %s", "<b>&amp;", "größe"}) {
    SCOPED_TRACE(name);
    const dsl::Report report = report_with(name);
    EXPECT_EQ(nlohmann::json::parse(report.json()).at("operands").at(1).at("name"), name);
    EXPECT_EQ(dot_skeleton(report.dot()), dot_skeleton(plain.dot()));
    EXPECT_EQ(report.steps().at(0).source, plain.steps().at(0).source);
    EXPECT_TRUE(mentions(report.text(), {name.substr(0, name.find('\n'))}));
  }
}

TEST_F(PlanReport, JsonParsesWhenANameIsNotUtf8) {
  EXPECT_TRUE(nlohmann::json::accept(explain(-U.named("Latin-1: gr\xf6\xdf")).json()));
}

TEST_F(PlanReport, OnlyTheBytesOfANameThatAreNotUtf8AreReplaced) {
  const auto shows = [&](const std::string& name, const std::string& expected) {
    return mentions(explain(-U.named("<" + name + ">")).json(), {"<" + expected + ">"});
  };
  EXPECT_TRUE(shows("\u00f6\u20ac\U0010ffff", "\u00f6\u20ac\U0010ffff"));
  EXPECT_TRUE(shows("x\x80y", "x\ufffdy"));
  EXPECT_TRUE(shows("\xe2\x82", "\ufffd\ufffd"));                      // cut short
  EXPECT_TRUE(shows("\xc0\xaf", "\ufffd\ufffd"));                      // overlong
  EXPECT_TRUE(shows("\xed\xa0\x80", "\ufffd\ufffd\ufffd"));            // a surrogate
  EXPECT_TRUE(shows("\xf4\x90\x80\x80", "\ufffd\ufffd\ufffd\ufffd"));  // past U+10FFFF
}

TEST_F(PlanReport, ProfileRunsOnceAndTimesEachStep) {
  const auto counter = dsl::Vector<float>::zeros(1000);
  const dsl::Plan plan = compile(library_lowering, assign(counter, counter + 1), assign(Z, S * U));
  const dsl::Report report = plan.profile();
  EXPECT_EQ(counter(999), 1);
  EXPECT_EQ(step_names(report), step_names(plan.explain()));
  EXPECT_THAT(report.steps(), testing::Each(testing::Field(&dsl::Step::seconds, testing::Gt(0))));
  EXPECT_THAT(report.text(), testing::ContainsRegex("spmm .* [0-9.]+ [num]?s\n"));
  EXPECT_THAT(plan.explain().steps(), testing::Each(testing::Field(&dsl::Step::seconds, 0)));
  EXPECT_EQ(counter(999), 1);
}

TEST_F(PlanReport, ExplainRunsAndCompilesNothing) {
  const auto target = dsl::Vector<float>::full(1000, 7);
  const dsl::Stats before = dsl::stats();
  const dsl::Report report = explain(jit_lowering, assign(target, log1p(abs(S * u)) / 3));
  EXPECT_TRUE(mentions(report.steps().at(0).source, {report.steps().at(0).kernel, "void sweep("}));
  EXPECT_EQ(target(0), 7);
  EXPECT_EQ(dsl::stats().kernels_compiled, before.kernels_compiled);
  EXPECT_EQ(dsl::stats().kernel_cache_hits, before.kernel_cache_hits);
}

}  // namespace
}  // namespace sparsefuse_test
