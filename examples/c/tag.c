// Tags one travel request from C. Build it against the wheel, and give it the demo's model:
//
//   cc tag.c -o tag $(python -m fuseline.sysconfig) && ./tag ../demo/model

#include <fuseline/c_api.h>
#include <stdio.h>
#include <stdlib.h>

static void check(fuseline_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "%s\n", fuseline_error_message(error));
  fuseline_error_free(error);
  exit(EXIT_FAILURE);
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fputs("usage: tag MODEL\n", stderr);
    return EXIT_FAILURE;
  }
  fuseline_model* model = NULL;
  check(fuseline_model_load(argv[1], NULL, &model));

  const char* const words[] = {"Oslo", "to", "Rome"};
  const int64_t shape[] = {1, 3};
  fuseline_tensors* inputs = NULL;
  check(fuseline_tensors_new(&inputs));
  check(fuseline_tensors_set_strings(inputs, "words", shape, 2, words, NULL, 3));

  fuseline_tensors* outputs = NULL;
  check(fuseline_model_run(model, inputs, NULL, &outputs));
  const fuseline_tensor* tags = fuseline_tensors_find(outputs, "tags");
  for (int64_t i = 0; i < fuseline_tensor_element_count(tags); ++i) {
    size_t length = 0;
    const char* tag = fuseline_tensor_string(tags, i, &length);
    printf("%s: %.*s\n", words[i], (int)length, tag);
  }

  fuseline_tensors_free(outputs);
  fuseline_tensors_free(inputs);
  fuseline_model_free(model);
  return EXIT_SUCCESS;
}
