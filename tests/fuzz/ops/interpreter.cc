#include "fuzz/ops/interpreter.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <map>
#include <random>

#include "core/denormals.h"
#include "core/memory_budget.h"
#include "core/tensor_values.h"
#include "fuzz/ops/promises.h"
#include "graph/text.h"
#include "ops/registry.h"
#include "ops/strings/text.h"
#include "ops/tables/table.h"
#include "ops/weights/weight_packer.h"

namespace fuseline::fuzz {
namespace {

using ops::Type;
using ops::Types;

constexpr std::int64_t kMemory = 4 << 20;

// Never destroyed, as it is read when the process ends.
std::set<std::string_view>& answered_ops() {
  static auto* const names = new std::set<std::string_view>;
  return *names;
}

// The arguments of calls.txt. A file's name is also its contents.
Tensor make_table(int argument) {
  const auto make = [](std::string_view op, DType keys, DType values, const ops::Ints& shape) {
    const ops::Attrs attrs{
        {"key_dtype", keys}, {"value_dtype", values}, {"value_shape", PartialShape(shape)}};
    return ops::Table::make(op, attrs, {}, "table",
                            [](std::string_view name) { return std::string(name); });
  };
  if (argument == 0) return make("HashTableV2", DType::kString, DType::kInt64, {});
  if (argument == 1) return make("MutableHashTableV2", DType::kInt64, DType::kString, {});
  if (argument == 2) return make("MutableHashTableV2", DType::kInt32, DType::kFloat32, {2});
  Tensor sealed = make_table(0);
  auto& table = Object::unwrap<ops::Table>(sealed);
  table.initialize(Tensor::vector<std::string_view>({"a", "bb", ""}),
                   Tensor::vector<std::int64_t>({2, 0, -1}));
  table.seal();
  return sealed;
}

// Strings stay views, as they are in a call.
Tensor exclusive_copy(const Tensor& tensor) {
  Tensor copy = Tensor::uninitialized(tensor.dtype(), tensor.shape());
  std::copy_n(tensor.bytes(), tensor.byte_size(), copy.mutable_bytes());
  return copy;
}

// Whether a changed step may give another shape than it inferred. A chain infers by its region and
// runs by its attributes, which no longer need agree. A list item that was never written takes the
// shape that its reader asks for, as in TensorFlow, where inference expects that of the other
// items.
bool is_excused(const Step& step, const Tensor& output) {
  return step.op == "ElementwiseChain" ||
         (step.op.starts_with("TensorList") && output.dtype() != DType::kVariant);
}

class Interpreter {
 public:
  Interpreter(const Block& program, std::uint32_t style)
      : program_(program),
        random_(style),
        context_({.timeout_seconds = is_plain(style) ? 60 : 0.02}),
        is_plain_(is_plain(style)) {}

  std::vector<std::string> run() {
    std::vector<std::string> refusals;
    for (const Step& step : program_.steps) {
      try {
        execute(step);
      } catch (const Error& error) {
        if (error.code() == ErrorCode::kInternal) rethrow_at(error, step.op);
        refusals.push_back(step.op + ": " + error.what());
      }
    }
    return refusals;
  }

 private:
  // A value that has only been inferred has no tensor.
  struct Value {
    Type type;
    Tensor tensor{};
  };

  class Operands final : public ops::OperandTypes, public ops::RegionRunner {
   public:
    Operands(Interpreter& interpreter, const Step& step) : interpreter_(interpreter), step_(step) {
      for (const Source source : step.operands) types_.push_back(interpreter.value(source).type);
    }

    int size() const override { return static_cast<int>(types_.size()); }
    const Type& operator[](int index) const override {
      FL_CHECK(index >= 0 && index < size(), "there is no operand {}", index);
      return types_[index];
    }

    Types infer_region(int region, const Types& arguments) const override {
      const Block& block = step_.regions[region];
      interpreter_.bind(block.id, arguments, {});
      for (const Step& step : block.steps) {
        const Operands operands(interpreter_, step);
        interpreter_.bind(step.id,
                          operands.infer(ops::instantiate(ops::op_named(step.op), step.attrs)), {});
      }
      return Operands(interpreter_, block.steps.back()).types_;
    }

    void run(int region, std::span<Tensor> arguments, std::span<Tensor> results) override {
      const Block& block = step_.regions[region];
      Types types;
      for (const Tensor& argument : arguments)
        types.push_back(Type::of_constant(argument).layout());
      interpreter_.bind(block.id, types, arguments);
      for (const Step& step : block.steps) interpreter_.execute(step);
      for (std::size_t i = 0; i < results.size(); ++i) {
        results[i] = interpreter_.tensor(block.steps.back().operands.at(i));
      }
    }

