/*
 * The first constructor of an instrumented object calls __tsan_init, and so this runs before any of
 * its code. It rewrites the addresses that the dynamic linker has filled in; the host's own calls
 * of the same functions are not affected. An object must be linked with -z now.
 */
#include "modules.h"

#include "x86_64.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define PAGE ((uintptr_t)4096)

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
extern const vm_stand_in __start_vm_stand_ins[], __stop_vm_stand_ins[];
extern char __executable_start[], __etext[];
/* NOLINTEND(bugprone-reserved-identifier) */

vm_module vm_modules[VM_MAX_MODULES];
static unsigned module_count;

static const char *stub_names[VM_STUBS];
static unsigned stub_count;

typedef struct imports {
    uintptr_t base;
    const Elf64_Sym *symbols;
    const char *names;
    struct {
        const Elf64_Rela *start;
        size_t bytes;
    } tables[2];
} imports;

unsigned vm_module_count(void)
{
    return module_count;
}

const char *vm_module_path(unsigned module)
{
    return vm_modules[module].path;
}

bool vm_module_of(uintptr_t address, unsigned *module, uintptr_t *offset)
{
    for (*module = 0; *module < module_count; ++*module) {
        *offset = address - vm_modules[*module].base;
        if (address >= vm_modules[*module].base && address < vm_modules[*module].end)
            return true;
    }
    return false;
}

vm_text vm_name_code(uintptr_t code)
{
    vm_text name = {"the scenario"};
    unsigned module;
    uintptr_t offset;
    if (vm_module_of(code, &module, &offset))
        (void)snprintf(name.text, sizeof name.text, "{code:%u+0x%zx}", module, offset - 1);
    return name;
}

bool vm_uses_thread_locals(uintptr_t code)
{
    unsigned module;
    uintptr_t offset;
    return vm_module_of(code, &module, &offset) && vm_modules[module].tls_id;
}

static imports imports_of(const struct dl_phdr_info *object)
{
    imports found = {.base = object->dlpi_addr};
    for (const Elf64_Phdr *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum;
         part++) {
        if (part->p_type != PT_DYNAMIC || !(part->p_flags & PF_W)) /* the vDSO's is read-only */
            continue;
        for (const Elf64_Dyn *entry = (void *)(found.base + part->p_vaddr); entry->d_tag; entry++) {
            void *pointer = (void *)entry->d_un.d_ptr; /* glibc has already relocated it */
            switch (entry->d_tag) {
            case DT_SYMTAB: found.symbols = pointer; break;
            case DT_STRTAB: found.names = pointer; break;
            case DT_RELA: found.tables[0].start = pointer; break;
            case DT_RELASZ: found.tables[0].bytes = entry->d_un.d_val; break;
            case DT_JMPREL: found.tables[1].start = pointer; break;
            case DT_PLTRELSZ: found.tables[1].bytes = entry->d_un.d_val; break;
            default: break;
            }
        }
    }
    return found;
}

/* NULL past the last. */
static const Elf64_Rela *relocation_at(const imports *of, size_t index)
{
    for (unsigned table = 0; table < 2 && of->symbols && of->names; table++) {
        size_t count = of->tables[table].bytes / sizeof(Elf64_Rela);
        if (index < count)
            return &of->tables[table].start[index];
        index -= count;
    }
    return NULL;
}

static bool is_instrumented(const imports *of)
{
    const Elf64_Rela *entry;
    for (size_t index = 0; (entry = relocation_at(of, index)); index++)
        if (strcmp(of->names + of->symbols[ELF64_R_SYM(entry->r_info)].st_name, "__tsan_init") == 0)
            return true;
    return false;
}

