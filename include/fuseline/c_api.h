#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FUSELINE_API_VERSION 1

int32_t fuseline_api_version(void);
const char* fuseline_version(void);

#ifdef __cplusplus
}
#endif
