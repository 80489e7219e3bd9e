#include "report/ci/markdown.hpp"

#include <fmt/core.h>

#include "report/text/style.hpp"
#include "support/text.hpp"

namespace streamproof::report {
namespace {

bool ends_like_a_mailbox(std::string_view text) {
  return !text.empty() && (is_alphanumeric(text.back()) ||
                           std::string_view(".+-_:").find(text.back()) != std::string_view::npos);
}

}  // namespace

std::string markdown_code(std::string_view text) {
  const std::string plain = printable(text);
  // Renderers disagree on backticks and bars within a code span, and some let HTML through.
  if (!plain.empty() && plain.find_first_of("`|<>&") == std::string::npos) return "`" + plain + "`";
  constexpr std::string_view kMarkup = "`|<>&\\*_[]!#@$~:\"'";
  std::string code = "<code>";
  for (std::size_t at = 0; at < plain.size(); ++at) {
    const char c = plain[at];
    const std::string_view before(plain.data(), at);
    // GitHub links `www.` as it is written, and a mail address even once entities are decoded.
    if (c == '@' && ends_like_a_mailbox(before)) code += "<!-- -->";
    const bool markup =
        kMarkup.find(c) != std::string_view::npos || (c == '.' && before.ends_with("www"));
    code += markup ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
  }
  return code + "</code>";
}

}  // namespace streamproof::report
