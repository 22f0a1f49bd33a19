// Fuseline for C99, and for the languages that call C: see docs/extending.md.
//
// The binary interface is stable. A later libfuseline.so only adds functions and numbers, so
// expect error codes and dtypes that are not listed here.
//
// - A function that can fail returns an error, which the caller frees, or NULL. If it fails, it
//   sets the handle that it would have made to NULL.
// - A handle that comes through a last argument is the caller's to free. Freeing NULL does nothing.
// - A pointer that a function returns belongs to its first argument, and lasts until that is
//   changed or freed. Given NULL or an index past the end, such a function returns NULL, or else 0.
// - No pointer that you pass is kept after the call, except a kernel's functions and `user_data`.
// - Any number of threads may use a handle through pointers to const, and a session in any way. No
//   handle belongs to a thread: any may free it, once no other uses it, and in any order.
// - Names, paths and messages are bytes that end at a zero. They need not be valid UTF-8.
#pragma once

// NOLINTBEGIN(modernize-use-using): this is C.
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// It grows with each release that adds to this header.
#define FUSELINE_API_VERSION 1

// That of the library, which is enough if it is FUSELINE_API_VERSION or more.
int32_t fuseline_api_version(void);
// The release, such as "0.2.0".
const char* fuseline_version(void);

// Errors ------------------------------------------------------------------------------------------

typedef struct fuseline_error fuseline_error;

// The numbers are TensorFlow's and gRPC's.
enum {
  FUSELINE_INVALID_ARGUMENT = 3,
  FUSELINE_DEADLINE_EXCEEDED = 4,
  FUSELINE_NOT_FOUND = 5,
  FUSELINE_RESOURCE_EXHAUSTED = 8,
  FUSELINE_FAILED_PRECONDITION = 9,
  FUSELINE_UNIMPLEMENTED = 12,
  FUSELINE_INTERNAL = 13,
  FUSELINE_DATA_LOSS = 15
};

// For a kernel to return. It copies the message, and is never NULL.
fuseline_error* fuseline_error_new(int32_t code, const char* message);
int32_t fuseline_error_code(const fuseline_error* error);
const char* fuseline_error_message(const fuseline_error* error);
void fuseline_error_free(fuseline_error* error);

// Tensors -----------------------------------------------------------------------------------------

// A dense, row-major array, or what is known of one: then it may lack its elements, some of its
// sizes, and its rank.
typedef struct fuseline_tensor fuseline_tensor;

// The numbers are TensorFlow's. A bool is one byte, 0 or 1.
enum {
  FUSELINE_FLOAT32 = 1,
  FUSELINE_FLOAT64 = 2,
  FUSELINE_INT32 = 3,
  FUSELINE_UINT8 = 4,
  FUSELINE_INT16 = 5,
  FUSELINE_INT8 = 6,
  FUSELINE_STRING = 7,
  FUSELINE_INT64 = 9,
  FUSELINE_BOOL = 10,
  FUSELINE_BFLOAT16 = 14,
  FUSELINE_UINT16 = 17,
  FUSELINE_FLOAT16 = 19,
  FUSELINE_UINT32 = 22,
  FUSELINE_UINT64 = 23
};

int32_t fuseline_tensor_dtype(const fuseline_tensor* tensor);
// These give -1 for what is unknown.
int32_t fuseline_tensor_rank(const fuseline_tensor* tensor);
const int64_t* fuseline_tensor_shape(const fuseline_tensor* tensor);
int64_t fuseline_tensor_element_count(const fuseline_tensor* tensor);
// NULL for strings, and if the elements are unknown. Otherwise it is aligned for the dtype and not
// NULL, even with no elements; nor is the shape of a scalar.
const void* fuseline_tensor_data(const fuseline_tensor* tensor);
// One element of a tensor of strings. It has `*length` bytes, and no zero at its end.
const char* fuseline_tensor_string(const fuseline_tensor* tensor, int64_t index, size_t* length);

