// The C++ side of the protocol that race.py describes. A worker is a table of operations.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <iostream>
#include <limits>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "inputs.hpp"

namespace bench {

/// One way for a library to do an operation. All are timed, and a peer's fastest stands for it.
/// For SparseFuse the first does, and the others are shown beside it.
struct Form {
  std::string description;
  std::function<void()> run;
  /// The last run's elements or stored values, row by row.
  std::function<std::vector<double>()> result;
  /// Comes before each run and is not timed: it may free the last result and make new operands.
  std::function<void()> prepare = [] {};
};

using Forms = std::vector<Form>;
using Operations = std::map<std::string, Forms (*)(const Parameters&)>;

/// A `Form::result` that reads a buffer.
template <class T>
auto contents_of(const Buffer<T>& buffer) {
  return [buffer] { return std::vector<double>(buffer.data(), buffer.data() + buffer.size()); };
}

/// Adds an entry of an n x n matrix to a `Form::result` that shows its pattern too. The indices are
/// scaled to below 1, so that they do not widen the tolerance on values.
template <class Index>
void append_entry(std::vector<double>& result, Index n, Index row, Index col, double value) {
  const auto scaled = [n](Index index) {
    return static_cast<double>(index) / static_cast<double>(n);
  };
  result.insert(result.end(), {scaled(row), scaled(col), value});
}

/// Infinite distances as -1, so that they can be compared.
inline std::vector<double> with_unreached_marked(std::vector<double> distances) {
  std::ranges::replace(distances, std::numeric_limits<double>::infinity(), -1);
  return distances;
}

inline void send_time(const Form& form) {
  form.prepare();
  const auto start = std::chrono::steady_clock::now();
  form.run();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  std::cout << elapsed.count() << '\n';
}

inline void send_result(const Form& form) {
  const std::vector<double> result = form.result();
  const auto bytes = static_cast<std::streamsize>(result.size() * sizeof(double));
  std::cout << bytes << '\n';
  std::cout.write(reinterpret_cast<const char*>(result.data()), bytes);
}

struct Request {
  bool is_for_time = false;
  std::size_t form = 0;
};

/// Nothing at the end. Reading flushes the last reply.
inline std::optional<Request> read_request() {
  std::string what;
  std::size_t form = 0;
  if (std::cin >> what >> form) return Request{what == "time", form};
  return std::nullopt;
}

/// The whole of a worker's `main`.
inline int serve(int argc, char** argv, const Operations& operations,
                 std::optional<Request> (*next_request)() = read_request) try {
  if (argc < 2) throw std::invalid_argument("expected an operation and its parameters");
  const auto found = operations.find(argv[1]);
  const Parameters parameters({argv + 2, argv + argc});
  const Forms forms = found == operations.end() ? Forms{} : found->second(parameters);
  for (const Form& form : forms) std::cout << form.description << '\n';
  std::cout << '\n';

  while (const std::optional<Request> request = next_request())
    (request->is_for_time ? send_time : send_result)(forms.at(request->form));
  return 0;
} catch (const std::exception& error) {
  std::cerr << argv[0] << ": " << error.what() << '\n';
  return 1;
}

}  // namespace bench
