#include "checker/check/occurrences/sites.hpp"

#include <algorithm>

#include "support/hash.hpp"

namespace streamproof {
namespace {

using SiteHashes = std::array<std::uint64_t, std::tuple_size_v<SiteKeys> - 1>;

// A comment or another layout makes no other statement.
void add_source(Hash& hash, const Schedule& run, StatementId statement) {
  const std::string_view text = run.text(run.symbols->statement(statement).text);
  for (const char c : text.substr(0, text.find(" #"))) {
    if (c != ' ' && c != '\t' && c != '\n') hash.add(static_cast<unsigned char>(c));
  }
  hash.add("");
}

SiteHashes hashes_of_call(const Schedule& run, const Program& program, CallId id) {
  const Call& call = program.calls[id];
  Hash names;
  Hash text;
  names.add(run.text(call.pattern)).add(run.text(program.streams[call.stream].name));
  names.add(call.is_work()).add(call.kind == CallKind::Allocate);
  add_source(text, run, call.statement);
  for (FrameId f = call.frame; f != kNone; f = program.frames[f].parent) {
    if (program.frames[f].kind != Frame::Kind::Function) continue;
    names.add(run.text(program.frames[f].name));
    add_source(text, run, program.frames[f].statement);
  }
  Hash buffers = names;
  if (call.kind == CallKind::Allocate) buffers.add(run.text(program.buffers[call.block()].name));
  // A view with gaps has more accesses at another size, so each name counts once in a row.
  NameId last = kNone;
  for (const Access& access : program.accesses_of(id)) {
    const NameId name = program.buffers[access.buffer].name;
    if (std::exchange(last, name) != name) buffers.add(run.text(name));
  }
  return {text.add(names.value()).value(), buffers.value(), names.value()};
}

}  // namespace

ProgramSites SiteTable::number(const Program& program) {
  ProgramSites found;
  const auto place_at = [&](const decltype(sites_)::key_type& key) {
    const SiteId site = sites_.try_emplace(key, sites_.size()).first->second;
    found.sizes.resize(sites_.size());
    return ProgramSites::Place{site, found.sizes[site]++};
  };
  std::vector<Callers> callers;  // for each frame
  const auto callers_of = [&](FrameId frame) { return frame == kNone ? kNone : callers[frame]; };
  for (const Frame& frame : program.frames) {
    Callers own = callers_of(frame.parent);
    if (frame.kind == Frame::Kind::Function)
      own = callers_.try_emplace({own, frame.statement}, callers_.size()).first->second;
    callers.push_back(own);
  }
  found.calls.reserve(program.calls.size());
  for (const Call& call : program.calls) {
    found.calls.push_back(place_at({callers_of(call.frame), call.statement,
                                    program.streams[call.stream].name, call.kind, call.pattern}));
  }
  for (const Buffer& buffer : program.buffers) {
    found.buffers.push_back(buffer.allocation == kNone
                                ? place_at({kNone, kNone, kNone, CallKind::Allocate, buffer.name})
                                : found.calls[buffer.allocation]);
  }
  return found;
}

std::vector<SiteKeys> SiteTable::keys(const Schedule& run,
                                      std::span<const std::shared_ptr<const Program>> programs) {
  std::vector<SiteKeys> keys;
  std::map<std::pair<std::size_t, std::uint32_t>, std::uint32_t> counts;
  std::uint32_t described = 0;
  Hash shape;
  const auto is_described = [&](SiteId site) { return keys[site].back().count > 0; };
  const auto describe = [&](SiteId site, const SiteHashes& hashes) {
    for (std::size_t k = 0; k < hashes.size(); ++k) {
      const auto hash = static_cast<std::uint32_t>(hashes[k]);
      keys[site][k] = {hash, counts[{k, hash}]++};
    }
    keys[site].back() = {0, described++, 1};
  };
  for (const auto& program : programs) {
    const ProgramSites sites = number(*program);
    keys.resize(sites_.size());
    for (BufferId b = 0; b < program->buffers.size(); ++b) {
      if (program->buffers[b].allocation != kNone || is_described(sites.buffers[b].site)) continue;
      const std::uint64_t name = Hash().add(run.text(program->buffers[b].name)).value();
      describe(sites.buffers[b].site, {name, name, 0});
    }
    for (CallId c = 0; c < program->calls.size(); ++c) {
      if (is_described(sites.calls[c].site)) continue;
      describe(sites.calls[c].site, hashes_of_call(run, *program, c));
      const Call& call = program->calls[c];
      shape.add(call.is_work()).add(call.is_wait()).add(call.stream);
      for (const Access& access : program->accesses_of(c).first(!program->accesses_of(c).empty()))
        shape.add(access.writes()).add(keys[sites.buffers[access.buffer].site].back().index);
    }
  }
  for (SiteKeys& site : keys) {
    for (std::size_t k = 0; k + 1 < site.size(); ++k) site[k].count = counts[{k, site[k].hash}];
    site.back() = {static_cast<std::uint32_t>(shape.value()), site.back().index, described};
  }
  return keys;
}

}  // namespace streamproof
