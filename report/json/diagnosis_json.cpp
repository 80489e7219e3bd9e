#include <array>

#include "api/diagnostics/describe.hpp"
#include "report/json/json.hpp"

namespace streamproof::report {
namespace {

// In the order of Fault::Cause.
constexpr std::array<std::string_view, 6> kCauseNames{
    "mismatch", "device-stopped", "never-issued", "never-started", "cycle", "no-dump"};

Json party_json(const HungJob& job, const RankGroup& party) {
  Json json = to_json(*job.schedule, party.op);
  json["ranks"] = party.ranks;
  json["group"] = dumped_group_name(job, party.op);
  const std::int64_t number = sequence_number(job, party.op);
  json["collective_seq_id"] = number < 0 ? Json() : Json(number);
  return json;
}

Json parties_json(const HungJob& job, const std::vector<RankGroup>& parties) {
  return json_array(parties, [&](const RankGroup& party) { return party_json(job, party); });
}

Json fault_json(const HungJob& job, const Fault& fault, const Diagnostic& diagnostic) {
  const Finding& finding = diagnostic.finding;
  return {{"kind", to_string(finding.kind)},
          {"severity", "error"},
          {"rank", finding.rank},
          {"count", finding.count},
          {"fingerprint", fingerprint(finding)},
          {"message", diagnostic.message},
          {"notes", diagnostic.notes},
          {"help", diagnostic.help},
          {"fault", kCauseNames[static_cast<std::size_t>(fault.cause)]},
          {"culprits", fault.culprits},
          {"culprits_certain", fault.certain},
          {"ops", parties_json(job, fault.parties)}};
}

}  // namespace

void add_json(Json& document, const DiagnosisReport& report) {
  const auto& [job, diagnosis, diagnostics, caveats] = report;
  Json result = to_json(Heading{job.schedule->name});
  result["verdict"] = to_string(diagnosis.verdict);
  result["culprits"] = diagnosis.culprits;
  result["findings"] = Json::array();
  for (std::size_t f = 0; f < diagnostics.size(); ++f) {
    result["findings"].push_back(fault_json(job, diagnosis.faults[f], diagnostics[f]));
  }
  result["chain"] = Json::array();
  for (const ChainLink& link : diagnosis.chain) {
    Json json = party_json(job, link.waiting);
    json["waits_for"] = link.awaited;
    result["chain"].push_back(std::move(json));
  }
  result["unexplained"] = parties_json(job, diagnosis.unexplained);
  result["world_size"] = job.ranks.size();
  result["missing_dumps"] = diagnosis.absent;
  result["caveats"] = to_json(caveats);
  document["results"].push_back(std::move(result));
}

}  // namespace streamproof::report
