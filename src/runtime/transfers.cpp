#include "runtime/transfers.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "graph/units.hpp"

namespace dsl::detail {
namespace {

constinit thread_local TransferLog* open_transfer_log = nullptr;
constinit thread_local std::string_view transfer_purpose = "the step's own work";

std::string times_text(Index count, std::string_view event) {
  return fmt::format("{} {}{}", count, event, count == 1 ? "" : "s");
}

std::string transfers_text(const TransferLog::Entry& entry) {
  std::vector<std::string> parts;
  const auto add_copies = [&](Index count, std::string_view copy, Index bytes) {
    if (count > 0)
      parts.push_back(times_text(count, copy) + " of " + bytes_text(static_cast<double>(bytes)));
  };
  add_copies(entry.uploads, "upload", entry.uploaded_bytes);
  add_copies(entry.downloads, "download", entry.downloaded_bytes);
  if (entry.waits > 0) parts.push_back(times_text(entry.waits, "wait"));
  return fmt::format("{}: {}", entry.purpose, fmt::join(parts, ", "));
}

}  // namespace

void note_upload(Index bytes) {
  if (open_transfer_log == nullptr || bytes == 0) return;
  TransferLog::Entry& entry = open_transfer_log->entry_for(transfer_purpose);
  ++entry.uploads;
  entry.uploaded_bytes += bytes;
}

void note_download(Index bytes) {
  if (open_transfer_log == nullptr || bytes == 0) return;
  TransferLog::Entry& entry = open_transfer_log->entry_for(transfer_purpose);
  ++entry.downloads;
  entry.downloaded_bytes += bytes;
}

void note_wait() {
  if (open_transfer_log != nullptr) ++open_transfer_log->entry_for(transfer_purpose).waits;
}

TransferPurpose::TransferPurpose(std::string_view purpose)
    : outer_(std::exchange(transfer_purpose, purpose)) {}

TransferPurpose::~TransferPurpose() { transfer_purpose = outer_; }

TransferLog::TransferLog() : outer_(std::exchange(open_transfer_log, this)) {}

TransferLog::~TransferLog() { open_transfer_log = outer_; }

TransferLog::Entry& TransferLog::entry_for(std::string_view purpose) {
  const auto found = std::ranges::find(entries_, purpose, &Entry::purpose);
  return found != entries_.end() ? *found : entries_.emplace_back(Entry{purpose});
}

std::vector<std::string> TransferLog::lines() const {
  std::vector<std::string> lines(entries_.size());
  std::ranges::transform(entries_, lines.begin(), transfers_text);
  return lines;
}

}  // namespace dsl::detail
