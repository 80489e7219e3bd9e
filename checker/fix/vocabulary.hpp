// What a change can call the things of a hazard: its streams, its block, its handles and events.
#pragma once

#include <string>
#include <vector>

#include "checker/fix/hazard.hpp"

namespace streamproof::fix {

struct StreamWord {
  std::string code;
  NameId name = 0;
  std::uint32_t penalty = 0;
};

// An expression for a handle or an event, and the block that it may need around it.
struct TokenWord {
  std::string code;
  std::string header;
  std::uint32_t penalty = 0;
};

class Vocabulary {
 public:
  Vocabulary(const Hazard& hazard, const Editor& editor, const std::vector<Change>& made);

  // The streams that must wait, none if it is the host, and those that they can wait for. A
  // stream's own name comes before the expression with which the source chose it.
  std::vector<StreamWord> waiters() const;
  std::vector<StreamWord> sources() const;

  // The stream that was current when work went to a communicator's own stream, or else kNoStream.
  StreamId caller_of(CallId call) const;
  bool has_handle() const;  // whether the earlier operation is asynchronous
  std::vector<TokenWord> tokens(const Waitable& signal) const;

  // The variable that the first statement of the trail assigns, or empty.
  std::string variable(const Trail& trail) const;
  std::string freed_block() const;                   // as the `free` names it, or empty
  std::string copy_index(const Trail& trail) const;  // which of the `copies` is used, or empty

  // A name from the earlier operation's that is not in use: `all_reduce_done`.
  std::string fresh_name(std::string_view suffix) const;

 private:
  std::string_view text_of(const Execution& visit) const;
  std::vector<StreamWord> words_for(StreamId stream, const Trail& trail) const;
  StreamWord word_for(StreamId stream, std::uint32_t penalty = 0) const;
  void add_holders(std::string_view statement, std::vector<std::string>& values,
                   std::vector<std::string>& lists) const;
  void add_elements(const std::string& list, std::uint32_t lag,
                    std::vector<TokenWord>& words) const;

  const Hazard* hazard_;
  const Editor* editor_;
  const std::vector<Change>* made_;
};

}  // namespace streamproof::fix
