
#include <array>
#include <filesystem>

#include <fmt/core.h>

#include "cli/guide.hpp"
#include "model/language/spec.hpp"
#include "report/text/table.hpp"
#include "report/words/check_words.hpp"
#include "support/error.hpp"
#include "support/suggest.hpp"
#include "support/text.hpp"

namespace streamproof::cli {
namespace {

struct ShortName {
  std::string_view name;
  std::string_view spec;
};

// Of each family, the best schedule to start from.
constexpr std::array kShortNames{ShortName{"zero2", "zero2-5606"},
                                 ShortName{"zero3", "zero3-prefetch"}};

std::string catalogue_name(std::string_view path) {
  const std::filesystem::path file(path);
  return (file.extension() == ".yaml" ? file.stem() : file.filename()).string();
}

std::string expected_of(const EmbeddedFile& file) {
  const spec::Spec spec = spec::Spec::parse(file.content, std::string(file.path));
  return join(report::expected_names(spec.expect().value()), ", ");
}

}  // namespace

const EmbeddedFile& catalogue_spec(std::string_view name) {
  std::string wanted = catalogue_name(name);
  std::vector<std::string> known;
  for (const ShortName& family : kShortNames) {
    if (family.name == wanted) wanted = family.spec;
    known.emplace_back(family.name);
  }
  for (const EmbeddedFile& file : catalogue_files()) {
    known.push_back(catalogue_name(file.path));
    if (known.back() == wanted) return file;
  }
  const std::string nearest = did_you_mean(wanted, known);
  throw InputError({}, fmt::format("the catalogue has no spec `{}`", name),
                   nearest.empty() ? "`streamproof init --list` lists them" : nearest);
}

std::string catalogue_listing() {
  std::vector<std::vector<std::string>> rows{{"name", "folder", "shows"}};
  for (const ShortName& family : kShortNames) {
    rows.push_back({std::string(family.name), "", fmt::format("short for {}", family.spec)});
  }
  for (const EmbeddedFile& file : catalogue_files()) {
    rows.push_back({catalogue_name(file.path),
                    std::filesystem::path(file.path).parent_path().string(), expected_of(file)});
  }
  return report::table_text(rows);
}

}  // namespace streamproof::cli