// Tensors by name. A sparse or ragged one is its parts, each under its own name.
typedef struct fuseline_tensors fuseline_tensors;

fuseline_error* fuseline_tensors_new(fuseline_tensors** tensors);
void fuseline_tensors_free(fuseline_tensors* tensors);
// These copy the elements, and replace any tensor of that name. `byte_count` and `count` must be
// what the shape takes. Without `lengths`, each string ends at a zero.
fuseline_error* fuseline_tensors_set(fuseline_tensors* tensors, const char* name, int32_t dtype,
                                     const int64_t* shape, int32_t rank, const void* data,
                                     size_t byte_count);
fuseline_error* fuseline_tensors_set_strings(fuseline_tensors* tensors, const char* name,
                                             const int64_t* shape, int32_t rank,
                                             const char* const* strings, const size_t* lengths,
                                             size_t count);
// The same without an array of pointers, which Go may not pass: the strings lie end to end in
// `bytes`, and their `lengths` add up to `byte_count`.
fuseline_error* fuseline_tensors_set_joined_strings(fuseline_tensors* tensors, const char* name,
                                                    const int64_t* shape, int32_t rank,
                                                    const void* bytes, size_t byte_count,
                                                    const size_t* lengths, size_t count);
size_t fuseline_tensors_count(const fuseline_tensors* tensors);
// The names are sorted.
const char* fuseline_tensors_name(const fuseline_tensors* tensors, size_t index);
const fuseline_tensor* fuseline_tensors_find(const fuseline_tensors* tensors, const char* name);

// Kernels and extensions --------------------------------------------------------------------------

// One use of a kernel. It lasts until the function that was given it returns.
typedef struct fuseline_call fuseline_call;

size_t fuseline_call_input_count(const fuseline_call* call);
const fuseline_tensor* fuseline_call_input(const fuseline_call* call, size_t index);
// A scalar or, for a list, a vector: bool, int64, float32 or string. A dtype is its number, as an
// int64. NULL if the node has no such attribute.
const fuseline_tensor* fuseline_call_attribute(fuseline_call* call, const char* name);
// For a shape function: declares the next output, of numbers or bools. A rank of -1 is unknown.
fuseline_error* fuseline_call_add_output(fuseline_call* call, int32_t dtype, const int64_t* shape,
                                         int32_t rank);
// For a compute function: an output as it was declared, and its elements, which are to be filled.
const fuseline_tensor* fuseline_call_output(const fuseline_call* call, size_t index);
void* fuseline_call_output_data(fuseline_call* call, size_t index);

// It returns NULL, or an error that Fuseline frees, and must not throw, panic or jump out. Many
// threads may be in it at once, Fuseline's own among them, and denormal floats may count as zero.
typedef fuseline_error* (*fuseline_kernel_function)(fuseline_call* call, void* user_data);

// A named set of kernels. It takes effect in the loads that are given it, and in no other.
typedef struct fuseline_extension fuseline_extension;

fuseline_error* fuseline_extension_new(const char* name, fuseline_extension** extension);
void fuseline_extension_free(fuseline_extension* extension);

// Adds a kernel, which also serves as the op of that name.
//
// `shape` checks the inputs and declares the outputs. It is called at load with what is known then,
// and before each `compute` with the inputs themselves.
//
// `row_inputs` are the positions of the inputs whose first axis is rows. Naming any promises that
// each output has those rows too, and that no row depends on another. Calls can then share a batch.
//
// `release`, unless it is NULL, is given `user_data` once nothing needs that, or if this fails.
// Any thread may call it.
fuseline_error* fuseline_extension_add_kernel(fuseline_extension* extension, const char* name,
                                              fuseline_kernel_function shape,
                                              fuseline_kernel_function compute,
                                              const int32_t* row_inputs, size_t row_input_count,
                                              void* user_data, void (*release)(void* user_data));

