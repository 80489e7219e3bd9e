#include "model/language/builtins/groups.hpp"

#include <fmt/core.h>

#include "model/language/vm/display.hpp"

namespace streamproof::spec {
namespace {

bool is_pair(const Value& group) {
  return group.a >= 0;
}

std::uint32_t size_of(Machine& machine, const Value& group) {
  if (is_pair(group)) return 2;
  const DeclaredGroup& declared = machine.instance.groups[group.id];
  if (declared.sizes_differ) machine.learn(RankFacts::Kind::GroupSize, group.id);
  return declared.communicators.peers_of(machine.state.rank).size();
}

bool is_member(Machine& machine, const Value& group, std::int64_t rank) {
  if (rank < 0 || rank >= machine.instance.ranks) return false;
  if (is_pair(group)) return rank == group.a || rank == machine.state.rank;
  const Partition& communicators = machine.instance.groups[group.id].communicators;
  if (communicators.members.size() > 1) machine.learn(RankFacts::Kind::Colour, group.id);
  return communicators.class_of[rank] == communicators.class_of[machine.state.rank];
}

std::string list_members(Machine& machine, const Value& group) {
  const RankId own = machine.state.rank;
  if (is_pair(group))
    return fmt::format("{} and {}", std::min<RankId>(own, group.a), std::max<RankId>(own, group.a));
  const std::vector<RankId>& members =
      machine.instance.groups[group.id].communicators.peers_of(own);
  std::string text = std::to_string(members[0]);
  for (std::size_t i = 1; i < members.size(); ++i) {
    if (i >= 3 && i + 2 < members.size()) {
      text += ", ...";
      i = members.size() - 1;
    }
    text += fmt::format(", {}", members[i]);
  }
  return text;
}

}  // namespace

GroupId use_group(Machine& machine, const Value& group) {
  if (group == Value::group(0)) return 0;
  Interpreter::State& state = machine.state;
  machine.charge(4);
  if (const auto used = state.group_ids.find({group.id, group.a}); used != state.group_ids.end()) {
    return used->second;
  }
  Group entry{machine.intern(brief(machine, group)), size_of(machine, group)};
  if (is_pair(group)) {
    entry.parent = use_group(machine, Value::group(group.id));
    entry.peer = group.a;
  } else {
    entry.name = machine.instance.groups[group.id].name;
  }
  state.groups.push_back({group.id, group.a});
  return state.group_ids[{group.id, group.a}] = machine.builder().add_group(entry);
}

StreamId stream_of_group(Machine& machine, GroupId group) {
  StreamId& stream = machine.state.groups[group].stream;
  if (stream != kNoStream) return stream;
  const Program& program = machine.program;
  if (program.streams.size() >= machine.limits.streams.value) machine.limits.streams.refuse({});
  const std::string_view name = machine.symbols.name(program.groups[group].name);
  return stream = machine.builder().add_stream({machine.intern(fmt::format("{}.stream", name))});
}

std::int64_t rank_in_group(Machine& machine, const Value& group) {
  const RankId own = machine.state.rank;
  if (is_pair(group)) return own < group.a ? 0 : 1;
  if (size_of(machine, group) == 1) return 0;
  machine.state.learned.exact = true;
  const std::vector<RankId>& members =
      machine.instance.groups[group.id].communicators.peers_of(own);
  return std::lower_bound(members.begin(), members.end(), own) - members.begin();
}

RankId member_argument(Machine& machine, const Arguments& args, std::size_t parameter,
                       const Value& group) {
  const std::int64_t rank = args.integer(parameter);
  if (is_member(machine, group, rank)) return rank;
  args.fail(parameter, fmt::format("rank {} is not in the group `{}`", rank, brief(machine, group)),
            fmt::format("give a global rank; this group has {}", list_members(machine, group)));
}

Value group_size(Machine& machine, const Arguments& args) {
  return Value::integer(size_of(machine, args.get(0, Type::Group)));
}

Value group_rank(Machine& machine, const Arguments& args) {
  return Value::integer(rank_in_group(machine, args.get(0, Type::Group)));
}

Value group_stream(Machine& machine, const Arguments& args) {
  return Value::stream(stream_of_group(machine, use_group(machine, args.get(0, Type::Group))));
}

Value group_pair(Machine& machine, const Arguments& args) {
  Value group = args.get(0, Type::Group);
  machine.state.learned.exact = true;
  group.a = member_argument(machine, args, 1, group);
  if (group.a == machine.state.rank)
    args.fail(1, "a rank cannot pair with itself", "give the other rank");
  return group;
}

}  // namespace streamproof::spec
