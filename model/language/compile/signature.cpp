#include "model/language/compile/signature.hpp"

#include <fmt/core.h>

#include "model/language/syntax/words.hpp"

namespace streamproof::spec {
namespace {

std::size_t find_keyword(const Source& source, const Signature& signature,
                         const Connective& argument) {
  const std::size_t first = signature.method ? 1 : 0;
  for (std::size_t i = first; i < signature.parameters.size(); ++i) {
    const Signature::Parameter& parameter = signature.parameters[i];
    if (argument.keyword == parameter.name || argument.keyword == parameter.alias) return i;
  }
  std::vector<std::string> known;
  for (std::size_t i = first; i < signature.parameters.size(); ++i) {
    known.push_back(signature.parameters[i].name);
  }
  source.fail(argument.offset,
              fmt::format("`{}` has no argument `{}`", signature.name, argument.keyword),
              known.empty() ? "remove it" : nearest_or_all(argument.keyword, known));
}

[[noreturn]] void fail_too_many(const Source& source, const Signature& signature, Offset offset) {
  const std::size_t most = signature.positional - (signature.method ? 1 : 0);
  const bool has_keywords = signature.positional < signature.parameters.size();
  source.fail(offset,
              fmt::format("`{}` takes {} argument{}{}", signature.name,
                          most == 0 ? "no" : fmt::format("at most {}", most), most == 1 ? "" : "s",
                          has_keywords ? " without a keyword" : ""),
              has_keywords ? fmt::format("give this one its keyword, such as `{}=`",
                                         signature.parameters[signature.positional].name)
                           : "remove this one");
}

}  // namespace

Signature Signature::parse(std::string_view text) {
  Signature signature;
  signature.method = text.starts_with('.');
  if (signature.method) {
    text.remove_prefix(1);
    signature.parameters.push_back({"self"});
    signature.positional = 1;
  }
  signature.name = leading_word(text);
  text.remove_prefix(signature.name.size());
  signature.attribute = text.empty();
  for (bool keyword_only = false; text.size() > 2;) {
    text.remove_prefix(text.starts_with('(') ? 1 : 2);
    const std::string_view word = text.substr(0, text.find_first_of(",)"));
    text.remove_prefix(word.size());
    if (word == "*" || word == "...") {
      keyword_only = true;
      signature.variadic = word == "...";
      continue;
    }
    const std::string_view name = leading_word(word);
    const std::string_view alias =
        leading_word(word.substr(std::min(name.size() + 1, word.size())));
    signature.parameters.push_back({std::string(name), std::string(alias), !word.ends_with('=')});
    if (!keyword_only) ++signature.positional;
  }
  return signature;
}

Binding bind_arguments(const Source& source, const Signature& signature,
                       const std::vector<Connective>& arguments, Offset call) {
  Binding binding(signature.parameters.size(), kNone);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Connective& argument = arguments[i];
    if (argument.keyword.empty() && i >= signature.positional) {
      if (signature.variadic) continue;
      fail_too_many(source, signature, argument.offset);
    }
    const std::size_t slot =
        argument.keyword.empty() ? i : find_keyword(source, signature, argument);
    if (binding[slot] != kNone) {
      source.fail(argument.offset,
                  fmt::format("`{}` is given `{}` twice", signature.name, argument.keyword),
                  "remove one");
    }
    binding[slot] = i;
  }
  for (std::size_t slot = 0; slot < binding.size(); ++slot) {
    const Signature::Parameter& parameter = signature.parameters[slot];
    if (binding[slot] == kNone && parameter.required) {
      source.fail(call, fmt::format("`{}` needs the argument `{}`", signature.name, parameter.name),
                  fmt::format("add `{}=`", parameter.name));
    }
  }
  return binding;
}

}  // namespace streamproof::spec
