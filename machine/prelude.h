/*
 * Included ahead of every source that is to run on the virtual machine.
 *
 * It has the assembler turn x86's two full fences, `mfence` and a locked instruction that changes
 * nothing on the stack, into a call of the machine. Any other use of `lock` would be taken for such
 * a fence too, so the compiler's output must first be searched for one, and refused. `rdtsc`
 * becomes a reading of the machine's clock. For a simulation, which also has -DLFX_SIMULATED,
 * `pause` becomes a call too.
 */
#ifndef LFX_MACHINE_PRELUDE_H
#define LFX_MACHINE_PRELUDE_H

#define LFX_EXPLORED 1

#ifndef __clang_analyzer__

/*
 * Libraries change their orderings for ThreadSanitizer, and the shipped ones are to be explored. A
 * macro cannot call the operator that it replaces, but each feature is also an extension.
 */
#ifdef __has_feature                /* clang, and gcc from version 14 */
#if __has_feature(thread_sanitizer) /* `lfx explore` preprocesses without it */
#pragma GCC system_header
#undef __has_feature
#define __has_feature(name) (!LFX_VM_HIDES_##name && __has_extension(name))
#define LFX_VM_HIDES_thread_sanitizer 1
#endif
#endif

/* gcc expands these into moves after it has instrumented the code, and so hides their accesses. */
#undef _FORTIFY_SOURCE
#ifndef __clang__
#ifdef __cplusplus
extern "C" {
#endif
__attribute__((visibility("default"), nothrow)) void *
lfx_vm_memmove(void *, const void *, __SIZE_TYPE__) __asm__("memmove");
__attribute__((visibility("default"), nothrow)) void *
lfx_vm_memset(void *, int, __SIZE_TYPE__) __asm__("memset");
#ifdef __cplusplus
}
#endif
#define __builtin_memcpy(...) lfx_vm_memmove(__VA_ARGS__)
#define __builtin_memmove(...) lfx_vm_memmove(__VA_ARGS__)
#define __builtin_memset(...) lfx_vm_memset(__VA_ARGS__)
#endif

/* This has std::string compiled with the program, in place of libstdc++'s unseen copy. */
#if defined(__cplusplus) && __has_include(<bits/c++config.h>)
#include <bits/c++config.h>
#undef _GLIBCXX_EXTERN_TEMPLATE
#define _GLIBCXX_EXTERN_TEMPLATE (-1)
#endif

/* clang-format off */
__asm__(".macro mfence\n"
        "   lea -128(%rsp), %rsp\n" /* past the red zone */
        "   call *lfx_vm_assembly_fence@GOTPCREL(%rip)\n"
        "   lea 128(%rsp), %rsp\n"
        ".endm\n"
        ".macro rdtsc\n"
        "   lea -128(%rsp), %rsp\n"
        "   call *lfx_vm_assembly_ticks@GOTPCREL(%rip)\n"
        "   lea 128(%rsp), %rsp\n"
        ".endm\n"
        ".macro lock instruction:vararg\n"
        "   mfence\n"
        ".endm\n");

#ifdef LFX_SIMULATED
__asm__(".macro pause\n"
        "   lea -128(%rsp), %rsp\n"
        "   call *lfx_vm_assembly_pause@GOTPCREL(%rip)\n"
        "   lea 128(%rsp), %rsp\n"
        ".endm\n");
#endif
/* clang-format on */
#endif

#ifdef LFX_SIMULATED
#ifdef __cplusplus
extern "C" {
#endif
__attribute__((visibility("default"), nothrow)) void lfx_vm_pause(void);
/* Takes as long as so many steps of lfx_bench_steps. */
__attribute__((visibility("default"), nothrow)) void lfx_vm_work(__UINT64_TYPE__ steps);
#ifdef __cplusplus
}
#endif
/* Far quicker for the host than the assembler's way, which has to keep every register. */
#define __builtin_ia32_pause() lfx_vm_pause() /* NOLINT(bugprone-reserved-identifier) */
#endif

#endif
