#include "traces/recording/source.hpp"

#include <algorithm>

namespace streamproof::traces {

void SourceReader::read_package_path(NameId file, RecordFields& fields) {
  if (!fields.empty() && !fields.skip_null()) {
    source_->installed[file] = symbols_->intern(fields.text("the path in the package"));
  }
}

void SourceReader::read_statement(StatementId site, RecordFields& fields,
                                  const std::function<NameId(RecordFields&)>& take_stream) {
  PythonStatement read;
  read.first_line = fields.integer("the first line", 1, INT32_MAX);
  read.last_line = fields.integer("the last line", read.first_line, INT32_MAX);
  read.block_end = fields.integer("the block's last line", read.last_line, INT32_MAX);
  read.falls_through = fields.flag("whether it falls through");
  if (!fields.skip_null()) read.handle = symbols_->intern(fields.text("the handle's variable"));
  if (fields.flag("whether `torch` is in reach")) {
    read.device_sync = symbols_->intern("torch.cuda.synchronize");
  }
  for (RecordFields list = fields.list("the streams"); !list.empty();) {
    RecordFields named = list.list("a stream's expression and id");
    const NameId expression = symbols_->intern(named.text("an expression"));
    read.streams.emplace_back(expression, take_stream(named));
  }
  if (!fields.empty()) {
    read.device_sync = symbols_->intern(fields.text("the name of `synchronize`"));
    read.handle_is_optional = fields.flag("whether the handle may be None");
    std::map<NameId, bool>& values = read.values.emplace();
    for (RecordFields list = fields.list("the values"); !list.empty();) {
      RecordFields value = list.list("an expression and a flag");
      const NameId expression = symbols_->intern(value.text("an expression"));
      values[expression] = value.flag("whether it is on the GPU");
    }
  }
  source_->has_scopes = true;
  const auto [entry, is_new] = source_->statements.try_emplace(site, read);
  if (is_new) entries_ += 1 + read.streams.size() + (read.values ? read.values->size() : 0);
  // One line is written for all ranks, so it can use only what each of them has.
  if (entry->second.device_sync != read.device_sync) entry->second.device_sync = 0;
  if (auto& values = entry->second.values; values && read.values) {
    std::erase_if(*values, [&](const auto& value) { return !read.values->contains(value.first); });
  }
  std::erase_if(entry->second.streams,
                [&](const auto& named) { return std::ranges::count(read.streams, named) == 0; });
}

void SourceReader::read_names(BufferId block, RecordFields& fields, Declared<StatementId>& sites) {
  BlockNames& names = blocks_[block];
  if (!fields.skip_null()) names.label = symbols_->intern(fields.text("the block's label"));
  for (RecordFields list = fields.list("the holders"); !list.empty();) {
    RecordFields holder = list.list("a site and an expression");
    const StatementId site = sites.take(holder);
    names.holders.emplace_back(site, symbols_->intern(holder.text("an expression")));
    ++entries_;
  }
}

void SourceReader::end_rank(Program& program) {
  for (auto& [block, names] : blocks_) {
    const auto [entry, is_new] = interned_.try_emplace(names, source_->blocks.size());
    if (is_new) {
      source_->blocks.push_back(std::move(names));
    } else {
      entries_ -= names.holders.size();
    }
    program.buffers[block].names = entry->second;
  }
  blocks_.clear();
}

}  // namespace streamproof::traces
