// Switching between stacks. Every register is declared clobbered, so the compiler saves only the
// values that are live, and a switch is a few moves and one jump that predicts well.
#pragma once

namespace nbbench {

struct Fiber {
    void* stack;
    void* frame;
    void (*resume)();
};

#if defined(__x86_64__)

// A function expects a return address below an aligned stack.
constexpr int return_address_bytes = 8;

__attribute__((always_inline)) inline void switch_fiber(Fiber* from, Fiber* to) {
    asm volatile(
        "leaq 1f(%%rip), %%rax\n\t"
        "movq %%rsp, (%0)\n\t"
        "movq %%rbp, 8(%0)\n\t"
        "movq %%rax, 16(%0)\n\t"
        "movq (%1), %%rsp\n\t"
        "movq 8(%1), %%rbp\n\t"
        "jmpq *16(%1)\n"
        "1:"
        : "+D"(from), "+S"(to)
        :
        : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15",
          "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7",
          "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15",
#ifdef __AVX512F__
          "xmm16", "xmm17", "xmm18", "xmm19", "xmm20", "xmm21", "xmm22", "xmm23",
          "xmm24", "xmm25", "xmm26", "xmm27", "xmm28", "xmm29", "xmm30", "xmm31",
          "k0", "k1", "k2", "k3", "k4", "k5", "k6", "k7",
#endif
          "st", "st(1)", "st(2)", "st(3)", "st(4)", "st(5)", "st(6)", "st(7)", "cc", "memory");
}

#elif defined(__aarch64__)

constexpr int return_address_bytes = 0;

__attribute__((always_inline)) inline void switch_fiber(Fiber* from, Fiber* to) {
    register Fiber* x0 asm("x0") = from;
    register Fiber* x1 asm("x1") = to;
    asm volatile(
        "adr x3, 1f\n\t"
        "mov x2, sp\n\t"
        "stp x2, x29, [x0]\n\t"
        "str x3, [x0, #16]\n\t"
        "ldp x2, x29, [x1]\n\t"
        "ldr x16, [x1, #16]\n\t"
        "mov sp, x2\n\t"
        "br x16\n"
        "1:"
        : "+r"(x0), "+r"(x1)
        :
        : "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15",
          "x16", "x17", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x30",
#ifndef __APPLE__  // which reserves it
          "x18",
#endif
          "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11", "v12", "v13",
          "v14", "v15", "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v24", "v25", "v26",
          "v27", "v28", "v29", "v30", "v31", "cc", "memory");
}

#else
#error "The CPU backend needs an x86-64 or a 64-bit Arm processor."
#endif

// `entry` must never return.
inline Fiber new_fiber(char* stack_top, void (*entry)()) {
    return {stack_top - return_address_bytes, nullptr, entry};
}

}  // namespace nbbench
