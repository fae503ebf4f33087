// Binary files put together from their specifications, so that tests can get them wrong on purpose.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace file_test {

inline std::string little_endian(std::uint64_t value, int bytes) {
  std::string text;
  for (; bytes > 0; --bytes, value >>= 8) text += static_cast<char>(value & 255);
  return text;
}

template <class T>
std::string bytes_of(const std::vector<T>& values) {
  if (values.empty()) return {};
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

inline std::string crc32_of(const std::string& bytes) {
  std::uint32_t crc = ~0U;
  for (const char byte : bytes) {
    crc ^= static_cast<unsigned char>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1) * 0xEDB88320;
  }
  return little_endian(~crc, 4);
}

/// One block that is not compressed, so of at most 65,535 bytes.
inline std::string gzip_of(const std::string& bytes) {
  return "\x1F\x8B\x08" + std::string(7, '\0') + '\1' + little_endian(bytes.size(), 2) +
         little_endian(~bytes.size(), 2) + bytes + crc32_of(bytes) + little_endian(bytes.size(), 4);
}

/// `size` is the field's own text, if it is not to be the true size in octal.
inline std::string tar_member(const std::string& name, const std::string& contents, char type = '0',
                              const std::string& size = "", const std::string& prefix = "") {
  std::string header(512, '\0');
  const auto put = [&](std::size_t at, const std::string& text) {
    header.replace(at, text.size(), text);
  };
  put(0, name);
  put(124, size.empty() ? fmt::format("{:011o}", contents.size()) : size);
  put(148, std::string(8, ' ') + type);
  put(257, "ustar");
  put(345, prefix);
  int sum = 0;
  for (const char byte : header) sum += static_cast<unsigned char>(byte);
  put(148, fmt::format("{:06o}", sum));
  return header + contents + std::string((512 - contents.size() % 512) % 512, '\0');
}

struct Member {
  std::string name, contents;
  std::optional<std::uint32_t> claimed_size = {};
};

inline std::string zip_of(const std::vector<Member>& members) {
  std::string body, directory;
  for (const auto& [name, contents, claimed_size] : members) {
    const std::string description =
        little_endian(20, 10) + crc32_of(contents) + little_endian(contents.size(), 4) +
        little_endian(claimed_size.value_or(contents.size()), 4) + little_endian(name.size(), 4);
    directory += fmt::format("PK\1\2{}{}{}{}{}", little_endian(20, 2), description,
                             little_endian(0, 10), little_endian(body.size(), 4), name);
    body += fmt::format("PK\3\4{}{}{}", description, name, contents);
  }
  const std::string count = little_endian(members.size(), 2);
  return body + directory + "PK\5\6" + little_endian(0, 4) + count + count +
         little_endian(directory.size(), 4) + little_endian(body.size(), 6);
}

inline std::string npy_with_header(const std::string& header, const std::string& data,
                                   int version = 1) {
  return "\x93NUMPY" + little_endian(version, 2) +
         little_endian(header.size(), version == 1 ? 2 : 4) + header + data;
}

inline std::string npy_of(const std::string& type, const std::string& shape,
                          const std::string& data, bool fortran = false) {
  return npy_with_header(fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': ({}), }}\n",
                                     type, fortran ? "True" : "False", shape),
                         data);
}

}  // namespace file_test
