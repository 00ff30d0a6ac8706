/* Gives NVTX's inline functions external linkage, so that Rust can call them. */
#define NVTX_EXPORT_API
/* They need not be exported from the program, which is what NVTX would do by default. */
#define NVTX_DECLSPEC
#include <nvtx3/nvToolsExt.h>
