// What `audit` prints.
#pragma once

#include <string>
#include <vector>

#include "checker/audit/audit.hpp"
#include "report/heading.hpp"
#include "report/text/style.hpp"

namespace streamproof::report {

struct AuditReport {
  std::vector<Heading> headings;  // for each combination
  audit::AuditResult result;
  std::vector<std::string> notes;
};

std::string audit_text(const AuditReport& report, const Style& style);
std::string audit_json(const std::vector<AuditReport>& reports);

}  // namespace streamproof::report
