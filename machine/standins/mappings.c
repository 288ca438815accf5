/* Anonymous mappings, as blocks of the heap: a late use and a leak are found as for malloc. */
#include "machine/runtime.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#define PAGE ((size_t)4096)

static size_t whole_pages(size_t size)
{
    return size > SIZE_MAX - PAGE ? SIZE_MAX : (size + PAGE - 1) & ~(PAGE - 1);
}

static int failure(int error)
{
    errno = error;
    return -1;
}

static void *stand_in_mmap(void *hint, size_t size, int protection, int flags)
{
    (void)hint;
    if (!(flags & MAP_ANONYMOUS) || (flags & (MAP_FIXED | MAP_FIXED_NOREPLACE | MAP_32BIT)) ||
        protection != (PROT_READ | PROT_WRITE))
        vm_refuse(VM_CALLER(), "an mmap of other than writable anonymous memory, anywhere,");
    void *memory = size ? vm_allocate(whole_pages(size), PAGE, true, VM_CALLER()) : NULL;
    if (!memory)
        failure(size ? ENOMEM : EINVAL);
    return memory ? memory : MAP_FAILED;
}
VM_STAND_IN(mmap, stand_in_mmap);
VM_STAND_IN(mmap64, stand_in_mmap);

static int stand_in_munmap(void *memory, size_t size)
{
    if ((uintptr_t)memory % PAGE || size == 0)
        return failure(EINVAL);
    if (vm_is_block(memory, whole_pages(size)))
        vm_free(memory, VM_CALLER());
    else
        vm_refuse(VM_CALLER(), "an munmap of other than one whole mapping");
    return 0;
}
VM_STAND_IN(munmap, stand_in_munmap);

static int stand_in_madvise(void *memory, size_t size, int advice)
{
    if ((uintptr_t)memory % PAGE)
        return failure(EINVAL);
    switch (advice) {
    case MADV_NORMAL:
    case MADV_RANDOM:
    case MADV_SEQUENTIAL:
    case MADV_WILLNEED:
    case MADV_HUGEPAGE:
    case MADV_NOHUGEPAGE:
    case MADV_DONTDUMP:
    case MADV_DODUMP:
    case MADV_DONTFORK:
    case MADV_DOFORK: break;
    case MADV_DONTNEED: /* the pages read as zeros from now on, so it is a plain write */
        vm_access((uintptr_t)memory, whole_pages(size), VM_WRITES, VM_CALLER());
        memset(memory, 0, whole_pages(size));
        break;
    default: vm_refuse(VM_CALLER(), "an madvise that is neither a hint nor MADV_DONTNEED"); break;
    }
    return 0;
}
VM_STAND_IN(madvise, stand_in_madvise);

static int succeed(void)
{
    return 0;
}
VM_STAND_IN(mlock, succeed);
VM_STAND_IN(munlock, succeed);
VM_HARMLESS(getpagesize);
