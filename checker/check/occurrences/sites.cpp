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

std::uint64_t shape_of_call(const Schedule& run, const Program& program, CallId id) {
  const Call& call = program.calls[id];
  Hash shape;
  shape.add(call.is_work()).add(call.is_wait()).add(call.stream);
  if (call.kind != CallKind::Kernel || run.has_python_stacks()) shape.add(run.text(call.pattern));
  for (const Access& access : program.accesses_of(id).first(!program.accesses_of(id).empty()))
    shape.add(access.writes());
  return shape.value();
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
  struct Description {
    SiteId site;
    SiteHashes hashes;
    SiteId memory;            // that it touches first, or the site itself
    std::uint64_t shape = 0;  // of the call, without any name that the user gives
  };
  std::vector<Description> described;  // in the order of their first calls
  std::vector<bool> seen;
  const auto is_first = [&](SiteId site) {
    const bool first = !seen[site];
    seen[site] = true;
    return first;
  };
  std::map<SiteId, Hash> users;  // of each memory, their shapes
  for (const auto& program : programs) {
    const ProgramSites sites = number(*program);
    seen.resize(sites_.size());
    for (BufferId b = 0; b < program->buffers.size(); ++b) {
      const SiteId site = sites.buffers[b].site;
      if (program->buffers[b].allocation != kNone || !is_first(site)) continue;
      const std::uint64_t name = Hash().add(run.text(program->buffers[b].name)).value();
      described.push_back({site, {name, name, 0}, site});
    }
    for (CallId c = 0; c < program->calls.size(); ++c) {
      const SiteId site = sites.calls[c].site;
      if (!is_first(site)) continue;
      const std::span<const Access> accesses = program->accesses_of(c);
      described.push_back({site, hashes_of_call(run, *program, c),
                           accesses.empty() ? site : sites.buffers[accesses.front().buffer].site,
                           shape_of_call(run, *program, c)});
      users[described.back().memory].add(described.back().shape);
    }
  }
  std::vector<SiteKeys> keys(sites_.size());
  std::map<std::pair<std::size_t, std::uint32_t>, std::uint32_t> counts;
  for (const auto& [site, hashes, memory, shape] : described) {
    for (std::size_t k = 0; k < keys[site].size(); ++k) {
      const auto hash = static_cast<std::uint32_t>(
          k < hashes.size() ? hashes[k] : Hash(users[memory]).add(shape).value());
      keys[site][k] = {hash, counts[{k, hash}]++};
    }
  }
  for (const Description& one : described) {
    SiteKeys& site = keys[one.site];
    for (std::size_t k = 0; k < site.size(); ++k) site[k].count = counts[{k, site[k].hash}];
  }
  return keys;
}

}  // namespace streamproof
