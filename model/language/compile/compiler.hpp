// Turns the syntax tree into Code. Its two halves are in compile_statements.cpp and
// compile_expressions.cpp.
#pragma once

#include "model/language/compile/code.hpp"
#include "model/language/compile/scopes.hpp"

namespace streamproof::spec {

class Compiler {
 public:
  Compiler(const Source& source, const Header& header, const StmtList& program);

  Code compile() &&;

 private:
  using Label = std::uint32_t;  // a jump whose target is still to be set

  // What `break`, `continue` and `return` must close on their way out.
  struct OpenBlock {
    Instruction exit;
    SourcePosition origin;
    std::uint32_t next_turn = kNone;  // set for a loop
    std::vector<Label> breaks;
  };

  Label emit(Instruction instruction, Offset offset);
  Label emit(Op op, Offset offset, std::uint32_t a = 0, std::uint32_t b = 0) {
    return emit({op, {}, 0, a, b}, offset);
  }
  void land(Label jump) { code_.instructions[jump].a = here(); }
  std::uint32_t here() const { return code_.instructions.size(); }
  NameId intern(std::string_view text) { return code_.symbols.intern(text); }

  void add_statements(const StmtList& block, NameId function, std::map<Offset, Statement>& found);
  void block(const StmtList& statements);
  void statement(const Stmt& stmt);
  void expression_statement(const Expr& expr);
  void assignment(const Stmt& stmt);
  void augmented_assignment(const Stmt& stmt);
  void branch(const Stmt& stmt, bool has_next, std::vector<Label>& to_end);
  void loop(const Stmt& stmt);
  void with(const Stmt& stmt);
  void leave(const Stmt& stmt);
  void close(const OpenBlock& enclosure);
  void definition(const Stmt& def);
  void function_body(const Stmt& def, std::uint32_t index);

  void expression(const Expr& expr);
  void named_value(const Expr& target, const Expr& value);
  void constant(Value value, Offset offset);
  void load(const Expr& name);
  void store(const Expr& target);
  void operands(const Expr& expr);
  void comparison(const Expr& expr);
  void logical(const Expr& expr);
  void conditional(const Expr& expr);
  void comprehension(const Expr& expr);
  Label begin_for(const Expr& target, const Expr& iterable);
  void attribute(const Expr& expr);
  void call(const Expr& expr);
  void call_native(std::uint32_t native, const Expr& call, const Expr* object);
  std::uint32_t find_method(const Expr& attribute) const;
  void note_use(std::uint32_t native, Offset offset);
  std::uint32_t add_site(const Expr& call, const Expr* object);

  const Source& source_;
  const Header& header_;
  const StmtList& program_;
  Scopes scopes_;
  Code code_;
  std::map<Offset, StatementId> statement_ids_;
  StatementId statement_ = kNone;
  std::vector<OpenBlock> enclosures_;
  std::uint32_t pushed_ = 0;  // a bound on the operands at this point
  NameId target_ = kNone;     // of the assignment that is being compiled
};

Signature signature_of(const Stmt& def);

}  // namespace streamproof::spec
