#include "support/process.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <sstream>
#include <string_view>
#include <system_error>

namespace sparsefuse_test {
namespace {

constexpr const char* child_variable = "SPARSEFUSE_TEST_CHILD";
constexpr std::chrono::minutes longest_child(30);
constexpr std::string_view stats_heading = "final stats:";

std::vector<std::string> environment_with(const Environment& changes) {
  std::vector<std::string> variables;
  for (char** each = environ; *each != nullptr; ++each) {
    const std::string variable = *each, name = variable.substr(0, variable.find('='));
    // Sharding would make a child skip its one test, and logging would add to what it prints.
    if (!changes.contains(name) && !name.starts_with("GTEST_") && name != "SPARSEFUSE_LOG")
      variables.push_back(variable);
  }
  for (const auto& [name, value] : changes) variables.push_back((name + '=').append(value));
  return variables;
}

std::string path_of(std::FILE* file) { return "/proc/self/fd/" + std::to_string(fileno(file)); }

std::string all_written_to(std::FILE* file) {
  std::string text(static_cast<std::size_t>(lseek(fileno(file), 0, SEEK_END)), '\0');
  EXPECT_EQ(pread(fileno(file), text.data(), text.size(), 0), std::ssize(text));
  return text;
}

class ChildBody : public testing::Test {
 public:
  explicit ChildBody(void (*body)()) : body_(body) {}

  void TestBody() override {
    body_();
    const dsl::Stats stats = dsl::stats();
    std::cout << stats_heading << ' ' << stats.kernels_compiled << ' ' << stats.kernel_cache_hits
              << ' ' << stats.plans_built << '\n';
  }

 private:
  void (*body_)();
};

}  // namespace

testing::AssertionResult succeeded(const ProcessResult& result) {
  return testing::AssertionResult(result.succeeded) << result.output << result.errors;
}

bool is_installed(const std::string& program) {
  return Process({program, "--version"}).wait().succeeded;
}

Process::Process(std::vector<std::string> words, const Environment& changes)
    : output_(std::tmpfile(), std::fclose), errors_(std::tmpfile(), std::fclose) {
  if (!output_ || !errors_) throw std::system_error(errno, std::generic_category(), "tmpfile");
  try {
    child_.emplace(std::move(words), environment_with(changes), path_of(output_.get()),
                   path_of(errors_.get()));
  } catch (const std::system_error& error) {
    why_not_started_ = error.what();
  }
}

Process::~Process() {
  if (child_) child_->wait(longest_child);
}

ProcessResult Process::wait() {
  if (!child_) return {false, "", "the program did not start: " + why_not_started_};
  const bool succeeded = child_->wait(longest_child) == 0;
  child_.reset();
  return {succeeded, all_written_to(output_.get()), all_written_to(errors_.get())};
}

ChildProgram::ChildProgram(const char* name, void (*body)()) : name_(name) {
  const char* wanted = std::getenv(child_variable);
  if (wanted == nullptr || std::string_view(wanted) != name) return;
  testing::RegisterTest("ChildProgram", name, nullptr, nullptr, __FILE__, __LINE__,
                        [body] { return new ChildBody(body); });
}

std::unique_ptr<Process> ChildProgram::start(Environment changes,
                                             std::vector<std::string> launcher) const {
  changes[child_variable] = name_;
  launcher.push_back(std::filesystem::read_symlink("/proc/self/exe"));
  launcher.emplace_back("--gtest_filter=ChildProgram.*");
  return std::make_unique<Process>(std::move(launcher), changes);
}

dsl::Stats final_stats(const ProcessResult& child) {
  EXPECT_TRUE(succeeded(child));
  dsl::Stats stats;
  const std::size_t at = child.output.find(stats_heading);
  if (at == std::string::npos) {
    ADD_FAILURE() << "the child did not reach its end";
    return stats;
  }
  std::istringstream(child.output.substr(at + stats_heading.size())) >> stats.kernels_compiled >>
      stats.kernel_cache_hits >> stats.plans_built;
  return stats;
}

}  // namespace sparsefuse_test
