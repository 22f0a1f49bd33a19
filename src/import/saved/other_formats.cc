#include "import/saved/other_formats.h"

#include "base/file.h"
#include "base/wire.h"
#include "core/check.h"

namespace fuseline::importer {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kLiteAdvice = "a TensorFlow Lite model; load what it was converted from";
constexpr std::string_view kOnnxAdvice =
    "an ONNX model; load the SavedModel that it was converted from, or convert it to one";
constexpr std::string_view kPickleAdvice =
    "a Python pickle, as PyTorch and scikit-learn write; only TensorFlow's models can be loaded";

struct Magic {
  std::size_t offset;
  std::string_view bytes;
  std::string_view advice;
};

constexpr Magic kMagics[] = {
    {0, "\x1F\x8B", "a gzip file; unpack it first"},
    {257, "ustar\0"sv, "a tar archive; unpack it first"},
    {4, "TFL3", kLiteAdvice},
    {0, "\x80\x02", kPickleAdvice},
    {0, "\x80\x03", kPickleAdvice},
    {0, "\x80\x04", kPickleAdvice},
    {0, "\x80\x05", kPickleAdvice},
    {0, "\xFF\xFE", "UTF-16 text; save it as UTF-8"},
};

// It starts with a version, as a SavedModel does, but that has only one more field.
bool is_onnx(std::string_view contents) {
  constexpr std::uint32_t kOnnxGraph = 7;
  if (!contents.starts_with('\x08')) return false;
  for (const WireField& field : WireFields(contents)) {
    if (field.number == kOnnxGraph && !field.is_varint) return true;
  }
  return false;
}

}  // namespace

void refuse_other_formats(std::string_view contents) {
  const auto refuse = [](std::string_view advice) {
    fail(ErrorCode::kDataLoss, "expected a SavedModel, GraphDef or MetaGraph, but found {}",
         advice);
  };
  for (const auto& [offset, bytes, advice] : kMagics) {
    if (contents.size() > offset && contents.substr(offset).starts_with(bytes)) refuse(advice);
  }
  if (is_onnx(contents)) refuse(kOnnxAdvice);
}

std::optional<std::string> other_format_in(const std::string& folder) {
  constexpr std::pair<std::string_view, std::string_view> kEndings[] = {
      {".onnx", kOnnxAdvice}, {".tflite", kLiteAdvice}, {".zip", "a zip archive; unpack it first"}};
  for (const std::string& name : names_in(folder)) {
    for (const auto& [ending, advice] : kEndings) {
      if (name.ends_with(ending)) return fmt::format("{}, {}", name, advice);
    }
  }
  return std::nullopt;
}

}  // namespace fuseline::importer
