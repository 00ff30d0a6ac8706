/* What the compiler's crt/host_defines.h comes to for host code in C. */
#ifndef __HOST_DEFINES_H__
#define __HOST_DEFINES_H__

#define __align__(n) __attribute__((aligned(n)))
#define __builtin_align__(n) __align__(n)
#define __forceinline__ __inline__
#define __no_return__
#define __host__
#define __device__
#define __global__
#define __shared__
#define __constant__
#define __managed__
#define __tile__
#define __tile_builtin__
#define __nv_pure__
#define __cudart_builtin__
#define __device_builtin__
#define __device_builtin_surface_type__
#define __device_builtin_texture_type__
#define CUDARTAPI
#define CUDARTAPI_CDECL

#endif
