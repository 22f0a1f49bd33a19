#include "records/examples/lists.h"

#include <protozero/pbf_writer.hpp>

#include "base/list_formats.h"
#include "records/examples/writer.h"

namespace fuseline::records {

void append_list(RecordFormat format, std::string_view context,
                 std::span<const std::string_view> documents, std::string& out) {
  if (format == RecordFormat::kExampleInExample) {
    ExampleWriter outer;
    outer.add_feature(kContextFeature, std::span<const std::string_view>(&context, 1));
    outer.add_feature(kDocumentsFeature, documents);
    return outer.finish(out);
  }
  protozero::pbf_writer list(out);
  for (const std::string_view document : documents)
    list.add_bytes(kDocumentsField, document.data(), document.size());
  list.add_bytes(kContextField, context.data(), context.size());
}

}  // namespace fuseline::records
