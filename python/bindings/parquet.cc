#include "bindings/parquet.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/arrow_capsules.h"
#include "core/check.h"
#include "records/arrow/parquet_library.h"

namespace nb = nanobind;

namespace fuseline::python {
namespace {

// Calls Python from any thread. What that raises becomes an Error, by default with this code.
template <typename Call>
auto call_pyarrow(ErrorCode code, const Call& call) {
  const nb::gil_scoped_acquire gil;
  try {
    return call();
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;  // Ctrl-C.
    if (error.matches(PyExc_MemoryError)) fail(ErrorCode::kResourceExhausted, "out of memory");
    if (error.matches(PyExc_ImportError))
      fail(ErrorCode::kFailedPrecondition, "{}", records::kParquetNeedsPyArrow);
    if (error.matches(PyExc_LookupError)) code = ErrorCode::kInvalidArgument;
    fail(code, "{}", nb::str(error.value()).c_str());
  }
}

nb::handle object_at(void* address) { return static_cast<PyObject*>(address); }

// Any thread may drop it.
std::shared_ptr<void> shared_object(nb::object object) {
  return {object.release().ptr(), [](void* held) {
            const nb::gil_scoped_acquire gil;
            object_at(held).dec_ref();
          }};
}

nb::handle object_in(const std::shared_ptr<void>& shared) { return object_at(shared.get()); }

std::vector<records::KeptCell> kept_cells_of(nb::handle texts, nb::handle are_json) {
  std::vector<records::KeptCell> cells(nb::len(texts));
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const nb::object text = texts[i];
    if (!text.is_none()) cells[i] = {nb::cast<std::string>(text), nb::cast<bool>(are_json[i])};
  }
  return cells;
}

class PyArrowReader final : public records::ParquetReader {
 public:
  explicit PyArrowReader(nb::object reader) : reader_(shared_object(std::move(reader))) {}

  std::vector<std::string> columns() override {
    return call([](nb::handle reader) {
      return nb::cast<std::vector<std::string>>(reader.attr("columns"));
    });
  }

  std::int64_t row_count() override {
    return call([](nb::handle reader) { return nb::cast<std::int64_t>(reader.attr("row_count")); });
  }

  void select(const records::ParquetSelection& selection) override {
    call([&](nb::handle reader) {
      reader.attr("select")(selection.inputs, selection.kept, selection.text);
    });
  }

  records::ParquetBatch next() override {
    return call([](nb::handle reader) {
      const nb::object parts = reader.attr("next")();
      records::ParquetBatch batch{take_array(nb::cast<nb::tuple>(parts[0]))};
      if (nb::object kept = parts[1]; !kept.is_none()) batch.kept = shared_object(std::move(kept));
      for (const nb::handle column : nb::cast<nb::list>(parts[2]))
        batch.text.push_back(kept_cells_of(nb::object(column[0]), nb::object(column[1])));
      return batch;
    });
  }

 private:
  template <typename Call>
  std::invoke_result_t<Call, nb::handle> call(const Call& call) const {
    return call_pyarrow(ErrorCode::kDataLoss, [&] { return call(object_in(reader_)); });
  }

  std::shared_ptr<void> reader_;
};

class PyArrowEncoder final : public records::ParquetEncoder {
 public:
  explicit PyArrowEncoder(nb::object encoder) : encoder_(shared_object(std::move(encoder))) {}

  std::string add(std::span<const records::KeptRun> kept, records::ExportedArray answers) override {
    return call_pyarrow(ErrorCode::kInvalidArgument, [&] {
      nb::list runs;
      for (const records::KeptRun& run : kept) {
        if (const auto* slice = std::get_if<records::KeptSlice>(&run)) {
          runs.append(object_in(slice->kept).attr("slice")(slice->first, slice->count));
        } else {
          runs.append(std::get<std::string>(run));
        }
      }
      return copied(object_in(encoder_).attr("add")(runs, capsules_of(std::move(answers))));
    });
  }

  std::string finish() override {
    return call_pyarrow(ErrorCode::kInvalidArgument,
                        [&] { return copied(object_in(encoder_).attr("finish")()); });
  }

 private:
  static std::string copied(nb::handle encoded) {
    const auto bytes = nb::cast<nb::bytes>(encoded);
    return {bytes.c_str(), bytes.size()};
  }

  std::shared_ptr<void> encoder_;
};

class PyArrowLibrary final : public records::ParquetLibrary {
 public:
  std::unique_ptr<records::ParquetReader> reader(int descriptor,
                                                 const std::string& path) const override {
    return call_pyarrow(ErrorCode::kDataLoss, [&] {
      const nb::object type = nb::module_::import_("fuseline._parquet.reader").attr("Reader");
      return std::make_unique<PyArrowReader>(type(descriptor, nb::bytes(path.data(), path.size())));
    });
  }

  std::unique_ptr<records::ParquetEncoder> encoder(
      const std::vector<std::string>& kept) const override {
    return call_pyarrow(ErrorCode::kInternal, [&] {
      const nb::object type = nb::module_::import_("fuseline._parquet.encoder").attr("Encoder");
      return std::make_unique<PyArrowEncoder>(type(kept));
    });
  }
};

}  // namespace

void lend_pyarrow() {
  static const PyArrowLibrary library;
  records::ParquetLibrary::set(library);
}

}  // namespace fuseline::python
