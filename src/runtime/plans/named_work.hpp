// Work that profilers show by its name, and whose failures say where they were.
#pragma once

#include "dsl/errors.hpp"
#include "runtime/steering.hpp"

namespace dsl::detail {

/// `place()` gives the text that a `DeviceError` then starts with.
template <class Place, class Work>
void naming_failures(const Place& place, const Work& work) {
  try {
    work();
  } catch (const DeviceError& error) {
    throw DeviceError(place() + ": " + error.what());
  }
}

class ProfilerRange {
 public:
  /// With no `steering` it does nothing.
  ProfilerRange(const Steering* steering, const std::string& name) : steering_(steering) {
    if (steering != nullptr) steering->begin_range(name.c_str());
  }
  ProfilerRange(const ProfilerRange&) = delete;
  ProfilerRange& operator=(const ProfilerRange&) = delete;
  ~ProfilerRange() {
    if (steering_ != nullptr) steering_->end_range();
  }

 private:
  const Steering* steering_;
};

}  // namespace dsl::detail
