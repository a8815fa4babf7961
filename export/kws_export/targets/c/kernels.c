/* Written by hand, for the operators that take most of the time. Each matmul keeps a tile of its sums in registers. */
#if defined(__GNUC__)
#define KERNEL static __attribute__((noinline, unused))
#define INLINED_KERNEL static inline __attribute__((always_inline, unused))
#define NOT_UNROLLED _Pragma("GCC unroll 1") /* or it runs out of registers */
#define WORD_ALIGNED __attribute__((aligned(4)))
#else
#define KERNEL static
#define INLINED_KERNEL static inline
#define NOT_UNROLLED
#define WORD_ALIGNED
#endif
#define TILE 4
#define EACH_OF_TILE(DO) DO(0) DO(1) DO(2) DO(3) /* spelt out, since -Os would not unroll a loop */

/* As QuantizeLinear. Adding 1.5 * 2^23 leaves the nearest whole number in a float's low bits, with no call to libm. */
KERNEL void quantise(const float *x, uint8_t *y, int count, float step, int zero) {
    for (int index = 0; index < count; index++) {
        const union { float real; int32_t bits; } shifted = {x[index] / step + 12582912.0f};
        const int32_t level = (shifted.bits < 0 ? 0 : shifted.bits) - 0x4B400000 + zero;
        const int32_t positive = level < 0 ? 0 : level;
        y[index] = (uint8_t)(positive > 255 ? 255 : positive);
    }
}

/* As MatMulInteger. The weights lie in the order of their use: [width / TILE][depth / 4][TILE][4]. */
KERNEL void matmul_int8(const uint8_t *x, int32_t *y, int rows, int depth, int width, const int8_t *weights) {
    for (; rows; rows--, x += depth)
        for (const int8_t *w = weights; w < weights + depth * width; y += TILE) {
            const uint8_t *four = x, *const end = x + depth;
            int32_t sum0 = 0, sum1 = 0, sum2 = 0, sum3 = 0;
#if defined(__ARM_FEATURE_DSP) && defined(__thumb2__) && defined(__GNUC__)
            /* SMLAD adds two products, of bytes widened in pairs. Given intrinsics, GCC spills registers. */
            uint32_t even, odd, first, second, pair;
#define ADD(sum, word) "sxtb16 %[pair], %[" #word "]\n smlad %[" #sum "], %[pair], %[even], %[" #sum "]\n" \
    "sxtb16 %[pair], %[" #word "], ror #8\n smlad %[" #sum "], %[pair], %[odd], %[" #sum "]\n"
            __asm__("1: ldr %[odd], [%[four]], #4\n uxtb16 %[even], %[odd]\n uxtb16 %[odd], %[odd], ror #8\n"
                    "ldrd %[first], %[second], [%[w]], #8\n" ADD(sum0, first) ADD(sum1, second)
                    "ldrd %[first], %[second], [%[w]], #8\n" ADD(sum2, first) ADD(sum3, second)
                    "cmp %[four], %[end]\n bne 1b"
                    : [sum0] "+&r"(sum0), [sum1] "+&r"(sum1), [sum2] "+&r"(sum2), [sum3] "+&r"(sum3), [four] "+&r"(four),
                      [w] "+&r"(w), [even] "=&r"(even), [odd] "=&r"(odd), [first] "=&r"(first), [second] "=&r"(second),
                      [pair] "=&r"(pair)
                    : [end] "r"(end)
                    : "cc", "memory");
#else
#define ADD(i) sum##i += four[0] * w[4 * i] + four[1] * w[4 * i + 1] + four[2] * w[4 * i + 2] + four[3] * w[4 * i + 3];
            for (; four != end; four += 4, w += 4 * TILE) { EACH_OF_TILE(ADD) }
#endif
#undef ADD
            y[0] = sum0, y[1] = sum1, y[2] = sum2, y[3] = sum3;
        }
}

/* A matmul or a convolution, with constant weights. For position p of tile t, and channel c,
   y[targets[t] + p * y_gap + c * stride] = bias[c] + the sum of x[sources[t] + p * x_gap + taps[k]] * weights[k][c].
   Inlined, it has the gaps as constants, which cost no instruction. */
INLINED_KERNEL void matmul_float(const float *x, float *y, int tiles, const int32_t *sources, const int32_t *targets,
                                 int channels, int stride, const float *bias, int x_gap, int y_gap, int depth,
                                 const int32_t *taps, const float *weights) {
    for (int t = 0; t < tiles; t++)
        for (int next = 0; next < channels; next += TILE) {
            const int c = next + TILE > channels ? channels - TILE : next; /* the last may overlap the one before */
            const float *const from = x + sources[t];
            float *const to = y + targets[t] + c * stride;
#define START(p) float a##p = bias[c], b##p = bias[c + 1], c##p = bias[c + 2], d##p = bias[c + 3];
#define ADD(p) { const float value = at[p * x_gap]; \
    a##p += value * w[0], b##p += value * w[1], c##p += value * w[2], d##p += value * w[3]; }
#define STORE(p) to[p * y_gap] = a##p, to[p * y_gap + stride] = b##p, \
    to[p * y_gap + 2 * stride] = c##p, to[p * y_gap + 3 * stride] = d##p;
            EACH_OF_TILE(START)
            NOT_UNROLLED
            for (int k = 0; k < depth; k++) {
                const float *const at = from + taps[k], *const w = weights + k * channels + c;
                EACH_OF_TILE(ADD)
            }
            EACH_OF_TILE(STORE)
#undef START
#undef ADD
#undef STORE
        }
}

/* The same, a position at a time, where most weights are zero, as in mel filters. Channel c's stop at ends[c]. */
KERNEL void matmul_sparse(const float *x, float *y, int positions, const int32_t *sources, const int32_t *targets,
                          int channels, int stride, const float *bias, const int32_t *ends, const int32_t *taps,
                          const float *weights) {
    for (int p = 0; p < positions; p++)
        for (int c = 0, k = 0; c < channels; c++) {
            float sum = bias[c];
            for (; k < ends[c]; k++) sum += x[sources[p] + taps[k]] * weights[k];
            y[targets[p] + c * stride] = sum;
        }
}
