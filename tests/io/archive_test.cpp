// Matrix Market files in gzip and tar.
#include <sys/stat.h>

#include <string>
#include <thread>

#include "io/fixture.hpp"
#include "io/packing.hpp"
#include "io/streams/file.hpp"
#include "io/streams/gzip.hpp"

namespace archive_test {
namespace {

using namespace file_test;

std::string holding(int value) {
  return fmt::format("%%MatrixMarket matrix array real general\n1 1\n{}\n", value);
}

std::string tar_gz(const std::string& members) {
  return gzip_of(members + std::string(1024, '\0'));
}

class Archives : public FileTest {
 protected:
  double value_in(const std::string& bytes) const {
    return dsl::read_sparse<double>(file_with(bytes))(0, 0);
  }

  void expect_refused(const std::string& bytes, const std::string& cause) const {
    expect_error([&] { value_in(bytes); }, path("input"), cause);
  }
};

TEST_F(Archives, AreReadWhateverTheirNames) {
  for (const char* name : {"small.mtx.gz", "small.tar.gz"}) {
    EXPECT_EQ(rows_of(dsl::read_sparse<double>(sample(name))), sample_rows());
    EXPECT_EQ(rows_of(dsl::read_dense<float>(file_with(contents_of(sample(name))))), sample_rows());
  }
  EXPECT_EQ(dsl::read_dense<float>(file_with(holding(3), "unpacked.mtx.gz"))(0, 0), 3);
  const std::string text = holding(4);
  EXPECT_EQ(value_in(gzip_of(text.substr(0, 9)) + gzip_of("") + gzip_of(text.substr(9)) + '\0'), 4);

  ASSERT_EQ(mkfifo(path("pipe").c_str(), 0600), 0);
  const std::jthread writer([&] { std::ofstream(path("pipe")) << gzip_of(holding(5)); });
  EXPECT_EQ(dsl::read_dense<float>(path("pipe"))(0, 0), 5);
}

TEST_F(Archives, GiveTheMatrixNamedAfterItsFolder) {
  const std::string other = tar_member("a/a_b.mtx", holding(9)), name(120, 'n');
  const std::string long_path = name + "/" + name + ".mtx", cut_off = tar_member("n", holding(1));
  const std::vector<std::string> layouts{
      tar_member("a/", "", '5') + other + tar_member("./a/a.mtx", holding(1)) + other,
      other + tar_member("a.mtx", holding(1), '0', "", "group/a"),
      other + tar_member("././@LongLink", long_path + '\0', 'L') + cut_off,
      other + tar_member("pax", "255 path=" + long_path + "\n", 'x') + cut_off,
      other + tar_member("renamed/a.mtx", holding(1)),
      tar_member("matrix.mtx.gz", gzip_of(holding(1))),
      other + tar_member("a/a.mtx.gz", gzip_of(holding(1))),
      tar_member("b.mtx.gz", gzip_of(holding(9))) + tar_member("b.mtx", holding(1)),
      tar_member("README", "text") + tar_member("._b.mtx", "?") + tar_member("b.mtx", holding(1)),
  };
  for (const std::string& members : layouts) {
    EXPECT_EQ(value_in(tar_gz(members)), 1);
    EXPECT_EQ(value_in(members), 1);
  }
  expect_refused(tar_gz(other + tar_member("c.mtx", holding(1))), "'a/a_b.mtx', 'c.mtx'");
  expect_refused(tar_gz(tar_member("a/a.mtx", holding(1)) + tar_member("b/b.mtx", holding(2))),
                 "the one that you mean");
  expect_refused(tar_gz(tar_member("a/a.mtx.bz2", "BZh9")), "bzip2");
  expect_refused(tar_gz(tar_member("a/a.rb", "text")), "no .mtx file");
  expect_refused(tar_gz(tar_member("a/a.mtx", holding(1) + "2\n")), "a/a.mtx:4: ");
}

TEST_F(Archives, AreNeverMisreadWhenDamaged) {
  for (const char* name : {"small.mtx.gz", "small.tar.gz", "csr.npz"}) {
    const std::string whole = contents_of(sample(name));
    for (std::size_t at = 0; at < whole.size(); at += 1 + whole.size() / 150) {
      SCOPED_TRACE(fmt::format("{}, byte {}", name, at));
      EXPECT_THROW(dsl::read_sparse<double>(file_with(whole.substr(0, at))), dsl::FileError);
      std::string flipped = whole;
      flipped[at] ^= 4;
      try {
        EXPECT_EQ(rows_of(dsl::read_sparse<double>(file_with(flipped))), sample_rows());
      } catch (const dsl::FileError& error) {
        EXPECT_TRUE(std::string(error.what()).starts_with(path("input")));
      }
    }
  }
  const std::string member = tar_member("a/a.mtx", holding(1));
  expect_refused(gzip_of(holding(1)) + "more", "damaged");
  expect_refused(gzip_of(member.substr(0, 520)), "cut short");
  expect_refused(member + "X" + member, "header after 'a/a.mtx' is damaged");
  expect_refused(tar_member("pax", "99 path=a\n", 'x') + member, "malformed pax");
  expect_refused(tar_member("pax", "11 size=-5\n", 'x') + member, "is damaged");
}

TEST_F(Archives, AreRefusedAtOnceIfTheyClaimTooMuch) {
  const auto claiming = [](std::uint64_t bytes) {
    const std::string reversed = little_endian(bytes, 11) + '\x80';
    return tar_member("a/a.mtx", "", '0', {reversed.rbegin(), reversed.rend()});
  };
  expect_refused(tar_gz(claiming(1 << 30)), "claims 1073741824 bytes");
  expect_error([&] { value_in(gzip_of("%%MatrixMarket matrix array real general\n9999 9999\n")); },
               path("input:2"), "calls for 99980001 entries");

  constexpr std::uint64_t four_tebibytes = std::uint64_t{4} << 40;
  const std::string file = file_with(claiming(four_tebibytes));
  std::error_code too_large;
  std::filesystem::resize_file(file, four_tebibytes + 512, too_large);  // a hole takes no space
  if (too_large) GTEST_SKIP() << "the file system has no room for a large hole";
  expect_error<dsl::MemoryError>([&] { dsl::read_sparse<float>(file); }, file, "unpacking it");
}

TEST_F(Archives, AreRefusedEarlyIfTheyUnpackPastAllMemory) {
  namespace io = dsl::detail::io;
  io::FileSink file(path("piece"));
  io::GzipSink packed(file);
  packed.write(std::string(1 << 20, '\n'));
  packed.finish();
  file.commit();
  const std::string mebibyte = contents_of(path("piece"));
  std::string start;
  for (int count = 0; count < 300; ++count) start += mebibyte;
  std::filesystem::resize_file(file_with(start), std::uint64_t{1} << 39);

  io::FileSource bomb(path("input"));
  io::GzipSource unpacked(bomb);
  EXPECT_THROW(unpacked.skip(Index{290} << 20), dsl::MemoryError);
}

}  // namespace
}  // namespace archive_test
