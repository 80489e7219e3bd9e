#include "support/subprocess.hpp"

#include <chrono>
#include <csignal>
#include <thread>

#include "support/error.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/program.hpp"

namespace streamproof::testing {
namespace {

TEST_CASE("a subprocess gets its words, folder and environment as given", "[subprocess]") {
  const SubprocessResult result =
      Subprocess({"sh", "-c", R"(echo "$0|$ADDED|${HOME-unset}|$PWD"; exit 7)", "a b;$c"},
                 {{{"ADDED", "x=1"}, {"HOME", std::nullopt}}, "/", true})
          .wait();
  CHECK(result.out == "a b;$c|x=1|unset|/\n");
  CHECK(result.exit_code == 7);
  CHECK_THROWS_WITH(Subprocess({"no-such-program"}),
                    "cannot run `no-such-program`: No such file or directory");
}

TEST_CASE("more than a pipe holds is read from both outputs", "[subprocess]") {
  const SubprocessResult result =
      run_command({"sh", "-c", "head -c 300000 /dev/zero >&2; head -c 200000 /dev/zero"});
  CHECK(result.err.size() == 300'000);
  CHECK(result.out.size() == 200'000);
}

TEST_CASE("a signal reaches the descendants in a subprocess's own group", "[subprocess]") {
  const Scratch scratch;
  // `wait` reads until the pipe's last holder has gone, and the subshell would write to it.
  Subprocess shell({"sh", "-c", "(touch started; sleep 20; echo survived) & wait"},
                   {.folder = scratch.path(), .capture = true, .own_group = true});
  while (!std::filesystem::exists(scratch.path() / "started")) {
    REQUIRE_FALSE(shell.has_ended());
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  shell.send_signal(SIGTERM);
  const SubprocessResult result = shell.wait();
  CHECK(result.out.empty());
  CHECK(result.signal == SIGTERM);
  CHECK(result.exit_code == 128 + SIGTERM);
  CHECK(shell.has_ended());
}

}  // namespace
}  // namespace streamproof::testing
