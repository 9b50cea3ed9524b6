// The macros in which all kernels are written, as OpenCL defines them. cuda.h explains them.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define KERNEL(threads) __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void
#define FUNCTION static inline __attribute__((always_inline))
#define GLOBAL __global
#define LOCAL __local
#define SHARED __local
#define RESTRICT restrict
#define THREAD ((int)get_local_id(0))
#define GROUP ((int)get_group_id(0))
#define GROUPS ((int)get_num_groups(0))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define ATOMIC_ADD atomic_add
#define ATOMIC_MIN atomic_min
#define ATOMIC_EXCHANGE atomic_xchg
#define NO_HOISTING() mem_fence(CLK_LOCAL_MEM_FENCE)
#define UNROLL _Pragma("unroll")
// OpenCL compilers unroll before they inline, when `from` and `to` are unknown. So count to `most`.
#define UNROLL_RANGE(i, from, to, most) UNROLL for (int i = 0; i < (most); i++) if ((from) <= i && i < (to))
#define NO_UNROLL _Pragma("unroll 1")
#define UNROLL_4 _Pragma("unroll 4")
#define UNROLL_16 _Pragma("unroll 16")
#define NOT_A_NUMBER NAN
#define FLOAT_INFINITY INFINITY
#define FLOAT4(x, y, z, w) ((float4)(x, y, z, w))
#define LOCAL_ADDRESS(pointer) ((unsigned int)(size_t)(pointer))
#define FAST_RSQRT native_rsqrt
#define FAST_RECIPROCAL native_recip
#define FAST_DIVIDE native_divide
typedef long i64;
typedef ulong u64;
