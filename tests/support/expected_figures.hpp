// SciPy's figures for the real-world matrices, from the data folder's expected.tsv.
#pragma once

#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

namespace sparsefuse_test {

/// One line of the table, by column name. "NA" stands where a figure does not apply.
using ExpectedFigures = std::map<std::string, std::string>;

inline std::vector<ExpectedFigures> read_expected_figures(const std::filesystem::path& folder) {
  std::ifstream file(folder / "expected.tsv");
  std::string heading;
  std::getline(file, heading);
  std::vector<ExpectedFigures> table;
  for (std::string line; std::getline(file, line);) {
    std::istringstream names(heading), cells(line);
    ExpectedFigures& figures = table.emplace_back();
    for (std::string name; names >> name;) cells >> figures[name];
  }
  return table;
}

}  // namespace sparsefuse_test
