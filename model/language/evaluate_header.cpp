#include <cmath>
#include <map>

#include <fmt/core.h>

#include "model/language/builtins/arguments.hpp"
#include "model/language/syntax/words.hpp"
#include "model/language/vm/display.hpp"

namespace streamproof::spec {
namespace {

std::shared_ptr<Symbols> copy_of(const Symbols& original) {
  auto copy = std::make_shared<Symbols>();
  for (NameId id = 0; id < original.name_count(); ++id) copy->intern(original.name(id));
  for (StatementId id = 0; id < original.statement_count(); ++id) copy->add(original.statement(id));
  return copy;
}

Value value_of(const Literal& literal, Instance::Data& data) {
  const Limits& limits = data.spec->limits;
  limits.string_bytes.enforce(literal.text.size());
  limits.list_size.enforce(literal.items.size());
  if (literal.value.type == Type::String) return Value::string(data.symbols->intern(literal.text));
  if (literal.value.type != Type::List) return literal.value;
  std::vector<Value> items;
  items.reserve(literal.items.size());
  for (const Literal& item : literal.items) items.push_back(value_of(item, data));
  return data.heap.make(Type::List, items);
}

std::int64_t whole_number(const Value& value, std::string_view what, std::int64_t least) {
  if (value.type != Type::Int) {
    fail(fmt::format("{} must be an integer, not {}", what, describe(value.type)),
         value.type == Type::Float ? "divide with `//`" : "");
  }
  if (value.a < least) fail(fmt::format("{} must be at least {}, and is {}", what, least, value.a));
  return value.a;
}

class Evaluator {
 public:
  explicit Evaluator(const Instance& instance)
      : data_(instance.data()),
        header_(data_.spec->header),
        state_(instance, 0),
        vm_(state_, no_program_) {}

  void evaluate(std::optional<RankId> ranks) {
    if (!ranks && header_.ranks != kNone) {
      ranks = get(header_.ranks, [&](const Value& value) { return rank_count(value, vm_.limits); });
    }
    data_.ranks = ranks.value_or(1);
    state_.stack[header_.ranks_slot()] = data_.globals[header_.ranks_slot()] =
        Value::integer(data_.ranks);
    evaluate_streams();
    add_group("world", kNone);
    for (const Header::GroupEntry& group : header_.groups) add_group(group.name, group.colour);
    for (const Header::BufferEntry& buffer : header_.buffers) declare(buffer);
    evaluate_shapes();
    evaluate_timing();
  }

 private:
  // Evaluates a formula and converts its value, with any error placed at the formula.
  template <class Convert>
  std::invoke_result_t<Convert, Value> get(FormulaId formula, Convert convert) {
    state_.start(formula);
    execute(vm_);
    try {
      vm_.charge(8);
      return convert(state_.stack[state_.top - 1]);
    } catch (const InputError& error) {
      rethrow_in_context(vm_, error);
    }
  }

  // Calls `evaluate` for each rank, or only for rank 0 if the rank turns out not to matter.
  template <class Evaluate>
  Partition classify_ranks(Evaluate evaluate) {
    Partition partition;
    state_.learned = {};
    for (state_.rank = 0; state_.rank < data_.ranks; ++state_.rank) {
      state_.learned.exact |= !state_.learned.facts.empty();
      partition.add_next_rank(state_.rank == 0 || state_.learned.exact ? evaluate() : 0);
    }
    state_.rank = 0;
    state_.learned = {};
    return partition;
  }

  void use_memory(std::size_t bytes) {
    bytes_ += bytes;
    vm_.limits.memory_bytes.enforce(bytes_);
  }

  std::string_view word(const Value& value) const {
    if (value.type != Type::String)
      fail(fmt::format("expected a word, not {}", describe(value.type)));
    return vm_.text(value);
  }

  void evaluate_streams() {
    data_.streams = empty_program(*data_.symbols).streams;
    for (const Header::StreamEntry& stream : header_.streams) {
      const bool blocking =
          stream.blocking != kNone && get(stream.blocking, [&](const Value& value) {
            if (value.type == Type::Bool) return value.a != 0;
            const std::optional<bool> truth = read_switch(brief(vm_, value));
            if (!truth) fail("`blocking` must be `true` or `false`");
            return *truth;
          });
      data_.streams.push_back({data_.symbols->intern(stream.name),
                               blocking ? Stream::Kind::Blocking : Stream::Kind::NonBlocking});
    }
    std::size_t slot = header_.first_stream_slot();
    for (std::size_t id = 0; id < data_.streams.size(); ++id) {
      if (!data_.streams[id].is_host()) data_.globals[slot++] = Value::stream(id);
    }
  }

  // A text that two values share exactly if they are equal: `True`, `1` and `1.0` are.
  std::string colour_key(const Value& value, std::size_t depth = 0) {
    vm_.charge(48);
    if (value.is_integer()) return std::to_string(value.a);
    if (value.type == Type::Float && value.number() == std::floor(value.number())) {
      return fmt::format("{:.0f}", value.number() + 0.0);
    }
    if (!value.is_sequence())
      return fmt::format("{}:{}", static_cast<int>(value.type), intern_text(vm_, value));
    vm_.limits.nesting.enforce(depth + 1);
    std::string key = value.type == Type::List ? "[" : "(";
    for (const Value& item : state_.heap.items(value)) {
      key += colour_key(item, depth + 1) + ",";
      vm_.check_string(key.size());
    }
    return key + ")";
  }

