// Issues communication, alone or as a batch, and with or without a handle.
#pragma once

#include "model/language/vm/machine.hpp"

namespace streamproof::spec {

// Inside a batch it only joins the batch. Gives the handle, or None.
Value issue(Machine& machine, const Member& member, bool asynchronous);

Value open_batch(Machine& machine, bool asynchronous);
void close_batch(Machine& machine);

}  // namespace streamproof::spec
