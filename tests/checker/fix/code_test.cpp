#include "checker/fix/code.hpp"

#include "tests/helpers/catch.hpp"

namespace streamproof::fix {
namespace {

TEST_CASE("a call is found by its syntax, with its receiver as written", "[fix]") {
  const std::string statement = R"x(x = f("a.wait()", (a or b[0]).wait (s, t)))x";
  const CallText call = find_call(statement, "wait").value();
  CHECK(statement.substr(call.begin, call.end - call.begin) == "(a or b[0]).wait (s, t)");
  CHECK(call.receiver == "(a or b[0])");
  CHECK(call.argument == "s");
  CHECK(find_call("xs.pop(0).pop(1)", "pop").value().argument == "0");
  CHECK(find_call("free(free(t))", "free").value().argument == "free(t)");
  CHECK(find_call("free(x=t)", "free").value().argument == "t");
  CHECK(find_call("if done.query():", "query").value().receiver == "done");
  CHECK_FALSE(find_call("def wait(h):", "wait"));
  CHECK_FALSE(find_call("not a statement (wait(", "wait"));
}

TEST_CASE("the parts of a statement can be used again", "[fix]") {
  CHECK(assigned_in("works[i % 2] = all_reduce(x, async_op=True)") == "works[i % 2]");
  CHECK(assigned_in("with batch(async_op=True) as h:") == "h");
  CHECK_FALSE(assigned_in("a, b = b, a"));
  CHECK(stream_entered_by("with streams[i]:") == "streams[i]");
  CHECK(stream_entered_by("with a if c else b:") == "(a if c else b)");
  CHECK(stream_entered_by("with (a if c else b):") == "(a if c else b)");
  CHECK_FALSE(stream_entered_by("with batch():"));
  CHECK(loop_variable_of("for (i, x) in enumerate(xs):") == "i");
  CHECK(subscript_of("y.copy_(ring[(i + 1) % 2][0:4])", "ring") == "(i + 1) % 2");
  CHECK(peek("pending.pop(0)") == "pending[0]");
  CHECK(is_pure("xs[len(xs) - 1] if xs else (y)"));
  CHECK_FALSE(is_pure("fs[0]()"));
  CHECK_FALSE(is_pure(R"x(f"{xs.pop()}")x"));
}

}  // namespace
}  // namespace streamproof::fix
