#include "x86_64.h"

#include <string.h>
#include <ucontext.h>

#define TEXT_OF(token) #token
#define TEXT(macro) TEXT_OF(macro)

#define STUB_BYTES 16

void *vm_stub_targets[VM_STUBS];
extern char vm_stubs[];

/* clang-format off */
__asm__(
    ".pushsection .text\n"
    /* swapcontext would make a system call for the signal mask, which costs ten steps. */
    ".globl vm_switch_stack\n.hidden vm_switch_stack\n"
    "vm_switch_stack:\n"
    "   push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15\n"
    "   mov %rsp, (%rdi)\n"
    "   mov %rsi, %rsp\n"
    "   pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx\n"
    "   ret\n"

    ".globl vm_stubs\n.hidden vm_stubs\n"
    ".balign " TEXT(STUB_BYTES) "\n"
    "vm_stubs:\n"
    ".set .Lnumber, 0\n"
    ".rept " TEXT(VM_STUBS) "\n"
    "   mov $.Lnumber, %r11d\n"
    "   jmp .Lstubs_meet\n"
    "   .balign " TEXT(STUB_BYTES) "\n"
    "   .set .Lnumber, .Lnumber + 1\n"
    ".endr\n"
    ".Lstubs_meet:\n"
    "   cmpb $0, vm_running(%rip)\n"
    "   jne 1f\n"
    "   lea vm_stub_targets(%rip), %r10\n"
    "   jmp *(%r10, %r11, 8)\n"
    "1: mov %r11d, %edi\n"
    "   jmp vm_unknown_call\n"

    /*
     * What prelude.h turns a fence, a pause or an rdtsc into. The compiler expects no call there, so
     * every register is kept: 0xe7 asks xsave for the x87, SSE, AVX and AVX-512 ones.
     */
    ".macro begin_keeping name\n"
    ".globl \\name\n.type \\name, @function\n"
    "\\name:\n"
    "   push %rbp; mov %rsp, %rbp; pushfq\n"
    "   push %rax; push %rcx; push %rdx; push %rsi; push %rdi\n"
    "   push %r8; push %r9; push %r10; push %r11\n"
    "   sub $2688, %rsp; and $-64, %rsp\n"
    "   lea 512(%rsp), %rdi; xor %eax, %eax; mov $8, %ecx; rep stosq\n"
    "   mov $0xe7, %eax; xor %edx, %edx; xsave (%rsp)\n"
    ".endm\n"
    ".macro end_keeping\n"
    "   mov $0xe7, %eax; xor %edx, %edx; xrstor (%rsp)\n"
    "   lea -80(%rbp), %rsp\n"
    "   pop %r11; pop %r10; pop %r9; pop %r8\n"
    "   pop %rdi; pop %rsi; pop %rdx; pop %rcx; pop %rax\n"
    "   popfq; pop %rbp\n"
    "   ret\n"
    ".endm\n"
    "begin_keeping lfx_vm_assembly_fence\n"
    "   mov $5, %edi; mov 8(%rbp), %rsi; call vm_fence\n" /* 5 is VM_SEQ_CST */
    "end_keeping\n"
#ifdef VM_TIMED
    "begin_keeping lfx_vm_assembly_pause\n"
    "   call lfx_vm_pause\n"
    "end_keeping\n"
#endif
    "begin_keeping lfx_vm_assembly_ticks\n"
    "   mov 8(%rbp), %rdi; call vm_read_ticks\n"
    "   mov %eax, %edx; shr $32, %rax\n"
    "   mov %rdx, -16(%rbp); mov %rax, -32(%rbp)\n" /* the kept rax and rdx */
    "end_keeping\n"
    ".popsection\n");
/* clang-format on */

void *vm_prepare_stack(char *top, void (*entry)(void))
{
    /* Six registers, where to go, and a return address of 0, at which unwinding stops. */
    uintptr_t frame[8] = {[6] = (uintptr_t)entry};
    return memcpy(top - sizeof frame, frame, sizeof frame);
}

uintptr_t vm_faulting_code(const void *signal_context)
{
    /* One more, since places are return addresses. */
    return (uintptr_t)((const ucontext_t *)signal_context)->uc_mcontext.gregs[REG_RIP] + 1;
}

void *vm_stub(unsigned number)
{
    return vm_stubs + (size_t)number * STUB_BYTES;
}
