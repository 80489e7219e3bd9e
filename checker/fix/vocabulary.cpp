#include "checker/fix/vocabulary.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "checker/fix/code.hpp"
#include "model/language/syntax/words.hpp"

namespace streamproof::fix {
namespace {

// PyTorch does not hand out a communicator's stream, so a handle is better even at one line more.
constexpr std::uint32_t kInternalStreamPenalty = 2 * Change::kLineWeight + 5;
constexpr std::size_t kMostHolders = 3;

void add_once(std::vector<std::string>& words, const std::string& word) {
  if (words.size() < kMostHolders && !word.empty() && is_pure(word) &&
      std::find(words.begin(), words.end(), word) == words.end()) {
    words.push_back(word);
  }
}

}  // namespace

Vocabulary::Vocabulary(const Hazard& hazard, const Editor& editor, const std::vector<Change>& made)
    : hazard_(&hazard), editor_(&editor), made_(&made) {}

std::string_view Vocabulary::text_of(const Execution& visit) const {
  return editor_->outline() != nullptr ? editor_->outline()->item_at(visit.site)->text : "";
}

StreamWord Vocabulary::word_for(StreamId stream, std::uint32_t penalty) const {
  const NameId name = hazard_->program->streams[stream].name;
  return {std::string(hazard_->run->text(name)), name, penalty};
}

std::vector<StreamWord> Vocabulary::words_for(StreamId stream, const Trail& trail) const {
  std::vector<StreamWord> words{word_for(stream)};
  for (const Execution& visit : trail) {
    const std::optional<std::string> entered = stream_entered_by(text_of(visit));
    if (!entered) continue;
    if (*entered == words.front().code) break;
    if (is_pure(*entered)) words.push_back({*entered, words.front().name, 1});
    words.push_back({"current_stream()", words.front().name, 2});
    break;
  }
  return words;
}

StreamId Vocabulary::caller_of(CallId call) const {
  const std::vector<Call>& calls = hazard_->program->calls;
  if (call == 0 || calls[call].kind != CallKind::Communication) return kNoStream;
  const Call& before = calls[call - 1];
  const bool forked =
      before.implicit && before.kind == CallKind::WaitStream && before.stream == calls[call].stream;
  return forked ? before.source() : kNoStream;
}

std::vector<StreamWord> Vocabulary::waiters() const {
  const StreamId stream = hazard_->program->calls[hazard_->later].stream;
  if (hazard_->program->is_host(stream)) return {};
  const StreamId caller = caller_of(hazard_->later);
  if (caller == kNoStream) return words_for(stream, hazard_->later_trail);
  std::vector<StreamWord> words = words_for(caller, hazard_->later_trail);
  if (editor_->outline() != nullptr) words.push_back(word_for(stream, kInternalStreamPenalty));
  return words;
}

std::vector<StreamWord> Vocabulary::sources() const {
  const StreamId stream = hazard_->program->calls[hazard_->earlier].stream;
  const StreamId caller = caller_of(hazard_->earlier);
  if (caller == kNoStream) return words_for(stream, hazard_->earlier_trail);
  if (!has_handle()) return {word_for(caller)};
  if (editor_->outline() == nullptr) return {};
  return {word_for(stream, kInternalStreamPenalty)};
}

bool Vocabulary::has_handle() const {
  const StreamId caller = caller_of(hazard_->earlier);
  if (caller == kNoStream) return false;
  // Before PyTorch 2.8, a synchronous collective ran there too, and its caller joined it at once.
  const std::vector<Call>& calls = hazard_->program->calls;
  for (CallId id = hazard_->earlier + 1; id < calls.size() && !calls[id].is_work(); ++id) {
    if (calls[id].is_wait()) return !(calls[id].implicit && calls[id].stream == caller);
  }
  return true;
}

void Vocabulary::add_holders(std::string_view statement, std::vector<std::string>& values,
                             std::vector<std::string>& lists) const {
  if (const std::optional<CallText> append = find_call(statement, "append")) {
    add_once(lists, append->receiver);
  } else if (const std::optional<CallText> record = find_call(statement, "record")) {
    add_once(values, record->receiver);
  } else if (const std::optional<std::string> target = assigned_in(statement)) {
    add_once(statement.ends_with(']') ? lists : values, *target);
  }
}

void Vocabulary::add_elements(const std::string& list, std::uint32_t lag,
                              std::vector<TokenWord>& words) const {
  std::vector<std::string> indices;
  add_once(indices, copy_index(hazard_->later_trail));
  for (const Execution& visit : hazard_->later_trail) {
    add_once(indices, loop_variable_of(text_of(visit)).value_or(""));
  }
  for (const std::string& index : indices) {
    const std::string element = fmt::format("{}[{}]", list, index);
    words.push_back({element});
    words.push_back({element, fmt::format("if {} is not None", element)});
  }
  for (const std::uint32_t back : {lag, 1U}) {
    const std::string element = fmt::format("{}[-{}]", list, back);
    words.push_back({element, "", 1});
    words.push_back({element, fmt::format("if len({}) >= {}", list, back), 1});
  }
  const std::string each = fresh_name("pending");
  words.push_back({each, fmt::format("for {} in {}", each, list)});
}

std::vector<TokenWord> Vocabulary::tokens(const Waitable& signal) const {
  if (editor_->outline() == nullptr) return {};
  std::vector<std::string> values;
  std::vector<std::string> lists;
  for (const Execution& visit : signal.trail) add_holders(text_of(visit), values, lists);
  // It may be passed on: `previous = work`, `works.append(work)`.
  for (const std::string& value : std::vector(values)) {
    for (const Item& item : editor_->outline()->items()) {
      if (item.text.ends_with("= " + value) || item.text.ends_with(".append(" + value + ")")) {
        add_holders(item.text, values, lists);
      }
    }
  }
  std::vector<TokenWord> words;
  for (const std::string& value : values) {
    words.push_back({value});
    words.push_back({value, fmt::format("if {} is not None", value)});
    if (value.ends_with(']')) add_once(lists, value.substr(0, value.find('[')));
  }
  for (const std::string& list : lists) add_elements(list, signal.lag, words);
  return words;
}

std::string Vocabulary::variable(const Trail& trail) const {
  const std::string target = trail.empty() ? "" : assigned_in(text_of(trail.front())).value_or("");
  return is_pure(target) ? target : "";
}

std::string Vocabulary::freed_block() const {
  if (hazard_->free_trail.empty()) return {};
  const std::optional<CallText> free = find_call(text_of(hazard_->free_trail.front()), "free");
  return free ? peek(free->argument).value_or("") : "";
}

std::string Vocabulary::copy_index(const Trail& trail) const {
  const Buffer& buffer = hazard_->program->buffers[hazard_->buffer];
  if (buffer.copy == kNone || editor_->outline() == nullptr || trail.empty()) return {};
  const std::string_view name = hazard_->run->text(buffer.name);
  std::optional<std::string> index;
  for (auto visit = trail.begin(); visit != trail.end() && !index; ++visit) {
    index = subscript_of(text_of(*visit), name);
  }
  // The statement may use a name that a line above has bound: `bucket = ipg[b % 2]`.
  const std::vector<Item>& items = editor_->outline()->items();
  for (auto item = items.rbegin(); item != items.rend() && !index; ++item) {
    if (item->line < trail.front().site) index = subscript_of(item->text, name);
  }
  return index && is_pure(*index) ? *index : "";
}

std::string Vocabulary::fresh_name(std::string_view suffix) const {
  const std::string_view pattern =
      hazard_->run->text(hazard_->program->calls[hazard_->earlier].pattern);
  std::string stem(spec::leading_word(pattern.substr(pattern.rfind(':') + 1)));
  if (!stem.ends_with('_')) stem += '_';
  stem = (stem.size() > 1 && spec::is_identifier(stem) ? stem : "") + std::string(suffix);
  const auto taken = [&](const std::string& name) {
    for (const Change& change : *made_) {
      for (const Edit& edit : change.edits) {
        if (mentions(edit.code, name)) return true;
      }
    }
    return mentions(editor_->text(), name);
  };
  std::string name = stem;
  for (int number = 2; taken(name); ++number) name = stem + std::to_string(number);
  return name;
}

}  // namespace streamproof::fix
