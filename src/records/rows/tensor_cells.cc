#include "records/rows/tensor_cells.h"

#include "core/check.h"
#include "core/visit.h"
#include "records/examples/from_rows.h"
#include "records/text.h"

namespace fuseline::records {
namespace {

template <typename T>
void add_elements(const T*& next, std::span<const std::int64_t> sizes, Column& column) {
  if (!sizes.empty()) {
    column.begin_list();
    for (std::int64_t i = 0; i < sizes[0]; ++i) add_elements(next, sizes.subspan(1), column);
    return column.end_list();
  }
  if constexpr (std::is_same_v<T, std::string_view>) {
    column.add_text(*next++);
  } else if constexpr (std::is_floating_point_v<T>) {
    column.add_float(*next++, kDTypeOf<T>);
  } else {
    column.add_integer(*next++);
  }
}

}  // namespace

std::string record_of(const Schema& features, const TensorMap& cells) {
  using CellTypes = JoinTypes<CommonNumberTypes, TypeList<bool, std::string_view>>;
  Rows row(features);
  for (const auto& [name, cell] : cells) {
    const int field = features.find(name);
    FL_CHECK(field != Schema::kNone && features.fields()[field].name == name,
             "expected the features {}, found {}", features.listed(), excerpt(name));
    Column& column = row.column(field);
    try {
      visit(CellTypes{}, cell.dtype(), [&, &tensor = cell]<typename T>() {
        const T* next = tensor.data<T>().data();
        add_elements(next, tensor.shape().dims(), column);
      });
      column.end_cell();
    } catch (const Error& error) {
      rethrow_at(error, "feature " + excerpt(name));
    }
  }
  row.resize(1);
  std::string record;
  RowSerializer().append(row, 0, record);
  return record;
}

}  // namespace fuseline::records