static vm_module describe(const struct dl_phdr_info *object)
{
    vm_module module = {.path = object->dlpi_name, .base = object->dlpi_addr};
    char *constants_end = NULL;
    for (const Elf64_Phdr *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum;
         part++) {
        char *start = (char *)(module.base + part->p_vaddr), *end = start + part->p_memsz;
        if (part->p_type == PT_LOAD)
            module.end = (uintptr_t)end;
        if (part->p_type == PT_LOAD && (part->p_flags & PF_W)) {
            module.variables = start;
            module.variables_end = end;
        } else if (part->p_type == PT_GNU_RELRO) {
            constants_end = end;
            char *page = (char *)((uintptr_t)start & ~(PAGE - 1));
            if (mprotect(page, (size_t)(end - page), PROT_READ | PROT_WRITE) != 0)
                vm_refuse(0, "a shared object whose imports cannot be rewritten");
        } else if (part->p_type == PT_TLS) {
            module.tls_id = object->dlpi_tls_modid;
            module.tls_image = start;
            module.tls_image_size = part->p_filesz;
            module.tls_size = part->p_memsz;
            module.tls_alignment = part->p_align ? part->p_align : 1;
        }
    }
    if (constants_end > module.variables && constants_end <= module.variables_end)
        module.variables = constants_end;
    module.covered = calloc(module.end - module.base, 1);
    if (!module.covered)
        vm_refuse(0, "a shared object that is too large");
    return module;
}

static bool is_visible(uintptr_t function)
{
    unsigned module;
    uintptr_t offset;
    return (function >= (uintptr_t)__executable_start && function < (uintptr_t)__etext) ||
           vm_module_of(function, &module, &offset);
}

static const vm_stand_in *row_of(const char *name)
{
    const vm_stand_in *family = NULL;
    for (const vm_stand_in *row = __start_vm_stand_ins; row < __stop_vm_stand_ins; row++) {
        size_t same = 0;
        while (name[same] && name[same] == row->name[same])
            same++;
        if (name[same] == row->name[same])
            return row;
        family = row->name[same] == '*' ? row : family;
    }
    return family;
}

static void redirect(void **slot, const char *name, unsigned type)
{
    const vm_stand_in *row = row_of(name);
    if (row && row->function)
        memcpy(slot, &row->function, sizeof *slot);
    if (row)
        return;
    if (!*slot || type == STT_OBJECT || type == STT_TLS || is_visible((uintptr_t)*slot))
        return;
    if (stub_count == VM_STUBS) {
        vm_refuse(0, "a program that imports over 2,048 functions");
        return;
    }
    stub_names[stub_count] = name;
    vm_stub_targets[stub_count] = *slot;
    *slot = vm_stub(stub_count++);
}

static void redirect_all(const imports *of)
{
    const Elf64_Rela *entry;
    for (size_t index = 0; (entry = relocation_at(of, index)); index++) {
        const Elf64_Sym *symbol = &of->symbols[ELF64_R_SYM(entry->r_info)];
        unsigned type = ELF64_R_TYPE(entry->r_info);
        if (vm_relocation_bypasses_tls_call(type))
            vm_refuse(0, "a thread-local variable whose tls_model is not global-dynamic");
        else if (vm_relocation_is_address(type) && symbol->st_shndx == SHN_UNDEF)
            redirect((void **)(of->base + entry->r_offset), of->names + symbol->st_name,
                     ELF64_ST_TYPE(symbol->st_info));
    }
}

static int enrol(struct dl_phdr_info *object, size_t size, void *new_imports)
{
    (void)size;
    for (unsigned module = 0; module < module_count; module++)
        if (vm_modules[module].base == object->dlpi_addr)
            return 0;
    imports found = imports_of(object);
    if (!is_instrumented(&found))
        return 0;
    if (module_count == VM_MAX_MODULES) {
        vm_refuse(0, "more than eight instrumented shared objects");
        return 1;
    }
    ((imports *)new_imports)[module_count] = found;
    vm_modules[module_count++] = describe(object);
    return 0;
}

void vm_adopt_modules(void)
{
    /* Two passes, since a new module may call another that is new too. */
    imports new_imports[VM_MAX_MODULES] = {0};
    dl_iterate_phdr(enrol, new_imports);
    for (unsigned module = 0; module < module_count; module++)
        redirect_all(&new_imports[module]);
}

void vm_unknown_call(unsigned number)
{
    char what[512];
    (void)snprintf(what, sizeof what, "a call of {symbol:%.400s}, which is not instrumented,",
                   stub_names[number]);
    vm_refuse(VM_CALLER(), what);
}

void *vm_load(const char *path, const char **problem)
{
    vm_initialize();
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    struct link_map *loaded;
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &loaded) != 0) {
        *problem = dlerror();
        return NULL;
    }
    for (unsigned module = 0; module < module_count; module++)
        if (vm_modules[module].base == loaded->l_addr)
            return library;
    *problem = "it is not instrumented; give its source";
    return NULL;
}
