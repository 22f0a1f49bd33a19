// Holds each op to its axis map, on the valid calls that the fuzzer starts from and some more.

#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <random>
#include <set>
#include <sstream>

#include "core/tensor_values.h"
#include "graph/text.h"
#include "ops/axes/parts.h"
#include "ops/invoke.h"
#include "ops/tables/table.h"
#include "support/tensors.h"

namespace fuseline::ops {
namespace {

using test::close;
using test::cut;
using Tensors = std::vector<Tensor>;

// No part of their operands gives a part of their results, or no model has needed it proved. Every
// other op must pass PartsEqualTheWhole.
constexpr std::string_view kWithoutLabels = R"(
    BroadcastArgs Diag DiagPart DynamicPartition DynamicStitch InvertPermutation LinSpace
    ListDiff MatrixDiagV2 Rank ScatterNd Shape ShapeN Size Sizes TensorScatterAdd
    TensorScatterMax TensorScatterMin TensorScatterSub TensorScatterUpdate
    TensorStridedSliceUpdate Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2 UnravelIndex
    DecodeWav EditDistance EncodeWav ParseTensor
    Assert Const If Kernel Scan While Yield DenseCountSparseOutput RaggedCountSparseOutput
    SparseCountSparseOutput EmptyTensorList TensorListConcat TensorListConcatV2
    TensorListElementShape TensorListFromTensor TensorListGather TensorListGetItem
    TensorListLength TensorListPopBack TensorListPushBack TensorListReserve TensorListResize
    TensorListScatter TensorListScatterIntoExistingList TensorListScatterV2 TensorListSetItem
    TensorListSplit TensorListStack ElementwiseChain HistogramFixedWidth L2Loss
    ParseSingleExample ParseSingleSequenceExample RaggedGather RaggedTensorFromVariant
    RaggedTensorToVariant RandomShuffle StatelessMultinomial StatelessRandomGetAlg
    StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg StatelessRandomNormal
    StatelessRandomNormalV2 StatelessRandomUniform StatelessRandomUniformFullInt
    StatelessRandomUniformFullIntV2 StatelessRandomUniformInt StatelessRandomUniformIntV2
    StatelessRandomUniformV2 StatelessTruncatedNormal StatelessTruncatedNormalV2 SegmentMax
    SegmentMean SegmentMin SegmentProd SegmentSum SparseSegmentMean SparseSegmentSqrtN
    SparseSegmentSum DenseToDenseSetOperation DenseToSparseSetOperation SetSize SparseAdd
    SparseConcat SparseDenseCwiseAdd SparseDenseCwiseDiv SparseDenseCwiseMul SparseReshape
    SparseSlice SparseSparseMaximum SparseSparseMinimum SparseSplit SparseToSparseSetOperation
    TableOfEntries TableWithEntries TableWithoutKeys UpdateAll UpdateRows
    SerializeSparse SerializeManySparse DeserializeSparse CudnnRNNParamsSize
    CudnnRNNCanonicalToParams CudnnRNNParamsToCanonical CudnnRNNParamsToCanonicalV2
    StringFormat UnsortedSegmentJoin InitializeTableFromTextFileV2 InitializeTableV2
    LookupTableExportV2 LookupTableImportV2 LookupTableInsertV2 LookupTableSizeV2
    SentencepieceOp SentencepieceVocabSizeOp)";

Tensor words_table() {
  const Attrs attrs{{"key_dtype", DType::kString}, {"value_dtype", DType::kInt64}};
  Tensor handle = Table::make("HashTableV2", attrs, {}, "words", nullptr);
  auto& table = Object::unwrap<Table>(handle);
  table.initialize(test::tensor(R"(string[2]{"a", "bb"})"), test::tensor("int64[2]{2, 0}"));
  table.seal();
  return handle;
}

Tensors run(const ir::Node& node, const Tensors& operands) {
  Context context;
  Tensors results(node.output_count());
  invoke(node.instance(), context, operands, results);
  for (Tensor& result : results) result = Context::detach(std::move(result));
  return results;
}

Tensor run_other(std::string_view op, const Tensors& operands) {
  return test::run_op(op, operands)[0];
}

// Calls check(node, map, operands) for each call whose operands are constants or the sealed table.
template <typename Check>
void for_each_call(const Check& check) {
  for (const char* path : {"tests/fuzz/ops/calls.txt", "tests/ops/axes/calls.txt"}) {
    std::ostringstream text;
    text << std::ifstream(path).rdbuf();
    const auto graph = ir::parse(text.view());
    for (ir::Value* argument : graph->root().arguments()) {
      if (argument->name() == "words:0")
        argument->replace_uses_with(graph->constant(words_table()));
    }
    for (ir::Node* node : graph->root().nodes()) {
      Tensors operands;
      for (const ir::Operand& operand : node->operands())
        operands.push_back(operand->type().constant);
      if (!std::ranges::all_of(operands, &Tensor::defined) || node->region_count() > 0) continue;
      if (node->is("SentencepieceOp"_op))
        node->output()->replace_uses_with(graph->constant(run(*node, {})[0]));
      node->infer();
      const AxisMap map = ir::axis_map_of(*node);
      for (int i = 0; i < node->operand_count(); ++i) {
        // Under a mask, some rows are left undefined.
        if (map[In(i)].use == AxisMap::Use::kNothing) operands[i] = test::tensor("bool[0]{}");
      }
      SCOPED_TRACE(fmt::format("{} of {}", node->op_name(),
                               operands.empty() ? "nothing" : to_string(operands[0].shape())));
      check(*node, map, operands);
    }
  }
}

bool is_described(const AxisMap::Description& result) {
  return !result.marks.empty() || !result.references.empty() ||
         result.first_size != AxisMap::kNoLabel;
}

void expect_part(const AxisMap& map, int index, Tensor found, Tensor expected,
                 const Tensors& operands) {
  const AxisMap::Description& described = map[Out(index)];
  if (described.first_size != AxisMap::kNoLabel) {
    found = found.view(0, {});
    expected = expected.view(0, {});
  }
  if (const auto& padding = described.padding) {
    const Factor padded{.axis = padding->axis, .size = expected.dim(padding->axis)};
    const std::int64_t own = found.dim(padding->axis);
    const Tensor rest = cut(expected, padded, own, padded.size.value());
    if (padding->value_operand >= 0) {
      const Tensor sizes = Tensor::vector(rest.shape().dims());
      EXPECT_TRUE(close(rest, run_other("Fill", {sizes, operands[padding->value_operand]})));
    }
    expected = cut(expected, padded, 0, own);
  }
  EXPECT_TRUE(close(found, expected)) << "result " << index;
}

// Returns whether the label could be cut.
bool check_label(const ir::Node& node, const AxisMap& map, const Tensors& operands,
                 AxisMap::Label label, std::mt19937& random) {
  constexpr int kParts = 12;
  test::CutCall call(map, operands, run(node, operands));
  const std::int64_t size = call.size_of(label);
  if (size < 2 || map.info(label).masking_operand >= 0) return false;
  for (int trial = 0; trial < kParts; ++trial) {
    const auto begin = static_cast<std::int64_t>(random() % size);
    const auto end = begin + static_cast<std::int64_t>(random() % (size - begin + 1));
    if (!call.take(label, begin, end)) return false;
    if (call.is_empty() && map.needs_elements()) continue;
    SCOPED_TRACE(fmt::format("[{}, {}) of label {}", begin, end, label));
    Tensors parts;
    for (int i = 0; i < map.operand_count(); ++i) parts.push_back(call.part(In(i)));
    Tensors results;
    EXPECT_NO_THROW(results = run(node, parts));
    for (int i = 0; i < std::ssize(results); ++i) {
      if (node.purity() == Purity::kRandom) {
        EXPECT_EQ(results[i].shape(), call.part(Out(i)).shape());
      } else if (is_described(map[Out(i)])) {
        expect_part(map, i, results[i], call.part(Out(i)), operands);
      }
    }
  }
  return true;
}

TEST(AxisMap, PartsEqualTheWhole) {
  std::mt19937 random(12);  // NOLINT(bugprone-random-generator-seed): to be replayed.
  std::istringstream names{std::string(kWithoutLabels)};
  const std::set<std::string> listed{std::istream_iterator<std::string>(names), {}};
  std::set<std::string> checked;
  for_each_call([&](const ir::Node& node, const AxisMap& map, const Tensors& operands) {
    if (listed.contains(std::string(node.op_name()))) {
      EXPECT_EQ(map.label_count(), 0);
    }
    // Their sizes are written in an attribute. tests/passes/batching runs them in graphs.
    const bool has_recipe = node.attrs().find("sizes") != nullptr;
    for (AxisMap::Label label = 0; label < map.label_count(); ++label) {
      if (has_recipe || check_label(node, map, operands, label, random))
        checked.emplace(node.op_name());
    }
  });

  for (const auto& [family, spec] : registered_ops()) {
    const std::string name(spec->id.name());
    EXPECT_NE(checked.contains(name), listed.contains(name))
        << name
        << " needs an axis map with a label and a call to check it on, or else a place in "
           "kWithoutLabels";
  }
}

TEST(AxisMap, NeutralPositionsAtTheEndChangeNothing) {
  int checked = 0;
  for_each_call([&](const ir::Node& node, const AxisMap& map, const Tensors& operands) {
    for (AxisMap::Label label = 0; label < map.label_count(); ++label) {
      const AxisMap::LabelInfo& info = map.info(label);
      if (info.masking_operand < 0) continue;
      Tensors padded = operands;
      for (int i = 0; i < map.operand_count(); ++i) {
        for (const AxisMap::Mark& mark : map[In(i)].marks) {
          if (mark.label != label) continue;
          const std::vector<double> neutrals(operands[i].size(), info.neutral);
          const Tensor more = i == info.masking_operand
                                  ? from_doubles(operands[i].dtype(), operands[i].shape(), neutrals)
                                  : operands[i];
          padded[i] = run_other("ConcatV2", {operands[i], more, Tensor::scalar(mark.axis)});
        }
      }
      const Tensors expected = run(node, operands);
      Tensors found = run(node, padded);
      for (int i = 0; i < map.result_count(); ++i) {
        for (const AxisMap::Mark& mark : map[Out(i)].marks) {
          const Factor steps{.axis = mark.axis, .size = found[i].dim(mark.axis)};
          if (mark.label == label) found[i] = cut(found[i], steps, 0, expected[i].dim(mark.axis));
        }
        EXPECT_TRUE(i == info.except_result || close(found[i], expected[i])) << i;
      }
      ++checked;
    }
  });
  EXPECT_GT(checked, 8);
}

TEST(AxisMap, CopiesAddNoElement) {
  int checked = 0;
  for_each_call([&](const ir::Node& node, const AxisMap& map, const Tensors& operands) {
    for (int k = 0; k < map.result_count(); ++k) {
      if (map[Out(k)].copied_operands == 0) continue;
      Tensor rest = run(node, operands)[k];
      for (int i = 0; i < map.operand_count(); ++i) {
        if (std::ranges::count(map[In(i)].passes_to, k) == 0) continue;
        rest = run_other(
            "ListDiff", {rest.reshaped({rest.size()}), operands[i].reshaped({operands[i].size()})});
      }
      EXPECT_EQ(rest.size(), 0);
      ++checked;
    }
  });
  EXPECT_GT(checked, 40);
}

TEST(AxisMap, AnAxisInFrontIsKept) {
  int checked = 0;
  for_each_call([&](const ir::Node& node, const AxisMap& map, const Tensors& operands) {
    if (!map.takes_leading_axes()) return;
    Tensors stacked;
    for (const Tensor& operand : operands) {
      if (map[In(static_cast<int>(stacked.size()))].use != AxisMap::Use::kAxes) {
        stacked.push_back(run_other("Pack", {operand, operand}));
        continue;
      }
      Ints axes = to_ints(operand);
      for (std::int64_t& axis : axes) axis += axis < 0 ? 0 : 1;
      stacked.push_back(from_ints(operand.dtype(), operand.shape(), axes));
    }
    const Tensor one = run(node, operands)[0];
    EXPECT_TRUE(close(run(node, stacked)[0], run_other("Pack", {one, one})));
    ++checked;
  });
  EXPECT_GT(checked, 15);
}

}  // namespace
}  // namespace fuseline::ops
