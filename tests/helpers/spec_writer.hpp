// The generator behind random_spec. Its communication is in random_communication.cpp.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/random.hpp"
#include "tests/helpers/random_spec.hpp"

namespace streamproof::testing {

// No expression here draws twice from `random_` in an order that the compiler may choose: a seed
// must give one spec everywhere. So text is joined from braced lists, which run left to right.
class SpecWriter {
 public:
  SpecWriter(std::uint64_t seed, const RandomSpecOptions& options);
  std::string write();

 private:
  using Words = std::vector<std::string>;
  using Body = std::function<void()>;

  struct Block {
    std::string name;
    int loops = 0;  // how many enclose its `empty`
    bool freed = false;
  };

  // What a statement may name, and how it is reached.
  struct Scope {
    int indent = 1;
    int loops = 0;
    int turns = 1;           // how often a statement here may run
    bool divergent = false;  // not every rank comes here
    Words indices;           // variables that hold 0 to 3
  };

  int below(int bound) { return static_cast<int>(random_.below(bound)); }
  bool chance(int percent) { return below(100) < percent; }
  bool slip() { return chance(sloppiness_); }
  std::string pick(const Words& words) { return words[random_.below(words.size())]; }
  std::string fresh(const char* prefix) { return prefix + std::to_string(names_++); }
  static std::string join(const Words& words);
  void line(const Words& words);
  void nest(const Words& header, const Body& body);
  void maybe_on_stream(const Body& body);
  bool afford_choice(int bits);

  std::string index();
  std::string stream();
  std::string buffer();
  std::string other_buffer(const std::string& taken);
  std::string view(const std::string& whole, int length);
  std::string any_view();
  std::string condition();

  void steps(int most);
  void step();
  void kernel();
  void elementwise();
  void host_work();
  void stray_sync();
  void order(const std::string& waiter, const std::string& awaited);
  void fork();
  void loop();
  void define_function();
  void call_function();
  void allocate();
  void release();
  void branch(const std::string& test, bool divergent);
  void choice();
  void query();
  void assertion();

  std::string group();
  std::string root(const std::string& group);
  Words collective_call(const std::string& group);
  void issue(Words call, const std::string& group);
  void collective();
  void exchange();
  void batch();
  void round_trip();
  void hang();
  void reduce_into(const std::string& result, const std::string& part, const std::string& group);
  void sum();

  Random random_;
  RandomSpecOptions use_;
  int ranks_ = 1;
  int sloppiness_ = 0;  // the percentage of needed waits that are left out or misplaced
  int steps_left_ = 0;
  int names_ = 0;
  Words streams_;
  Words functions_;
  std::vector<Block> blocks_;
  Scope scope_;
  std::string text_;
};

}  // namespace streamproof::testing
