// The macros in which all kernels are written, as CUDA defines them. opencl.h defines the same
// ones. KERNEL(n) begins a kernel for groups of n threads. SHARED declares an array in local
// memory, and LOCAL marks a pointer to one. NO_HOISTING() stops the compiler from moving loads out
// of a loop.
#ifdef REGISTERS  // This limits each thread's registers, so that more groups can run at once.
#define GROUPS_AT_ONCE(warps) (2048 / REGISTERS / (warps) < 16 ? 2048 / REGISTERS / (warps) : 16)
#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads, GROUPS_AT_ONCE(((threads) + 31) / 32))
#else
#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads)
#endif
#define FUNCTION __device__ __forceinline__
#define GLOBAL
#define LOCAL
#define SHARED __shared__
#define RESTRICT __restrict__
#define THREAD ((int)threadIdx.x)
#define GROUP ((int)blockIdx.x)
#define GROUPS ((int)gridDim.x)
#define BARRIER() __syncthreads()
#define ATOMIC_ADD atomicAdd
#define ATOMIC_MIN atomicMin
#define ATOMIC_EXCHANGE atomicExch
#define NO_HOISTING() asm volatile("" ::: "memory")
#define UNROLL _Pragma("unroll")
#define UNROLL_RANGE(i, from, to, most) UNROLL for (int i = (from); i < (to); i++)
#define NO_UNROLL _Pragma("unroll 1")
#define UNROLL_4 _Pragma("unroll 4")
#define UNROLL_16 _Pragma("unroll 16")
#define NOT_A_NUMBER __int_as_float(0x7fc00000)
#define FLOAT_INFINITY __int_as_float(0x7f800000)
#define FLOAT4 make_float4
#define LOCAL_ADDRESS(pointer) ((unsigned int)__cvta_generic_to_shared(pointer))
FUNCTION float FAST_RSQRT(float x) {  // rsqrtf would spend three more steps on denormal numbers.
  asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
FUNCTION float FAST_RECIPROCAL(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
#define FAST_DIVIDE __fdividef
typedef long long i64;
typedef unsigned long long u64;
