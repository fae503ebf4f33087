// Fuzzes the .npz parser.
#include "io/formats/numpy/npz.hpp"

#include <vector>

#include "harness.hpp"
#include "io/streams/zip.hpp"

namespace {

struct Packed final : fuzz::io::Sink {
  void write(std::string_view more) override { bytes += more; }
  std::string bytes;
};

/// Mutations seldom get past a zip's checksums, so an input may also list the members to pack, as
/// "NAME:CONTENTS" with "@@" between them.
std::string zip_of(std::string_view list) {
  std::vector<fuzz::io::ZipMember> members;
  for (const std::string name : {"format", "shape", "data", "indptr", "indices", "row", "col",
                                 "coords", "offsets", "arr_0"}) {
    const std::size_t label = list.find(name + ":");
    if (label == std::string_view::npos) continue;
    const std::string_view rest = list.substr(label + name.size() + 1);
    members.push_back({name + ".npy", "", rest.substr(0, rest.find("@@"))});
  }
  Packed packed;
  if (!members.empty()) fuzz::io::write_zip(packed, members);
  return packed.bytes;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fuzz;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  const std::string archive = bytes.starts_with("PK") ? std::string(bytes) : zip_of(bytes);
  outcome(Input(archive), [](Input& input) { return io::parse_npz<float>(input, Kind::matrix); });
  return 0;
}
