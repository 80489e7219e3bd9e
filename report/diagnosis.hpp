// The root of a hang, for a terminal and for scripts.
#pragma once

#include <string>

#include "checker/diagnose/diagnose.hpp"
#include "report/text/style.hpp"

namespace streamproof::report {

std::string diagnosis_text(const HungJob& job, const Diagnosis& diagnosis, const Style& style);
std::string diagnosis_json(const HungJob& job, const Diagnosis& diagnosis);

}  // namespace streamproof::report
