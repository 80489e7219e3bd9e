// The edges at which the interpreter's quick paths hand over to the general ones.
#include <set>

#include "tests/helpers/catch.hpp"
#include "tests/model/language/run.hpp"

namespace streamproof::testing {
namespace {

std::string text_of(const std::string& expression) {
  return outcome_of("program:\n- v = " + expression + "\n- host(f'{v}')\n");
}

bool mentions(const std::string& text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

TEST_CASE("integer arithmetic is Python's on both sides of zero, and never wraps", "[spec]") {
  CHECK(text_of("7 // 2, 7 % 2, 0 // 3, 0 % 3, -1 // 3, -1 % 3, 1 // -3, 1 % -3, 6 / 3") ==
        "(3, 1, 0, 0, -1, 2, -1, -2, 2.0)");
  CHECK(mentions(text_of("1 // 0"), "division by zero"));
  CHECK(mentions(text_of("1 % 0"), "division by zero"));
  for (const char* expression :
       {"9223372036854775807 + 1", "0 - 9223372036854775807 - 2", "4294967296 * 2147483648"}) {
    CHECK(mentions(text_of(expression), "does not fit in 64 bits"));
  }
}

TEST_CASE("a slice of a view stays inside it", "[spec]") {
  CHECK(run("- x[2:6][1:4].zero_()") == "zero_@default W(x 3:6)");
  CHECK(run("- x[5:3].zero_()") == "zero_@default");
  CHECK(mentions(run("- x[2:6][1:5].zero_()"), "leaves `x[2:6]`"));
  CHECK(mentions(run("- x[-1:3].zero_()"), "negative index"));
  CHECK(mentions(run("- x[0:4:1].zero_()"), "cannot have a step"));
}

TEST_CASE("an f-string is whole at every length", "[spec]") {
  for (std::size_t length = 115; length < 135; ++length) {
    const std::string program = "- s = 'a' * " + std::to_string(length) + "\n";
    CHECK(run(program + "- host(f'{s}{-123456}b{None}{7}')") ==
          std::string(length, 'a') + "-123456bNone7");
  }
}

TEST_CASE("the limit on operations is exact", "[spec]") {
  Limits limits;
  limits.operations.value = 2500;
  const auto refused = [&](const std::string& calls) {
    const std::string program = "- for i in range(" + calls + "): x.zero_()";
    return mentions(outcome_of(with_header(program), 0, {}, limits), "--max-operations");
  };
  CHECK_FALSE(refused("2500"));
  CHECK(refused("2501"));
}

TEST_CASE("names with like endings stay apart", "[spec]") {
  // Many of these endings add the same to a name's hash.
  std::vector<std::string> names;
  for (const std::string stem : {"", "layer", "layer1"}) {
    for (char a = '0'; a <= 'z'; ++a) {
      for (char b = '0'; b <= 'z'; ++b) names.push_back(stem + a + b);
    }
  }
  Symbols symbols;
  std::set<NameId> ids;
  for (const std::string& name : names) ids.insert(symbols.intern(name));
  CHECK(ids.size() == names.size());
  std::size_t wrong = 0;
  for (const std::string& name : names) wrong += symbols.name(symbols.intern(name)) != name ? 1 : 0;
  CHECK(wrong == 0);
  CHECK(symbols.name_count() == names.size() + 1);
}

}  // namespace
}  // namespace streamproof::testing
