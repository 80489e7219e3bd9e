// The processes that this one's children start, such as the workers of a DataLoader.
#pragma once

#include <set>

#include <sys/types.h>

namespace streamproof::cli {

// From now on, a descendant whose parent ends becomes a child of this process. A process group
// would find them too, but would cut a script off from the terminal, and so from its debugger.
class Descendants {
 public:
  Descendants();

  void end_all() const;  // kills them, and waits until they are gone

 private:
  std::set<pid_t> inherited_;  // from a shell that became this process by `exec`
};

}  // namespace streamproof::cli