  void add_group(const std::string& name, FormulaId colour) {
    DeclaredGroup group{data_.symbols->intern(name)};
    std::map<std::string, std::uint32_t> classes;
    group.communicators = classify_ranks([&]() -> std::uint32_t {
      if (colour == kNone) return 0;
      return get(colour, [&](const Value& value) {
        if (state_.rank == 0) use_memory(std::size_t{data_.ranks} * 16);
        const auto [entry, is_new] = classes.try_emplace(colour_key(value), classes.size());
        if (is_new) {
          vm_.charge(256);
          use_memory(128 + entry->first.size());
          group.communicator_names.push_back(
              vm_.intern(fmt::format("{}[{}]", name, brief(vm_, value))));
        }
        return entry->second;
      });
    });
    const std::vector<std::vector<RankId>>& members = group.communicators.members;
    if (members.size() == 1) group.communicator_names = {group.name};
    for (const std::vector<RankId>& ranks : members)
      group.sizes_differ |= ranks.size() != members[0].size();
    data_.globals[header_.first_group_slot() + data_.groups.size()] =
        Value::group(data_.groups.size());
    data_.groups.push_back(std::move(group));
  }

  void declare(const Header::BufferEntry& buffer) {
    DeclaredBuffer declared{data_.symbols->intern(buffer.name)};
    if (buffer.dtype != kNone) {
      declared.dtype =
          get(buffer.dtype, [&](const Value& value) { return spec_dtype(word(value)); });
    }
    declared.pinned = buffer.memory != kNone && get(buffer.memory, [&](const Value& value) {
                        if (!is_one_of(word(value), {"device", "pinned"})) {
                          fail(fmt::format("`{}` is no kind of memory", word(value)),
                               nearest_or_all(word(value), {"device", "pinned"}));
                        }
                        return word(value) == "pinned";
                      });
    data_.buffers.push_back(declared);
  }

  std::vector<BufferShape> shapes_of_this_rank() {
    std::vector<BufferShape> shapes;
    std::uint64_t all_copies = 0;
    for (const Header::BufferEntry& buffer : header_.buffers) {
      const DType dtype = data_.buffers[shapes.size()].dtype;
      BufferShape shape{get(buffer.size, [&](const Value& value) {
        use_memory(2 * sizeof(BufferShape));
        checked_bytes(whole_number(value, "a size", 0), dtype);
        return value.a;
      })};
      if (buffer.copies != kNone) {
        shape.copies = get(buffer.copies, [&](const Value& value) {
          vm_.check_list(all_copies += whole_number(value, "`copies`", 0));
          return value.a;
        });
      }
      shapes.push_back(shape);
    }
    return shapes;
  }

  void evaluate_shapes() {
    std::map<std::vector<BufferShape>, std::uint32_t> classes;
    data_.layouts = classify_ranks([&] {
      const auto [entry, is_new] = classes.try_emplace(shapes_of_this_rank(), classes.size());
      if (is_new) data_.shapes.push_back(entry->first);
      return entry->second;
    });
  }

  void evaluate_time(FormulaId formula, std::string_view key, Nanoseconds& time) {
    if (formula == kNone) return;
    time = get(formula, [&](const Value& value) {
      if (!value.is_time()) {
        fail(fmt::format("`{}` must be a duration, not {}", key, describe(value.type)),
             "give it a unit, as in `5us`");
      }
      if (value.a < 0) fail(fmt::format("`{}` cannot be negative", key));
      return value.a;
    });
  }

  void evaluate_timing() {
    evaluate_time(header_.timing.launch, "launch", data_.timing.launch);
    evaluate_time(header_.timing.kernel, "kernel", data_.timing.kernel);
    evaluate_time(header_.timing.latency, "latency", data_.timing.latency);
    if (header_.timing.bandwidth == kNone) return;
    data_.timing.bandwidth = get(header_.timing.bandwidth, [](const Value& value) {
      if (!value.is_number() || !(value.number() > 0)) {
        fail("`bandwidth` must be a positive number", "give it in bytes a second, as in `2e11`");
      }
      return value.number();
    });
  }

  Instance::Data& data_;
  const Header& header_;
  Interpreter::State state_;
  Program no_program_;
  Vm vm_;
  std::size_t bytes_ = 0;  // of the tables that grow with the ranks
};

}  // namespace

RankId rank_count(const Value& value, const Limits& limits) {
  limits.ranks.enforce(static_cast<std::uint64_t>(whole_number(value, "`ranks`", 1)));
  return value.a;
}

Instance evaluate_header(std::shared_ptr<const Spec::Data> spec, const std::vector<Literal>& params,
                         std::optional<RankId> ranks) {
  const auto data = std::make_shared<Instance::Data>();
  data->symbols = copy_of(spec->code.symbols);
  data->globals = spec->code.globals;
  data->spec = std::move(spec);
  for (std::size_t i = 0; i < params.size(); ++i) {
    try {
      data->globals[i] = value_of(params[i], *data);
    } catch (const InputError& error) {
      data->spec->source.fail(data->spec->header.params[i].offset, error.what(), error.help());
    }
  }
  Instance instance(data);
  Evaluator(instance).evaluate(ranks);
  return instance;
}

}  // namespace streamproof::spec
