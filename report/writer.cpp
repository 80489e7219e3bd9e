// A format is a class with an `add` for each kind of report that it has, and a row of kFormats.
#include "report/writer.hpp"

#include <array>

#include <nlohmann/json.hpp>

#include "report/ci/ci_report_builder.hpp"
#include "report/ci/markdown.hpp"
#include "report/json/json.hpp"
#include "report/text/text.hpp"
#include "report/timeline/page_builder.hpp"

namespace streamproof::report {
namespace {

struct TextFormat {
  WriterOptions options;
  const char* gap = "";

  template <class Report>
  auto add(const Report& report) -> decltype(to_text(report, options.style)) {
    constexpr bool kSetApart = std::is_same_v<Report, TimingReport> ||
                               std::is_same_v<Report, AuditReport> ||
                               std::is_same_v<Report, ReplayReport>;
    return std::exchange(gap, kSetApart ? "\n" : "") + to_text(report, options.style);
  }
  std::string finish() const { return {}; }
};

struct JsonFormat {
  WriterOptions options;
  Json document{{"version", 1}, {"results", Json::array()}};

  template <class Report>
  auto add(const Report& report) -> decltype(add_json(document, report)) {
    add_json(document, report);
  }
  std::string finish() const { return json_text(document); }
};

struct MarkdownFormat {
  WriterOptions options;

  std::string add(const GateReport& report) const { return to_markdown(report); }
  std::string finish() const { return {}; }
};

template <timeline::PageFormat kFormat>
struct PictureFormat : timeline::PageBuilder {
  PictureFormat(const WriterOptions& options) : PageBuilder(kFormat, options.command) {}
};

template <std::string (*kWrite)(const CiReport&)>
struct CiFormat : CiReportBuilder {
  CiFormat(const WriterOptions& options) : CiReportBuilder(options.command, options.version) {}
  std::string finish() const { return kWrite(ci_report()); }
};

template <class Kind>
class WriterOf : public Writer {
 public:
  explicit WriterOf(const WriterOptions& options) : format_{options} {}

  static bool has(AnyReport kind) {
    return std::visit([]<class Report>(const Report*) { return kHas<Report>; }, kind);
  }
  static std::unique_ptr<Writer> open(const WriterOptions& options) {
    return std::make_unique<WriterOf>(options);
  }

  std::string add(AnyReport report) override {
    return std::visit([this](const auto* one) { return this->add_one(*one); }, report);
  }
  std::string finish() override { return format_.finish(); }

 private:
  template <class Report>
  static constexpr bool kHas = requires(Kind format, const Report& report) {
    format.add(report);
  };

  template <class Report>
  std::string add_one(const Report& report) {
    if constexpr (requires { std::string(format_.add(report)); }) {
      return format_.add(report);
    } else if constexpr (kHas<Report>) {
      format_.add(report);
    }
    return {};
  }

  Kind format_;
};

template <class Kind>
constexpr Format format_of(std::string_view name) {
  return {name, !std::is_same_v<Kind, JsonFormat>, std::is_base_of_v<timeline::PageBuilder, Kind>,
          WriterOf<Kind>::has, WriterOf<Kind>::open};
}

constexpr std::array kFormats{
    format_of<TextFormat>("text"),
    format_of<JsonFormat>("json"),
    format_of<MarkdownFormat>("markdown"),
    format_of<PictureFormat<timeline::PageFormat::Html>>("html"),
    format_of<PictureFormat<timeline::PageFormat::Svg>>("svg"),
    format_of<CiFormat<sarif>>("sarif"),
    format_of<CiFormat<junit>>("junit"),
    format_of<CiFormat<github_commands>>("github"),
};

constexpr Format kPerfetto = format_of<PictureFormat<timeline::PageFormat::Perfetto>>("perfetto");

}  // namespace

std::span<const Format> formats() {
  return kFormats;
}

const Format& perfetto_format() {
  return kPerfetto;
}

}  // namespace streamproof::report
