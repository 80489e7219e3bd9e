#include "support/text.hpp"

#include "support/suggest.hpp"
#include "support/utf8.hpp"
#include "tests/helpers/catch.hpp"

namespace streamproof::testing {
namespace {

TEST_CASE("ranks are listed in ranges, and a long list is cut short", "[text]") {
  using Ranks = std::vector<std::uint32_t>;
  CHECK(describe_ranks(Ranks{3}) == "rank 3");
  CHECK(describe_ranks(Ranks{0, 1, 2, 3, 7, 8}) == "ranks 0-3, 7, 8");
  CHECK(describe_ranks(Ranks{0, 2, 3, 4}, " and ") == "ranks 0 and 2-4");
  CHECK(describe_ranks(Ranks{0, 2, 4, 6, 8, 10, 12, 14, 16, 17}) ==
        "ranks 0, 2, 4, 6, 8, 10, 12, 14 and 2 more");
}

TEST_CASE("malformed UTF-8 holds no code point", "[text]") {
  CHECK(first_code_point("\xF0\x9F\x98\x80!").value == 0x1F600);
  for (const char* bad :
       {"", "\x80", "\xC0\xAF", "\xE2\x82", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xFF"}) {
    CHECK(first_code_point(bad).bytes == 0);
  }
}

TEST_CASE("a wide character takes two columns, and a combining one none", "[text]") {
  CHECK(display_width("a\u68AF\U0001F600") == 5);
  CHECK(display_width("e\u0301") == 1);
}

TEST_CASE("transcoding stops at a lone surrogate", "[text]") {
  using namespace std::string_view_literals;
  const Transcoded cut = transcode("a\0\x3D\xD8\x00\xDE\x3D\xD8z\0"sv, "UTF-16LE");
  CHECK(cut.text == "a\U0001F600");
  CHECK_FALSE(cut.whole);
}

TEST_CASE("only a near name is suggested", "[text]") {
  CHECK(did_you_mean("raeds", {"adds", "reads"}) == "did you mean `reads`?");
  CHECK(did_you_mean("event", {"empty", "Event"}) == "did you mean `Event`?");
  CHECK(did_you_mean("time", {"adds", "reads"}).empty());
}

}  // namespace
}  // namespace streamproof::testing
