// Reading edge lists.
#include <string>

#include "io/fixture.hpp"
#include "io/packing.hpp"

namespace edge_list_test {
namespace {

using namespace file_test;

class EdgeLists : public FileTest {
 protected:
  Rows rows_in(const std::string& text) const {
    return rows_of(dsl::read_edge_list<double>(file_with(text)));
  }

  void expect_refused(const std::string& text, int line, const std::string& cause) const {
    SCOPED_TRACE(text);
    expect_error([&] { rows_in(text); }, fmt::format("{}:{}", path("input"), line), cause);
  }
};

TEST_F(EdgeLists, AreReadAsPeopleAndProgramsWriteThem) {
  for (const std::string text : {
           "0 2\n1 0\n",
           "\xEF\xBB\xBF# From To\r\n0\t2\r\n\r\n% note\r\n  1  0  # note",
           "0,2\r+1, 0\r",
           "from node\tto node\n0\t2\n1\t0\n",
           "sep=;\n;\nu;v;\n0;2;\n;;\n1;0;\n",
           "\"Target\",\"Source\"\n\"2\",\"0\"\n\"0\",\"1\"\n",
           "u v timestamp\n0 2 1199145600\n1 0 1199145601\n",
           ",src,dst\n0,0,2\n1,1,0\n",
           "edge_id,target_id,source_id\n7,2,0\n8,0,1\n",
           "source,target,key\n0,2,0\n1,0,0\n",
           "# target source time\n2 0 5\n0 1 6\n",
           "label;source;target\n\"#1\";0;2\n# a; b; c\nSmith, J;1;0\n",
           "source target label\n0 2 \"New York\"\n1 0 x\n",
           "0.000000000000000000e+00 2.000000000000000000e+00\n1.0 0.0\n",
       }) {
    EXPECT_EQ(rows_in(text), (Rows{{0, 0, 1}, {1, 0, 0}, {0, 0, 0}})) << text;
  }
  for (const std::string text : {
           "0 1 .5\n1 1 -2D0\n",
           "0 1 0.25\n1 1 -2\n0 1 0.25\n",
           "a,b,cost\n0,1,0.5\n1,1,-2\n",
           "id source target rating\n7 0 1 0.5\n8 1 1 -2\n",
           "weight,source,target\n0.5,0,1\n-2,1,1\n",
           "user_id,item_id,rating\n0,1,0.5\n1,1,-2\n",
           "source\ttarget\tlabel\tweight\ttime\n0\t1\t\t0.5\t9\n1\t1\tNew York; NY\t-2\t\n",
           "Source,Target,Type,Label,Weight\n0,1,Directed,\"a, \"\"b\"\"\",0.5\n1,1,no idea,,-2\n",
       }) {
    EXPECT_EQ(rows_in(text), (Rows{{0, 0.5}, {0, -2}})) << text;
  }
  for (const std::string text : {"# no edges\n", "source,target\n"}) {
    EXPECT_EQ(rows_in(text), Rows{}) << text;
  }
  EXPECT_EQ(rows_in(gzip_of("0 0 3\n")), Rows{{3}});
  EXPECT_EQ(dsl::read_edge_list<float>(file_with("0 1 0\n")).nnz(), 1);
}

TEST_F(EdgeLists, AreRefusedIfWrongOrAmbiguous) {
  expect_refused("", 1, "empty");
  expect_refused("0,1\n#N/A,2\n", 2, "the source id is '#N/A'");
  expect_refused("0,1,#DIV/0!\n", 1, "the weight is '#DIV/0!'");
  expect_refused("0 1\n-1 2\n", 2, "the source id is -1, which is negative");
  expect_refused("0 1\n1 2.5\n", 2, "the target id is '2.5'");
  expect_refused("1.000 2\n", 1, "'1.000'");
  expect_refused("0 x\n1 2\n", 1, "'x'");
  expect_refused("ann bob\nbob eve\n", 2, "'bob'");
  expect_refused("hello world\n", 1, "not an edge list");
  expect_refused("0 1\n2\n", 2, "the target id is missing");
  expect_refused("0,,1\n", 1, "the target id is missing");
  expect_refused("0 1 5\n1 2\n", 2, "the weight is missing");
  expect_refused("0 1\n1 2 5\n", 2, "goes on with '5'");
  expect_refused("7\n", 1, "this row has '7'");
  expect_refused("0 1 1 1199145600\n", 1, "name them");
  expect_refused("0 1 2,5\n", 1, "goes on with '2,5'");
  expect_refused("0;1;2,5\n", 1, "goes on with ',5'");
  expect_refused("0 1 2\n0 1,5\n", 2, "mixes separators");
  expect_refused("0,1,\"2,5\"\n", 1, "name them");
  expect_refused("0 1 1e999\n", 1, "range of double");
  expect_refused("0 9223372036854775807\n", 1, "too large");
  expect_refused("weight,a,b\n1,2,3\n", 1, "unclear");
  expect_refused(",a,b\n0,1,2\n", 1, "unclear");
  expect_refused("source\ttarget\tweight\ttime\n1\t2\t\t16\n", 2, "the weight is missing");
  expect_refused("source\ttarget\tweight\ttime\n0\t\t2\t100\n", 2, "the target id is missing");
  expect_refused("source;target;weight;time\n0;1;2,5;9\n", 2, "the weight is '2,5'");
  expect_refused("source,target,weight,time\n0,1,2\n", 2, "fewer fields");
  expect_refused("source target weight time\n0 1 2\n", 2, "fewer fields");
  expect_refused("source,target,time\n0,1,2,3\n", 2, "goes on with '3'");
  expect_refused("id,source,target\n#1,0,1\n", 2, "a row or a comment");
  expect_refused("Unnamed: 0,u,v\n0,1,2\n", 1, "unclear");
  expect_refused("w,u,v\n0,1,2\n", 1, "unclear");
  expect_refused("NA,NA\n0,1\n", 1, "'NA'");
  expect_refused("% c\n%%MatrixMarket matrix coordinate real general\n2 2 1\n", 2, "read_sparse");
  expect_refused("source,target,cost,length\n0,1,2,3\n", 1, "unclear");
  expect_refused("%%MatrixMarket matrix coordinate real general\n2 2 1\n1 2 3\n", 1, "read_sparse");
  expect_error<dsl::MemoryError>([&] { rows_in("0 1\n0 900000000000000\n"); }, path("input"),
                                 "900000000000001x900000000000001");
}

}  // namespace
}  // namespace edge_list_test
