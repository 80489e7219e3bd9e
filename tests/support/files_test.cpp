#include "support/files.hpp"

#include <filesystem>

#include "tests/helpers/catch.hpp"
#include "tests/helpers/program.hpp"

namespace streamproof::testing {
namespace {

namespace fs = std::filesystem;

template <class Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "no error";
}

TEST_CASE("a file is read whole, or refused", "[files]") {
  const Scratch scratch;
  const Limit size{4, 4, "--flag", "bytes"};
  const auto read_error = [&](const std::string& path) {
    return error_of([&] { read_file(path, size); });
  };
  CHECK(read_file(scratch.write("fits", "1234"), size) == "1234");
  CHECK(read_error(scratch.write("long", "12345")) == "more than the limit of 4 bytes");
  CHECK(read_error("/dev/zero") == "more than the limit of 4 bytes");
  CHECK(read_error(scratch.path()) == "cannot read it: Is a directory");
  CHECK(read_error(scratch.path() / "missing") == "cannot read it: No such file or directory");
}

TEST_CASE("writing a file keeps its mode and the links to it", "[files]") {
  const Scratch scratch;
  const fs::path file = scratch.write("file", "old");
  fs::permissions(file, fs::perms::owner_all);
  fs::create_symlink("file", scratch.path() / "link");
  write_file(scratch.path() / "link", "new");
  CHECK(scratch.read("file") == "new");
  CHECK(fs::status(file).permissions() == fs::perms::owner_all);
  CHECK(std::distance(fs::directory_iterator(scratch.path()), {}) == 2);
  CHECK(error_of([&] { write_file(scratch.path() / "no/folder", ""); }) ==
        "cannot write it: No such file or directory");
}

}  // namespace
}  // namespace streamproof::testing
