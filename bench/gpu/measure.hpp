// How the races time, compare and record their runs.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <dsl/dsl.hpp>
#include <filesystem>
#include <fstream>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "vendor.hpp"

namespace bundle {

/// The events are on the legacy default stream, with which the library's stream is ordered.
inline double median_milliseconds(const std::function<void()>& run) {
  constexpr int runs_per_sample = 10;
  cudaEvent_t start = nullptr, stop = nullptr;
  CHECKED(cudaEventCreate(&start));
  CHECKED(cudaEventCreate(&stop));
  run();
  std::array<float, 9> samples{};
  for (float& sample : samples) {
    CHECKED(cudaEventRecord(start, nullptr));
    for (int n = 0; n < runs_per_sample; ++n) run();
    CHECKED(cudaEventRecord(stop, nullptr));
    CHECKED(cudaEventSynchronize(stop));
    CHECKED(cudaEventElapsedTime(&sample, start, stop));
  }
  CHECKED(cudaEventDestroy(start));
  CHECKED(cudaEventDestroy(stop));
  std::ranges::sort(samples);
  return samples[samples.size() / 2] / runs_per_sample;
}

/// The median of three after a first, for work that waits for the GPU as it goes.
inline double milliseconds_by_the_host(const std::function<void()>& run) {
  std::array<double, 4> times{};
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    run();
    CHECKED(cudaDeviceSynchronize());
    time =
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }
  std::sort(times.begin() + 1, times.end());
  return times[2];
}

/// The largest difference, as a share of the largest value. Any NaN makes it infinite.
template <class T>
double relative_difference(const std::vector<T>& ours, const std::vector<T>& theirs) {
  double difference = 0, size = 0;
  for (std::size_t n = 0; n < ours.size(); ++n) {
    if (std::isnan(ours[n] - theirs[n])) return std::numeric_limits<double>::infinity();
    difference = std::max<double>(difference, std::abs(ours[n] - theirs[n]));
    size = std::max<double>(size, std::abs(theirs[n]));
  }
  return difference / size;
}

/// What follows a ratio of times on its line.
inline std::string against_target(double ratio, double target) {
  return fmt::format("; the H100 target of {:.1f} x is {}", target,
                     ratio >= target ? "met" : "MISSED");
}

inline void print_ours(const dsl::Plan& plan, double milliseconds) {
  fmt::print("  {:8.3f} ms  SparseFuse\n", milliseconds);
  const dsl::Report report = plan.explain();
  for (const dsl::Step& step : report.steps())
    fmt::print("{:15}{}: {} registers, {} bytes spilled\n", "", step.name, step.registers,
               step.spill_bytes);
}

template <class T>
void save(const std::filesystem::path& path, const std::vector<T>& values) {
  std::ofstream file;
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file.open(path, std::ios::binary);
  file.write(reinterpret_cast<const char*>(values.data()),
             static_cast<std::streamsize>(values.size() * sizeof(T)));
  file.close();
}

/// For race_pytorch.py.
template <class T>
void record(const std::filesystem::path& stem, const std::vector<T>& result, double milliseconds) {
  save(stem.string() + ".result", result);
  save(stem.string() + ".milliseconds", std::vector{milliseconds});
}

}  // namespace bundle
