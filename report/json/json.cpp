#include "report/json/json.hpp"

#include <nlohmann/json.hpp>

#include "report/describe.hpp"
#include "report/explanation.hpp"
#include "report/severity.hpp"

namespace streamproof::report {
namespace {

Json site_json(const Site& site) {
  return {{"file", site.file},
          {"line", site.line},
          {"column", site.column},
          {"function", site.function},
          {"text", site.text}};
}

Json behaviours_json(const Schedule& run, const std::vector<RankBehaviour>& behaviours) {
  Json all = Json::array();
  for (const auto& [ranks, call, transfer] : behaviours) {
    all.push_back({{"ranks", ranks},
                   {"op", call == kNone ? Json() : to_json(run, {ranks.front(), call, transfer})}});
  }
  return all;
}

void add_hang(Json& json, const Schedule& run, const Hang& hang) {
  json["certain"] = hang.certain;
  if (hang.communicator != kNone) {
    json["divergence"] = {{"communicator", run.text(run.communicators[hang.communicator].name)},
                          {"matched", hang.matched},
                          {"issued", behaviours_json(run, hang.issued)}};
  }
  for (const CycleLink& link : hang.cycle) {
    json["cycle"].push_back(
        {{"blocked", to_json(run, link.blocked)}, {"awaited", to_json(run, link.awaited)}});
  }
  json["hosts"] = behaviours_json(run, hang.hosts);
}

Json choices_json(const Schedule& run) {
  Json all = Json::array();
  for (const auto& [ranks, program] : ranks_by_choices(run)) {
    Json picks = Json::array();
    for (const Choice& choice : program->choices) {
      const Site site = describe_site(run, choice.statement);
      picks.push_back({{"file", site.file},
                       {"line", site.line},
                       {"outcome", choice.outcome},
                       {"value", choice_value(run, choice)}});
    }
    all.push_back({{"ranks", ranks}, {"picks", std::move(picks)}});
  }
  return all;
}

}  // namespace

Json to_json(const Heading& heading) {
  Json set = Json::object();
  for (const auto& [name, value] : heading.settings) set[name] = value;
  return {{"input", heading.input}, {"set", std::move(set)}};
}

Json to_json(const Schedule& run, const Operation& op) {
  const OperationView view = describe(run, op);
  Json json{{"name", view.name}, {"stream", view.stream}};
  json.update(site_json(view.site));
  json["rank"] = op.rank;
  json["loops"] = view.loops;
  json["stack"] = Json::array();
  for (const Site& caller : view.callers) json["stack"].push_back(site_json(caller));
  if (op.transfer != kNone) json["call"] = describe_transfer(run, op);
  return json;
}

Json to_json(const Finding& finding) {
  const Schedule& run = *finding.run;
  const Explanation explanation = explain(finding);
  Json json{{"kind", to_string(finding.kind)},
            {"severity", severity_of(finding.kind)},
            {"rank", finding.rank},
            {"count", finding.count},
            {"fingerprint", fingerprint(finding)},
            {"cause", finding.cause},
            {"ranks_affected", finding.rank_count},
            {"message", explanation.headline},
            {"notes", explanation.notes},
            {"ops", Json::array()}};
  for (const Operation& op : finding.ops) json["ops"].push_back(to_json(run, op));
  if (finding.range) {
    const auto& [buffer, begin, end] = *finding.range;

    json["buffer"] = buffer_name(run, finding.rank, buffer);
    json["range"] = element_range(run, finding.rank, *finding.range);
    json["bytes"] = {begin, end};
  }
  if (finding.free != kNone) json["free"] = to_json(run, {finding.rank, finding.free});
  if (finding.hang) add_hang(json, run, *finding.hang);
  json["choices"] = choices_json(run);
  return json;
}

Json to_json(const std::vector<Finding>& findings) {
  Json all = Json::array();
  for (const Finding& finding : findings) all.push_back(to_json(finding));
  return all;
}

Json to_json(const std::vector<Caveat>& caveats) {
  Json all = Json::array();
  for (const Caveat& caveat : caveats) all.push_back(caveat.text);
  return all;
}

// As ASCII, no name can put a control code on a terminal.
std::string json_text(const Json& document) {
  return document.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

std::string json_document(Json results) {
  return json_document(std::move(results), Json::object());
}

std::string json_document(Json results, const Json& more) {
  Json document{{"version", 1}, {"results", std::move(results)}};
  document.update(more);
  return json_text(document);
}

}  // namespace streamproof::report
