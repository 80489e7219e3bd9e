#include "tests/helpers/spec_writer.hpp"

namespace streamproof::testing {

using std::to_string;

std::string SpecWriter::group() {
  if (!use_.communicators) return "world";
  return pick({"world", "world", "second", "second", "halves", "solo"});
}

std::string SpecWriter::root(const std::string& group) {
  if (group == "solo") return "rank";
  if (group == "halves") return pick({"rank // 2 * 2", "min(rank // 2 * 2 + 1, ranks - 1)"});
  return to_string(below(ranks_));
}

// A call that all members may make, without its group or closing bracket.
SpecWriter::Words SpecWriter::collective_call(const std::string& group) {
  const std::string x = buffer();
  const std::string y = other_buffer(x);
  const std::string all = "[0:2*" + group + ".size]";
  const std::string mine = join({"[2*", group, ".rank:2*", group, ".rank+2]"});
  const std::string part = chance(30) ? x + mine : view(y, 2);
  const std::string some = view(x, use_.ranges ? below(9) : 8);
  switch (below(10)) {
    case 0: return {"reduce_scatter(", part, ", ", x, all};
    case 1: return {"all_gather(", x, all, ", ", part};
    case 2: return {"all_to_all(", x, all, ", ", y, all};
    case 3:
    case 4: return {"broadcast(", some, ", src=", root(group)};
    case 5:
    case 6: return {"reduce(", some, ", dst=", root(group)};
    default: return {"all_reduce(", some};
  }
}

void SpecWriter::issue(Words call, const std::string& group) {
  if (group != "world") call.push_back(", group=" + group);
  if (!use_.handles || chance(50)) return line({join(call), ")"});
  const std::string handle = fresh("w");
  line({handle, " = ", join(call), ", async_op=True)"});
  if (!blocks_.empty() && chance(50)) release();
  if (slip() || chance(10)) steps_left_ > 0 ? step() : kernel();
  if (!slip()) return line({handle, ".wait()"});
  if (chance(60)) nest({"with ", stream()}, [&] { line({handle, ".wait()"}); });
}

void SpecWriter::collective() {
  const std::string among = group();
  if (chance(12)) return line({"barrier(group=", among, ")"});
  issue(collective_call(among), among);
}

void SpecWriter::exchange() {
  const int sender = below(ranks_);
  const std::string from = to_string(sender);
  const std::string to = to_string((sender + 1 + below(ranks_ - 1)) % ranks_);
  const std::string among = use_.communicators && chance(30) ? "second" : "world";
  const bool lazy = use_.communicators && chance(40);
  const int length = 1 + below(8);
  const auto side = [&](const char* verb, const char* keyword, const std::string& peer) {
    scope_.divergent = true;
    issue({verb, view(buffer(), length), keyword, peer},
          lazy ? among + ".pair(" + peer + ")" : among);
  };
  nest({"if rank == ", from}, [&] { side("send(", ", dst=", to); });
  nest({"if rank == ", to}, [&] { side("recv(", ", src=", from); });
}

void SpecWriter::batch() {
  const bool ring = use_.point_to_point && chance(60);
  const std::string among = ring ? "world" : group();
  const std::string close = ", group=" + among + ")";
  const std::string handle = use_.handles && chance(40) ? fresh("w") : "";
  const std::string x = buffer();
  const std::string y = other_buffer(x);
  const int length = 1 + below(4);
  nest({handle.empty() ? "with batch()" : "with batch(async_op=True) as " + handle}, [&] {
    if (!ring) {
      line({"all_reduce(", view(x, length), close});
      if (chance(70)) line({"broadcast(", view(y, length), ", src=", root(among), close});
      return;
    }
    line({"send(", view(x, length), ", dst=(rank + 1) % ranks", close});
    line({"recv(", view(y, length), ", src=(rank + ranks - 1) % ranks", close});
    if (chance(20)) line({"all_reduce(low", close});
  });
  if (!handle.empty() && !slip()) line({handle, ".wait()"});
}

// One rank's two streams are ordered, if at all, only by way of its peers.
void SpecWriter::round_trip() {
  const std::string x = buffer();
  const auto leg = [&](const std::string& among, const char* data) {
    if (chance(60)) return line({"all_reduce(", data, ", group=", among, ")"});
    line({chance(50) ? join({"broadcast(", data, ", src="}) : join({"reduce(", data, ", dst="}),
          root(among), ", group=", among, ")"});
  };
  const std::string side = join(
      {"(", pick(streams_), " if rank == ", to_string(below(ranks_)), " else current_stream())"});
  line({"kernel(\"", fresh("k"), "\", writes=", x, ")"});
  leg("world", "low[0:2]");
  nest({"with ", side}, [&] {
    leg("second", "low[2:4]");
    if (chance(30)) line({"current_stream().synchronize()"});
    line({"kernel(\"", fresh("k"), "\", reads=", x, ")"});
  });
  order("current_stream()", side);
}

void SpecWriter::hang() {
  const std::string odd = "rank == " + to_string(below(ranks_));
  const auto either = [&](const std::string& one, const std::string& other) {
    return join({"(", one, " if ", odd, " else ", other, ")"});
  };
  const auto both = [&](const std::string& first, const std::string& second) {
    maybe_on_stream([&] { line({first}); });
    maybe_on_stream([&] { line({second}); });
  };
  const std::string among = group();
  const std::string close = ", group=" + among + ")";
  const auto any_call = [&](const std::string& on) {
    return join({join(collective_call(on)), ", group=", on, ")"});
  };
  switch (below(9)) {
    case 0: return line({"all_reduce(a[0:", either(to_string(below(3)), "2"), "]", close});
    case 1: return line({"all_reduce(", either("low", "b"), close});
    case 2: return line({"all_reduce(c, tag=", either("\"p\"", pick({"\"q\"", "None"})), close});
    case 3: return line({"broadcast(b, src=", either("0", "1"), ")"});
    case 4:
      nest({"if ", odd}, [&] { line({any_call(among)}); });
      if (chance(50)) nest({"else"}, [&] { line({any_call(among)}); });
      return;
    case 5:
    case 6: {
      const std::string one = any_call("world");
      const std::string other = any_call(use_.communicators ? "second" : "world");
      nest({"if ", odd}, [&] { both(one, other); });
      return nest({"else"}, [&] { both(other, one); });
    }
    default: {
      const std::string count = chance(20) ? either("1", "2") : "2";
      const std::string send = "send(a[0:" + count + "], dst=(rank + 1) % ranks)";
      const std::string recv = "recv(b[0:2], src=(rank + ranks - 1) % ranks)";
      if (chance(25)) return nest({"if ", odd}, [&] { line({pick({send, recv})}); });
      chance(50) ? both(send, recv) : both(recv, send);
    }
  }
}

// Leaves the sum of every member's `part` in its `result`, by one of several routes.
void SpecWriter::reduce_into(const std::string& result, const std::string& part,
                             const std::string& group) {
  const std::string all = "[0:2*" + group + ".size]";
  switch (below(4)) {
    case 0:
      issue({"reduce_scatter(piece, ", part, all}, group);
      return issue({"all_gather(", result, all, ", piece"}, group);
    case 1: {
      const std::string at = root(group);
      issue({"reduce(", part, ", dst=", at}, group);
      issue({"broadcast(", part, ", src=", slip() ? root(group) : at}, group);
      if (!slip()) line({result, ".zero_()"});
      return line({result, ".add_(", part, ")"});
    }
    case 2:
      issue({"all_reduce(", part}, group);
      return issue({"all_to_all(", result, all, ", ", part, all}, group);
    default:
      issue({"all_reduce(", part}, group);
      if (slip()) issue({"all_reduce(", view(part, 2)}, group);
      line({result, ".copy_(", part, ")"});
  }
}

void SpecWriter::sum() {
  const std::string among = group();
  const std::string part = buffer();
  const std::string result = other_buffer(part);
  std::string names = "\"" + fresh("g") + "\"";
  line({"kernel(", names, slip() ? ", adds=" : ", writes=", part, ")"});
  if (chance(50)) {
    const std::string more = "\"" + fresh("g") + "\"";
    line({"kernel(", more, slip() ? ", writes=" : ", adds=", slip() ? view(part, 4) : part, ")"});
    names += ", " + more;
  }
  if (chance(30)) line({"kernel(\"", fresh("k"), "\", updates=", part, ")"});
  if (chance(20)) step();
  reduce_into(result, part, among);
  if (chance(20)) step();
  line({"assert_sum(", result, "[0:2*", among, ".size], [", names, "], group=", among, ")"});
}

}  // namespace streamproof::testing