    Types infer(const ops::OpInstance& instance) const {
      const ops::OpTraits& traits = instance.spec->traits;
      FL_CHECK(traits.operands.count().value_or(size()) == size() &&
                   traits.regions == step_.regions.size(),
               "the op does not take these operands and regions");
      Types types = instance.op->infer(*this);
      for (Type& type : types) {
        if (step_.op != "Const") type.constant = {};
        expect_well_formed(type);
      }
      return types;
    }

   private:
    Interpreter& interpreter_;
    const Step& step_;
    Types types_;
  };

  static bool is_plain(std::uint32_t style) { return style == 0; }
  bool by_chance(unsigned one_in) { return !is_plain_ && random_() % one_in == 0; }

  const Value& value(Source source) {
    std::vector<Value>& values = values_[source.id];
    if (source.id == program_.id) {
      values.resize(std::max<std::size_t>(values.size(), source.index + 1));
      if (Value& table = values[source.index]; !table.tensor.defined()) {
        table.tensor = make_table(source.index);
        table.type = Type::of_constant(table.tensor);
      }
    }
    FL_CHECK(source.index < values.size(), "an operand was refused");
    return values[source.index];
  }

  const Tensor& tensor(Source source) {
    FL_CHECK(value(source).tensor.defined(), "an operand was not computed");
    return value(source).tensor;
  }

  void bind(int id, const Types& types, std::span<Tensor> tensors) {
    std::vector<Value>& values = values_[id] = {};
    for (std::size_t i = 0; i < types.size(); ++i) {
      values.push_back({types[i], tensors.empty() ? Tensor() : std::move(tensors[i])});
    }
  }

  void execute(const Step& step) {
    context_.check_deadline();
    print(step);
    const ops::OpInstance instance = ops::instantiate(ops::op_named(step.op), step.attrs);
    Operands operands(*this, step);
    Types promised = operands.infer(instance);
    ops::WeightStore store;
    ops::WeightPacker packer(store);
    std::vector<int> packed;
    if (!by_chance(4)) packed = packer.lower(*instance.op, operands, step.op);
    std::move(packer).finish();

    std::vector<Tensor> inputs(step.operands.size());
    std::vector<Tensor*> slots;
    std::vector<ops::Call::Input> positions;
    for (std::uint32_t i = 0; i < inputs.size(); ++i) {
      inputs[i] = tensor(step.operands[i]);
      const bool is_last_use = by_chance(2);
      if (is_last_use && size_of(inputs[i].dtype()) != 0) {
        inputs[i] = exclusive_copy(inputs[i]);
      } else if (is_last_use && &step == &program_.steps.back() && step.regions.empty() &&
                 inputs[i].dtype() == DType::kVariant) {
        values_[step.operands[i].id][step.operands[i].index].tensor = {};
      }
      slots.push_back(&inputs[i]);
      positions.push_back({.slot = i, .is_last_use = is_last_use ? 1U : 0U});
    }
    for (const int i : packed) inputs[i] = ops::shape_only(inputs[i].dtype(), inputs[i].shape());
    std::vector<Tensor> outputs(promised.size());
    std::vector<std::uint8_t> wanted(promised.size());
    for (std::uint8_t& flag : wanted) flag = wanted.size() > 1 && by_chance(6) ? 0 : 1;
    ops::Call call(context_, {.slots = slots.data(),
                              .inputs = positions,
                              .outputs = outputs,
                              .wanted = wanted.data(),
                              .regions = &operands});
    instance.op->run(call);

    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (wanted[i] == 0) {
        outputs[i] = {};
        continue;
      }
      if (!is_plain_ && is_excused(step, outputs[i])) promised[i] = Type(outputs[i].dtype());
      expect_kept(promised[i], outputs[i]);
      if (step.op == "Const" && by_chance(2)) promised[i] = vaguer_type(outputs[i], random_());
    }
    bind(step.id, promised, outputs);
    answered_ops().insert(instance.spec->id.name());
  }

  void print(const Step& step) {
    static const bool prints = std::getenv("FUSELINE_PRINT_CALLS") != nullptr;
    if (!prints || step.op == "Const") return;
    fmt::print(stderr, "{}\n", step.op);
    for (const Source source : step.operands) {
      fmt::print(stderr, "  {}, known as {}\n", ops::excerpt(tensor(source)), value(source).type);
    }
    for (const auto& [name, attr, is_default] : step.attrs.entries()) {
      fmt::print(stderr, "  {}={}\n", name, ir::print(attr));
    }
  }

  const Block& program_;
  std::minstd_rand random_;
  Context context_;
  bool is_plain_;
  std::map<int, std::vector<Value>> values_;
};

}  // namespace

std::vector<std::string> interpret(const Block& program, std::uint32_t style) {
  const FlushDenormals flush;
  const MemoryBudget budget(kMemory, "memory");
  return Interpreter(program, style).run();
}

const std::set<std::string_view>& ops_that_answered() { return answered_ops(); }

}  // namespace fuseline::fuzz
