#include "io/formats/numpy/npz.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <string>

#include "io/formats/numpy/npy.hpp"
#include "io/formats/numpy/scipy_archive.hpp"
#include "io/streams/zip.hpp"
#include "io/text/words.hpp"

namespace dsl::detail::io {

std::string npz_member_for(std::string_view array) {
  return fmt::format("{}{}", array, array.ends_with(".npy") ? "" : ".npy");
}

std::string only_array_in(const Source& file, const ZipReader& archive, Kind wanted) {
  const std::vector<std::string>& names = archive.names();
  const auto is_array = [](const std::string& name) { return name.ends_with(".npy"); };
  if (std::none_of(names.begin(), names.end(), is_array)) {
    file.fail(fmt::format("this zip archive is not a .npz: it holds {}; unpack it first",
                          quote_some(names)));
  }
  if (wanted == Kind::sparse) {
    file.fail(
        fmt::format("not a sparse matrix from scipy.sparse.save_npz: it has no 'format.npy', "
                    "only {}",
                    quote_some(names)));
  }
  if (names.size() > 1) {
    file.fail(fmt::format("the archive holds {}; name the array to read", quote_some(names)));
  }
  return names[0];
}

template <class T>
FileMatrix<T> parse_npz(Source& file, Kind wanted, std::optional<std::string_view> array) {
  const ZipReader archive(file);
  if (array) return parse_npy<T>(*archive.open(npz_member_for(*array)), wanted);
  if (archive.has("format.npy")) return parse_scipy_archive<T>(file, archive);
  return parse_npy<T>(*archive.open(only_array_in(file, archive, wanted)), wanted);
}

template FileMatrix<float> parse_npz(Source&, Kind, std::optional<std::string_view>);
template FileMatrix<double> parse_npz(Source&, Kind, std::optional<std::string_view>);

}  // namespace dsl::detail::io
