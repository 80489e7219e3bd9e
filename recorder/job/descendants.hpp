// The processes that a recorded command starts, such as a launcher's ranks and their workers.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include <sys/types.h>

namespace streamproof::recorder {

// Forks. The child gets no value, and adopts each descendant whose parent ends; a process group
// would find them too, but would cut a script off from the terminal, and so from its debugger.
// The parent passes on signals to stop, and gets the child's exit code. If the parent is killed,
// the child is told to stop.
std::optional<int> fork_supervisor();
bool supervisor_is_orphaned();

using Descendants = std::map<pid_t, pid_t>;  // each with its parent

Descendants find_descendants();
bool uses_more_memory(const Descendants& processes, std::uint64_t bytes);
// The idle helper of Python's `multiprocessing`, or a template or proxy of shared_imports.py.
bool is_only_an_aid(pid_t process);
void end_descendants();  // kills them, and waits until they are gone

std::uint64_t machine_memory();  // or the container's

}  // namespace streamproof::recorder
