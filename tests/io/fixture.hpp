// The fixture of the tests of files: a scratch folder, and ways to check what was read.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <functional>
#include <iterator>
#include <string>
#include <vector>

#include "dsl/errors.hpp"
#include "dsl/io.hpp"

namespace file_test {

using dsl::Index;
using ::testing::ElementsAre;
using Rows = std::vector<std::vector<double>>;

template <class AnyMatrix>
Rows rows_of(const AnyMatrix& matrix) {
  Rows rows(matrix.rows());
  for (Index i = 0; i < matrix.rows(); ++i) {
    for (Index j = 0; j < matrix.cols(); ++j) rows[i].push_back(matrix(i, j));
  }
  return rows;
}

inline std::string contents_of(const std::string& path) {
  std::string bytes(std::filesystem::file_size(path), '\0');
  std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes));
  return bytes;
}

/// A file that samples/make.py wrote.
inline std::string sample(const std::string& name) {
  return std::filesystem::path(__FILE__).parent_path() / "samples" / name;
}

/// What most of the samples hold.
inline Rows sample_rows() { return {{0, 1.5, 0}, {-2, 0, 4}}; }

/// `action` must throw a message that starts with "place: " and mentions `cause`.
template <class Error = dsl::FileError>
void expect_error(const std::function<void()>& action, const std::string& place,
                  const std::string& cause) {
  try {
    action();
    ADD_FAILURE() << "no error; expected one about: " << cause;
  } catch (const Error& error) {
    const std::string message = error.what();
    EXPECT_TRUE(message.starts_with(place + ": ") &&
                message.find(cause, place.size()) != std::string::npos)
        << message << "\nshould start with " << place << " and mention: " << cause;
  }
}

class FileTest : public ::testing::Test {
 protected:
  void SetUp() override { std::filesystem::create_directories(folder_); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::string path(const std::string& name) const { return folder_ / name; }

  std::string file_with(const std::string& bytes, const std::string& name = "input") const {
    std::filesystem::remove(path(name));  // some file systems flush a file that is overwritten
    std::ofstream(path(name), std::ios::binary) << bytes;
    return path(name);
  }

 private:
  std::filesystem::path folder_ =
      std::filesystem::path(::testing::TempDir()) / ("files " + std::to_string(getpid()));
};

}  // namespace file_test
