/* FUNCTION(name, failure) defines a function that jumps through a `struct function`. A jump leaves
 * the arguments where they are, so no signature is needed. The first call lands in `first_call`,
 * which keeps every register that may hold an argument while `resolve` runs.
 *
 * The functions are weak, because a link may name a library twice. They are visible, so that a
 * shared library in the link can use them. Each has sections of its own, which the linker drops if
 * nothing calls it. */

/* What a function does if it cannot be called. */
#define ABORTS 0
#define GIVES_STATUS 1
#define GIVES_TEXT 2

struct function {
    void *target;
    char failure;
    char name[];
};

#define TEXT(number) #number
#define FUNCTION(name, failure)                                                                    \
    __asm__(".pushsection .data.cuda_platform." #name ", \"aw\", %progbits\n"                      \
            ".balign 8\n"                                                                          \
            ".L" #name ": .quad .Lfirst_" #name "\n"                                               \
            ".byte " TEXT(failure) "\n"                                                            \
            ".asciz \"" #name "\"\n"                                                               \
            ".popsection\n"                                                                        \
            ".pushsection .text.cuda_platform." #name ", \"ax\", %progbits\n"                      \
            ".balign 16\n"                                                                         \
            ".weak " #name "\n"                                                                    \
            ".type " #name ", %function\n" #name ":\n" JUMP(".L" #name)                            \
            ".Lfirst_" #name ":\n" FIRST_JUMP(".L" #name)                                          \
            ".size " #name ", . - " #name "\n"                                                     \
            ".popsection");

#if defined(__x86_64__)

#define TARGET_FOLDER "x86_64-linux"
#define MULTIARCH "x86_64-linux-gnu"

/* r11 is never an argument. */
#define JUMP(function) "jmp *" function "(%rip)\n"
#define FIRST_JUMP(function) "lea " function "(%rip), %r11\n jmp first_call\n"

/* xsave keeps the vector registers at their full width: 0xe6 selects SSE, AVX and AVX-512, whose
 * state ends at 2688 bytes. Where cpuid says that the system lacks it, there is only SSE. */
__asm__(".pushsection .text\n"
        "first_call:\n"
        ".cfi_startproc\n"
        "push %rbp\n"
        ".cfi_def_cfa_offset 16\n .cfi_offset %rbp, -16\n"
        "mov %rsp, %rbp\n"
        ".cfi_def_cfa_register %rbp\n"
        "push %rbx\n push %rax\n push %rdi\n push %rsi\n push %rdx\n push %rcx\n"
        "push %r8\n push %r9\n push %r10\n"
        ".cfi_offset %rbx, -24\n"
        "sub $2688, %rsp\n and $-64, %rsp\n"
        "mov $1, %eax\n cpuid\n"
        "bt $27, %ecx\n jnc 1f\n"

        /* xrstor wants the 64 bytes of the header zeroed. */
        "lea 512(%rsp), %rdi\n xor %eax, %eax\n mov $8, %ecx\n rep stosq\n"
        "mov $0xe6, %eax\n xor %edx, %edx\n xsave (%rsp)\n"
        "mov %r11, %rdi\n call resolve\n mov %rax, %r11\n"
        "mov $0xe6, %eax\n xor %edx, %edx\n xrstor (%rsp)\n"
        "jmp 2f\n"

        "1: fxsave (%rsp)\n"
        "mov %r11, %rdi\n call resolve\n mov %rax, %r11\n"
        "fxrstor (%rsp)\n"

        "2: lea -72(%rbp), %rsp\n"
        "pop %r10\n pop %r9\n pop %r8\n"
        "pop %rcx\n pop %rdx\n pop %rsi\n pop %rdi\n pop %rax\n pop %rbx\n"
        "pop %rbp\n"
        ".cfi_def_cfa %rsp, 8\n"
        "jmp *%r11\n"
        ".cfi_endproc\n"
        ".popsection");

#elif defined(__aarch64__)

#define TARGET_FOLDER "sbsa-linux"
#define MULTIARCH "aarch64-linux-gnu"

/* x16 and x17 are never arguments. `hint 34` is `bti c`, as older assemblers spell it. */
#define JUMP(function)                                                                             \
    "hint 34\n adrp x16, " function "\n add x16, x16, :lo12:" function "\n"                        \
    "ldr x17, [x16]\n br x17\n"
#define FIRST_JUMP(function) "hint 34\n b first_call\n"

/* x8 points to a result that is returned in memory. */
__asm__(".pushsection .text\n"
        ".balign 4\n"
        "first_call:\n"
        ".cfi_startproc\n"
        "hint 34\n"
        "stp x29, x30, [sp, -224]!\n"
        ".cfi_def_cfa_offset 224\n .cfi_offset 29, -224\n .cfi_offset 30, -216\n"
        "mov x29, sp\n"
        "stp x0, x1, [sp, 16]\n stp x2, x3, [sp, 32]\n stp x4, x5, [sp, 48]\n"
        "stp x6, x7, [sp, 64]\n str x8, [sp, 80]\n"
        "stp q0, q1, [sp, 96]\n stp q2, q3, [sp, 128]\n stp q4, q5, [sp, 160]\n"
        "stp q6, q7, [sp, 192]\n"
        "mov x0, x16\n bl resolve\n mov x17, x0\n"
        "ldp x0, x1, [sp, 16]\n ldp x2, x3, [sp, 32]\n ldp x4, x5, [sp, 48]\n"
        "ldp x6, x7, [sp, 64]\n ldr x8, [sp, 80]\n"
        "ldp q0, q1, [sp, 96]\n ldp q2, q3, [sp, 128]\n ldp q4, q5, [sp, 160]\n"
        "ldp q6, q7, [sp, 192]\n"
        "ldp x29, x30, [sp], 224\n"
        ".cfi_def_cfa_offset 0\n .cfi_restore 29\n .cfi_restore 30\n"
        "br x17\n"
        ".cfi_endproc\n"
        ".popsection");

#endif
