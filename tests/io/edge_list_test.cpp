// Reading edge lists.
#include <string>

#include "io/fixture.hpp"
#include "io/packing.hpp"

namespace edge_list_test {
namespace {

using namespace file_test;

class EdgeLists : public FileTest {
 protected:
  Rows rows_in(const std::string& text, const dsl::EdgeList& options = {}) const {
    return rows_of(dsl::read_edge_list<double>(file_with(text), options));
  }

  void expect_refused(const std::string& text, int line, const std::string& cause,
                      const dsl::EdgeList& options = {}) const {
    SCOPED_TRACE(text);
    expect_error([&] { rows_in(text, options); }, fmt::format("{}:{}", path("input"), line), cause);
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
  expect_refused("0 1 2,5\n", 1, "'2,5', which is not a number; write it with a decimal point");
  expect_refused("0;1;2,5\n", 1, "decimal point");
  expect_refused("0 1 2\n0 1,5\n", 2, "mixes separators");
  expect_refused("0,1,\"2,5\"\n", 1, "decimal point");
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

TEST_F(EdgeLists, HaveAWeightOnlyWhereItsNameLeavesNoDoubt) {
  for (const char* ends : {"src,dst", "reader_id,book_id", "u,v", "s,t", "id1,id2"}) {
    for (const char* name : {"deleted_at", "Posted_At", "createdAt", "CREATEDAT", "created_at_utc",
                             "edge_type", "etype", "train_mask", "is_test", "Edge Label",
                             "timestamp_ms", "event time", "t", "date_of_sale", "split"}) {
      EXPECT_EQ(rows_in(fmt::format("{},{}\n0,0,7\n", ends, name)), Rows{{1}}) << name;
      EXPECT_EQ(rows_in(fmt::format("{},{},stars\n0,0,7,3\n", ends, name)), Rows{{3}}) << name;
    }
    for (const char* name : {"repeat", "cost", "amount_paid", "bid", "runtime", "label_score",
                             "trips_per_day", "2-hop", "% share", "weight (%)", "\"size, in m\""}) {
      EXPECT_EQ(rows_in(fmt::format("{},{}\n0,0,7\n", ends, name)), Rows{{7}}) << name;
    }
    for (const char* names : {"travel_time,date", "jaccard_index,date", "type_a,date", "cost,x"}) {
      const std::string text = fmt::format("{},{}\n0,0,7,3\n", ends, names);
      expect_refused(text, 1, "EdgeList::weight_column");
      EXPECT_EQ(rows_in(text, {.weight_column = 2}), Rows{{7}}) << names;
    }
  }
  EXPECT_EQ(rows_in("src,dst,Posted_At\n0,0,2022-04-15 05:20\n"), Rows{{1}});
  EXPECT_EQ(rows_in("# u v timestamp\n0 0 1600000000\n"), Rows{{1}});
  EXPECT_EQ(rows_in("# made last year\n0 0 7\n"), Rows{{7}});
  expect_refused("src,dst,mood\n0,1,glad\n", 2, "if 'mood' in the header is no weight, set Edge");
}

TEST_F(EdgeLists, TakeTheirFirstTwoColumnsByPositionUnlessANameObjects) {
  for (const std::string text :
       {"reader_id;book_id;stars;timestamp\n4;9;2.5;1600000000\n",
        "\"reader_id\";\"book_id\";\"stars\";\"timestamp\"\n\"4\";\"9\";\"2.5\";\"1600000000\"\n",
        "userId,movieId,rating,timestamp\n4,9,2.5,1600000000\n", "user,group,weight\n4,9,2.5\n"}) {
    const dsl::Coo<float> found = dsl::read_edge_list<float>(file_with(text)).to_coo();
    EXPECT_THAT(found.rows, ElementsAre(4)) << text;
    EXPECT_THAT(found.cols, ElementsAre(9)) << text;
    EXPECT_THAT(found.values, ElementsAre(2.5)) << text;
  }
  for (const char* header : {"u,time,v", "head,relation,tail", "user,rating,item", "u,foo,v",
                             "date,a,b", "order_id,user_id,item_id"}) {
    expect_refused(fmt::format("{}\n0,7,1\n", header), 1, "name them 'source' and 'target'");
  }
  expect_refused("date,a,b\n2022-04-15,0,1\n", 1, "'date', 'a', 'b'");
  expect_refused("u,time,v\n0,7,1\n", 1, "'u', 'time', 'v'", {.weight_column = -1});
}

TEST_F(EdgeLists, MayHaveOddHeadersAndCells) {
  for (const std::string text : {
           "source,target,weight,2-hop\n0,1,0.5,3\n",
           "source,target,weight,2020\n0,1,0.5,3\n",
           "source,\"name; full, really\",target,weight\n0,\"a;b,c\",1,0.5\n",
           "\"the label\" source target weight\n\"a, b\" 0 1 0.5\n",
           "cost,source,target,mood\n0.5,0,1,glad\n",
           "node1\t\tnode2\t\tcost\n0\t\t1\t\t0.5\n",
           "SOURCE|TARGET|WEIGHT\n0|1|0.5\n",
           "source,target,room,weight # note\n0,1,Room #5,0.5 # note\n",
           "\tsrc\tdst\tw\n7\t0\t1\t0.5\n",
           "label\tsrc\tdst\tw\n\t0\t1\t0.5\n",
           ",u,v,cost\n,0,1,0.5\n",
           "Flights from Oslo to Rome\n\nsource,target,weight\n0,1,0.5\n",
           "2024 survey;;\nExported on 2024-05-01, by Ann;;\n;;\nu;v;cost\n0;1;0.5\n",
       }) {
    EXPECT_EQ(rows_in(text), (Rows{{0, 0.5}, {0, 0}})) << text;
  }
  expect_refused("source,target,note\n0,1,\"two\nlines\"\n", 2, "line break");
  expect_refused("source,target,note\n0,1,\"a\n2,3,b\"\n", 2, "line break");
  expect_refused("source,\"the\ntarget\"\n0,1\n", 1, "line break");
  expect_refused("Roads of the north\n0,1,2\n", 1, "only a title");
  expect_refused("u,v\nann,bob\n0,1\n", 2, "'ann', 'bob'");
}

TEST_F(EdgeLists, MayHaveTheAttributesOfNetworkX) {
  for (const std::string text : {
           "0 1 {'color': 'sky blue', 'weight': 0.25}\n1 0 {}\n",
           "1 0 {'pos': (1, 2), 'old': {'weight': 9}}\n0 1 {'weight': np.float64(0.25)} # note\n",
           "1,0,{'note': \"'weight': 9, #}\"}\n0,1,{'a': 'it\\'s', \"weight\": 2.5e-1, 'b': [3]}\n",
           "1\t0\n0\t1\t{'weight': 0.25}\n",
       }) {
    EXPECT_EQ(rows_in(text), (Rows{{0, 0.25}, {1, 0}})) << text;
    EXPECT_EQ(rows_in(text, {.weight_column = -1}), (Rows{{0, 1}, {1, 0}})) << text;
  }
  EXPECT_EQ(rows_in("0::0::{'weight': 3}\n", {.weight_column = 2, .separator = "::"}), Rows{{3}});
  expect_refused("0 1 {}\n0 1 {'weight': 2\n", 2, "not one Python dictionary");
  expect_refused("0 1 {} 5\n", 1, "not one Python dictionary");
  expect_refused("0 1 {'weight': None}\n", 1, "the weight is 'None'");
}

TEST_F(EdgeLists, FollowTheirOptions) {
  EXPECT_EQ(rows_in("1 2 3\n2 2 5\n", {.first_id = 1, .undirected = true}), (Rows{{0, 3}, {3, 5}}));
  EXPECT_EQ(rows_in("0 2 3\n", {.bipartite = true}), (Rows{{0, 0, 3}}));
  EXPECT_EQ(rows_in("0 0 1600000000\n"), Rows{{1600000000}});
  for (const std::string text : {"0 0 1600000000\n", "0,0,a b,c\n", "src,dst,weight\n0,0,x\n"}) {
    EXPECT_EQ(rows_in(text, {.weight_column = -1}), Rows{{1}}) << text;
  }
  for (const std::string text : {"0 0 x 4 y\n", "0,0,#f00,4\n", "0\t0\t\t4\n", "0,0,x,4,\n",
                                 "src,dst,weight,time\n0,0,9,4\n"}) {
    EXPECT_EQ(rows_in(text, {.weight_column = 3}), Rows{{4}}) << text;
  }
  EXPECT_EQ(rows_in("weight,a,b\n4,0,0\n", {.weight_column = 0}), Rows{{4}});
  for (const char* separator : {" ", "\t", ", ", ":", "->", "#"}) {
    const std::string text = fmt::format("u{0}v{0}time{0}w\n0{0}0{0}\"a{0}b\"{0}-4\n", separator);
    EXPECT_EQ(rows_in(text, {.separator = separator}), Rows{{-4}}) << text;
  }
  EXPECT_EQ(dsl::read_edge_list<float>(file_with("0 1\n"), {}).nnz(), 1);
  EXPECT_EQ(dsl::read_edge_list<float>(file_with("0 1\n"), dsl::cpu()).nnz(), 1);

  expect_refused("7::8::2::99\n", 1, "EdgeList::separator");
  expect_refused("3 4 1600000000\n", 1, "is 3, which is below EdgeList::first_id", {.first_id = 5});
  expect_refused("3 4 1600000000\n", 1, "weight_column is 6", {.weight_column = 6});
  expect_refused("3 4 5\n", 1, "that is the target", {.weight_column = 1});
  expect_refused("3 4 5 6\n3 4 5\n", 2, "fewer fields", {.weight_column = 2});
  for (const dsl::EdgeList& options :
       {dsl::EdgeList{.first_id = -1}, dsl::EdgeList{.weight_column = -2},
        dsl::EdgeList{.undirected = true, .bipartite = true}, dsl::EdgeList{.separator = "\n"}}) {
    expect_error([&] { rows_in("0 1\n", options); }, path("input"), "EdgeList::");
  }
}

TEST_F(EdgeLists, FollowTheirOptionsInFilesOfAnyLength) {
  for (const int lines : {1, 100'000}) {
    std::string text;
    for (int line = 0; line < lines; ++line) text += "7::8::2::99\r\n";
    const auto ratings = dsl::read_edge_list<float>(
        file_with(text), {.first_id = 1, .bipartite = true, .weight_column = 2, .separator = "::"});
    EXPECT_EQ(ratings.rows(), 7);
    EXPECT_EQ(ratings.cols(), 8);
    EXPECT_EQ(ratings.nnz(), 1);
    EXPECT_EQ(ratings(6, 7), 2 * lines);
  }
}

}  // namespace
}  // namespace edge_list_test
