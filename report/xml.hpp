// Text for XML, SVG and HTML.
#pragma once

#include <string>
#include <string_view>

namespace streamproof::report {

// Any bytes as one line of well-formed XML 1.0, for an element's content or a quoted attribute.
// What XML forbids becomes a visible escape, as in `printable`. Not for a script or a style.
std::string xml_text(std::string_view text);

// The same, but line breaks stay.
std::string xml_lines(std::string_view text);

}  // namespace streamproof::report
