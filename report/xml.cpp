#include "report/xml.hpp"

#include "report/text/style.hpp"

namespace streamproof::report {

std::string xml_text(std::string_view text) {
  std::string out;
  for (const char c : printable(text)) {
    switch (c) {
      case '&': out += "&amp;"; break;
      case '<': out += "&lt;"; break;
      case '>': out += "&gt;"; break;
      case '"': out += "&quot;"; break;
      case '\'': out += "&#39;"; break;
      default: out += c;
    }
  }
  return out;
}

std::string xml_lines(std::string_view text) {
  std::string out;
  for (std::size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
    out += xml_text(text.substr(0, end)) + "\n";
    text.remove_prefix(end + 1);
  }
  return out + xml_text(text);
}

}  // namespace streamproof::report
