// Issues communication, alone or as a batch, and with or without a handle.
#pragma once

#include "model/language/vm/vm.hpp"

namespace streamproof::spec {

// Inside a batch it only joins the batch. Gives the handle, or None.
Value issue(Vm& vm, const PendingTransfer& member, bool asynchronous);

Value open_batch(Vm& vm, bool asynchronous);
void close_batch(Vm& vm);

}  // namespace streamproof::spec
