// Runs another program, with no shell.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

#include "support/descriptor.hpp"

namespace streamproof {

struct SubprocessOptions {
  // Changes to this process's environment. No value takes the variable out.
  std::map<std::string, std::optional<std::string>> environment;
  std::string folder;      // where it starts; empty for the current one
  bool capture = false;    // it gets no input, and what it prints is collected
  bool own_group = false;  // signals then reach its descendants too, and the terminal's do not
};

struct SubprocessResult {
  int exit_code = 0;  // 128 plus the signal, if one ended it
  int signal = 0;
  std::string out;  // these two only with `capture`
  std::string err;
};

// One that has not been waited for is killed with its object.
class Subprocess {
 public:
  // The program is looked for on the PATH. An InputError says if it cannot be started.
  explicit Subprocess(std::vector<std::string> command, const SubprocessOptions& options = {});
  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
  ~Subprocess();

  void send_signal(int number) const;
  bool has_ended() const;   // does not block, and does not read what is captured
  SubprocessResult wait();  // once; kills what is left of its own group

 private:
  void read_output(SubprocessResult& result) const;
  int end();

  pid_t pid_ = 0;  // 0 once it has been waited for
  bool own_group_;
  Descriptor out_;
  Descriptor err_;
};

}  // namespace streamproof
