#include "io/formats/safetensors.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "io/text/words.hpp"

namespace dsl::detail::io {
namespace {

using Json = nlohmann::json;

constexpr Index length_bytes = 8;
constexpr Index most_header_bytes = 100'000'000;  // the format's own limit
/// About the most memory that a byte of JSON takes once it is parsed.
constexpr Index parsed_bytes_per_byte = 64;

struct SafetensorsType {
  std::string_view name;
  char kind;
  Index bytes;
};

constexpr SafetensorsType safetensors_types[] = {
    {"F64", 'f', 8}, {"F32", 'f', 4}, {"F16", 'f', 2}, {"BF16", bfloat16_kind, 2},
    {"I64", 'i', 8}, {"I32", 'i', 4}, {"I16", 'i', 2}, {"I8", 'i', 1},
    {"U64", 'u', 8}, {"U32", 'u', 4}, {"U16", 'u', 2}, {"U8", 'u', 1},
    {"BOOL", 'b', 1}};

class TensorBytes final : public Source {
 public:
  TensorBytes(Source& file, std::string_view name, Index size)
      : Source(file, name, size), file_(file), left_(size) {}

 private:
  std::size_t produce(char* to, std::size_t count) override {
    const std::size_t done = file_.read(to, std::min<std::size_t>(count, left_));
    left_ -= static_cast<Index>(done);
    return done;
  }

  Source& file_;
  Index left_;
};

Index read_header_length(Source& file) {
  Index length = 0;
  file.take(length_bytes).copy(reinterpret_cast<char*>(&length), length_bytes);
  if (length > std::min(most_header_bytes, file.most_left())) {
    file.fail(fmt::format("the .safetensors header claims {} bytes, more than {}", length,
                          length > file.most_left() ? "the file holds" : "the format allows"));
  }
  return length;
}

Json read_tensor_list(Source& file, Index length) {
  check_unpacked_size(length * parsed_bytes_per_byte);
  Json tensors = Json::parse(file.take(length), nullptr, false);
  if (!tensors.is_object()) file.fail("the .safetensors header is not a JSON object");
  tensors.erase("__metadata__");
  return tensors;
}

std::string chosen_tensor(const Source& file, const Json& tensors,
                          std::optional<std::string_view> name) {
  if (name ? tensors.contains(*name) : tensors.size() == 1)
    return name ? std::string(*name) : tensors.begin().key();
  std::vector<std::string> names;
  for (const auto& each : tensors.items()) names.push_back(each.key());
  file.fail(name ? fmt::format("the file has no {}; it holds {}", quote(*name), quote_some(names))
                 : fmt::format("the file holds {}; name the tensor to read", quote_some(names)));
}

/// One tensor's part of the header.
class TensorEntry {
 public:
  TensorEntry(const Source& file, const std::string& name, const Json& fields)
      : file_(file), name_(name), fields_(fields) {}

  const SafetensorsType& type() const {
    const Json& dtype = field("dtype");
    if (!dtype.is_string()) fail("its 'dtype' is not a string");
    const auto& text = dtype.get_ref<const std::string&>();
    const auto* found = std::ranges::find(safetensors_types, text, &SafetensorsType::name);
    if (found == std::end(safetensors_types))
      fail(
          fmt::format("its type {} is not supported; convert it to BF16, F16 or F32", quote(text)));
    return *found;
  }

  std::vector<Index> sizes(const char* key) const {
    const Json& list = field(key);
    const auto is_size = [](const Json& item) {
      return item.is_number_unsigned() && item.get<std::uint64_t>() < max_index;
    };
    if (!list.is_array() || !std::all_of(list.begin(), list.end(), is_size))
      fail(fmt::format("its '{}' is not a list of whole numbers below 2^63", key));
    return list.get<std::vector<Index>>();
  }

  std::pair<Index, Index> data_offsets() const {
    const std::vector<Index> offsets = sizes("data_offsets");
    if (offsets.size() != 2) fail("its 'data_offsets' are not a start and an end");
    return {offsets[0], offsets[1]};
  }

  void check_fits() const {
    const Index end = data_offsets().second;
    if (end > file_.most_left())
      fail(fmt::format("its header claims bytes up to {}, but only {} follow the header", end,
                       file_.most_left()));
  }

  [[noreturn]] void fail(std::string_view cause) const {
    file_.fail(fmt::format("{}: {}", printable(name_), cause));
  }

 private:
  const Json& field(const char* key) const {
    if (!fields_.contains(key)) fail(fmt::format("its header lacks '{}'", key));
    return fields_.at(key);
  }

  const Source& file_;
  const std::string& name_;
  const Json& fields_;
};

}  // namespace

bool is_safetensors(Source& source) {
  // The format has no magic number, but a length's top bytes are 0, and the header starts with '{'.
  const std::string_view start = source.peek(length_bytes + 1);
  return std::ssize(start) > length_bytes && start.ends_with(std::string_view("\0\0{", 3));
}

StoredTensor open_safetensor(Source& file, std::optional<std::string_view> name) {
  const Index header_bytes = read_header_length(file);
  const Json tensors = read_tensor_list(file, header_bytes);
  const std::string chosen = chosen_tensor(file, tensors, name);
  const TensorEntry entry(file, chosen, tensors.at(chosen));

  const SafetensorsType& type = entry.type();
  NpyHeader header{.type = std::string(type.name),
                   .kind = type.kind,
                   .item_bytes = type.bytes,
                   .shape = entry.sizes("shape")};
  for (const Index extent : header.shape)
    header.elements = saturating_product(header.elements, extent);

  const auto [first, last] = entry.data_offsets();
  const Index bytes = saturating_product(header.elements, type.bytes);
  if (last - first != bytes) {
    entry.fail(fmt::format("its 'data_offsets' do not span {} elements of {} bytes",
                           printable(tuple_text(header.shape)), type.bytes));
  }
  // A file that was cut short is refused, even if the chosen tensor is whole.
  for (const auto& each : tensors.items()) TensorEntry(file, each.key(), each.value()).check_fits();
  if (!file.seek(saturating_sum(length_bytes + header_bytes, first))) file.skip(first);
  return {header, std::make_unique<TensorBytes>(file, chosen, bytes)};
}

}  // namespace dsl::detail::io
