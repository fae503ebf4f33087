// What passes between the host and a GPU, and the waits for one, as a profile names them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "dsl/detail/types.hpp"

namespace dsl::detail {

void note_upload(Index bytes);
void note_download(Index bytes);
void note_wait();

/// While it lives, it says what this thread's transfers and waits are for.
class TransferPurpose {
 public:
  /// The text must be a literal.
  explicit TransferPurpose(std::string_view purpose);
  TransferPurpose(const TransferPurpose&) = delete;
  TransferPurpose& operator=(const TransferPurpose&) = delete;
  ~TransferPurpose();

 private:
  std::string_view outer_;
};

/// While it lives, it gathers those of this thread.
class TransferLog {
 public:
  struct Entry {
    std::string_view purpose;
    Index uploads = 0, uploaded_bytes = 0, downloads = 0, downloaded_bytes = 0, waits = 0;
  };

  TransferLog();
  TransferLog(const TransferLog&) = delete;
  TransferLog& operator=(const TransferLog&) = delete;
  ~TransferLog();

  Entry& entry_for(std::string_view purpose);
  /// One for each purpose.
  std::vector<std::string> lines() const;

 private:
  TransferLog* outer_;
  std::vector<Entry> entries_;
};

}  // namespace dsl::detail
