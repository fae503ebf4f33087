#include "runtime/plans/host_values.hpp"

#include <algorithm>
#include <cstring>

#include "dsl/rng.hpp"

namespace dsl::detail {

HostValues::HostValues(const Procedure& procedure, const Bindings& bindings, const Queue& queue) {
  for (const Term* argument : bindings.arguments) {
    RandomStream* stream = argument->argument.stream.get();
    if (stream != nullptr && std::ranges::count(streams_, stream) == 0) streams_.push_back(stream);
  }
  for (int index = 0; index < std::ssize(procedure.buffers); ++index) {
    const Buffer& buffer = procedure.buffers[index];
    if (buffer.role == Buffer::Role::random_key) {
      sources_.push_back({index, bindings.arguments[buffer.slot]});
    } else if (buffer.role == Buffer::Role::input &&
               bindings.inputs[buffer.slot]->array.device != bindings.device) {
      sources_.push_back({index, bindings.inputs[buffer.slot]});
    }
  }
  if (sources_.empty()) return;
  values_.resize(sources_.size());
  if (const Steering* steering = queue.steering())
    table_ = steering->host_value_table(std::ssize(values_));
}

std::byte* HostValues::memory_of(int buffer) {
  const auto source = std::ranges::lower_bound(sources_, buffer, {}, &Source::buffer);
  prelude::HostValue* const values = table_ ? table_->on_device() : values_.data();
  return reinterpret_cast<std::byte*>(values + (source - sources_.begin()));
}

void HostValues::draw() {
  draw_into(values_);
  if (table_) table_->set(values_);
}

void HostValues::draw_into(std::span<prelude::HostValue> values) const {
  for (std::size_t index = 0; index < sources_.size(); ++index) {
    const Term& term = *sources_[index].term;
    if (term.argument.stream) continue;
    values[index] = {};
    std::memcpy(&values[index].bits, term.array.data, size_of(term.type.dtype));
  }
  for (RandomStream* stream : streams_) {
    const std::uint64_t run = stream->runs++;
    for (std::size_t index = 0; index < sources_.size(); ++index) {
      const Argument& call = sources_[index].term->argument;
      if (call.stream.get() != stream) continue;
      values[index] = {.bits = 0, .is_key = 1, .seed = stream->seed, .run = 0, .call = call.call};
      values[index].make_key_for(run);
    }
  }
}

void HostValues::count_runs(Index runs) const {
  for (RandomStream* stream : streams_) stream->runs += static_cast<std::uint64_t>(runs - 1);
}

void HostValues::send() const {
  if (table_) table_->send();
}

void HostValues::send_a_draw_at_each_replay() const {
  if (table_) table_->send_what_is_filled([this](auto values) { draw_into(values); });
}

void HostValues::advance_keys() const {
  if (table_ && !streams_.empty()) table_->advance_keys();
}

}  // namespace dsl::detail