// A shared library is an extension if it defines this function, which libfuseline.so does not. It
// is called each time that the library is named. Fuseline frees what it makes, also if it fails.
__attribute__((visibility("default"))) fuseline_error* fuseline_extension_main(
    fuseline_extension** extension);

// Models ------------------------------------------------------------------------------------------

typedef struct fuseline_load_options fuseline_load_options;

fuseline_error* fuseline_load_options_new(fuseline_load_options** options);
void fuseline_load_options_free(fuseline_load_options* options);
// The names are those of Python's fuseline.load(). A value is text, such as "int8", "4" or "false".
// To a list, each call adds one item. An item of "limits" is written "call_memory=2e9", and one of
// "extensions" is the path of a shared library, which is opened at once.
fuseline_error* fuseline_load_options_set(fuseline_load_options* options, const char* name,
                                          const char* value);
// Takes a copy of the extension as it is now.
fuseline_error* fuseline_load_options_add_extension(fuseline_load_options* options,
                                                    const fuseline_extension* extension);

typedef struct fuseline_run_options fuseline_run_options;

fuseline_error* fuseline_run_options_new(fuseline_run_options** options);
void fuseline_run_options_free(fuseline_run_options* options);
// Once any output is named, no others are computed.
fuseline_error* fuseline_run_options_add_output(fuseline_run_options* options, const char* name);
fuseline_error* fuseline_run_options_set_timeout(fuseline_run_options* options, double seconds);
// Inputs that every row shares, each given once. It takes a copy.
fuseline_error* fuseline_run_options_set_context(fuseline_run_options* options,
                                                 const fuseline_tensors* context);

// One signature of a loaded model. It never changes. Wherever options are taken, they may be NULL.
typedef struct fuseline_model fuseline_model;

fuseline_error* fuseline_model_load(const char* path, const fuseline_load_options* options,
                                    fuseline_model** model);
// Another signature, over the same weights. Either model may be freed first.
fuseline_error* fuseline_model_with_signature(const fuseline_model* model, const char* name,
                                              fuseline_model** other);
void fuseline_model_free(fuseline_model* model);
// Writes a compiled file.
fuseline_error* fuseline_model_save(const fuseline_model* model, const char* path);

// The name of its signature, and those of all the file's.
const char* fuseline_model_signature(const fuseline_model* model);
size_t fuseline_model_signature_count(const fuseline_model* model);
const char* fuseline_model_signature_name(const fuseline_model* model, size_t index);
// Their dtypes and shapes, with no elements.
const fuseline_tensors* fuseline_model_inputs(const fuseline_model* model);
const fuseline_tensors* fuseline_model_outputs(const fuseline_model* model);
// The value of each input that may be left out.
const fuseline_tensors* fuseline_model_defaults(const fuseline_model* model);
// 1 if a call can write state, and so needs a session.
int32_t fuseline_model_is_stateful(const fuseline_model* model);

fuseline_error* fuseline_model_run(const fuseline_model* model, const fuseline_tensors* inputs,
                                   const fuseline_run_options* options, fuseline_tensors** outputs);

// Sessions ----------------------------------------------------------------------------------------

// One stream of calls, with state of its own. It keeps its model alive.
typedef struct fuseline_session fuseline_session;

fuseline_error* fuseline_session_new(const fuseline_model* model, fuseline_session** session);
void fuseline_session_free(fuseline_session* session);
// `signature` is NULL for the session's model, or another signature of the same load. A call that
// fails leaves the state as it was.
fuseline_error* fuseline_session_run(fuseline_session* session, const fuseline_model* signature,
                                     const fuseline_tensors* inputs,
                                     const fuseline_run_options* options,
                                     fuseline_tensors** outputs);
// Back to the state in the file.
fuseline_error* fuseline_session_reset(fuseline_session* session);
fuseline_error* fuseline_session_state(const fuseline_session* session, fuseline_tensors** state);
fuseline_error* fuseline_session_set_state(fuseline_session* session,
                                           const fuseline_tensors* state);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-use-using)
