project(
  'lfx',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.0.0',
  default_options: [
    'buildtype=release',
    'c_std=c11',
    'cpp_std=c++17',
    'warning_level=2',
    'b_lundef=false', # clang's sanitizers leave their symbols to the executable
  ],
)

cc = meson.get_compiler('c')
sanitized = get_option('b_sanitize') != 'none'

add_project_arguments(
  '-D_GNU_SOURCE',
  cc.get_supported_arguments('-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla'),
  language: 'c',
)

public_include = include_directories('include')
private_include = include_directories('include', 'src')
threads = dependency('threads')

# src/ and queues/ each add to these.
library_sources = []
library_deps = [threads, dependency('liburcu-bp'), dependency('hwloc', version: '>=2.5')]
library_args = [
  '-DLFX_VERSION="@0@"'.format(meson.project_version()),
  '-fexceptions', # pthread_cleanup_push then costs nothing until a thread dies
  '-ftls-model=initial-exec',
  '-fno-plt',
]
if host_machine.cpu_family() == 'x86_64'
  library_args += ['-mcx16', '-mprfchw']
endif
if get_option('debug')
  library_args += '-DLFX_CHECK_INVARIANTS'
endif
if sanitized
  library_args += '-DLFX_SANITIZED'
endif

subdir('src')
subdir('queues')

# What turns the library's sources into a copy that counts its atomics and system calls.
counting_dep = declare_dependency(
  compile_args: ['-include', 'sync/counting.h'],
  link_whole: static_library(
    'counters',
    'src/sync/counters.c',
    c_args: library_args,
    include_directories: private_include,
    gnu_symbol_visibility: 'hidden',
    build_by_default: false,
  ),
)

liblfx = both_libraries(
  'lfx',
  library_sources,
  c_args: library_args,
  include_directories: private_include,
  dependencies: library_deps + (get_option('counts') ? [counting_dep] : []),
  gnu_symbol_visibility: 'hidden',
  # Threads that used lfx or liburcu run their destructors at exit, even after dlclose.
  link_args: '-Wl,-z,nodelete',
  version: meson.project_version(),
  install: true,
)

lfx_dep = declare_dependency(
  include_directories: public_include,
  link_with: liblfx.get_shared_lib(),
  dependencies: threads,
)
meson.override_dependency('lfx', lfx_dep)

install_subdir('include/lfx', install_dir: get_option('includedir'))
import('pkgconfig').generate(
  liblfx,
  description: 'A thread pool executor on swappable, lock-free queues',
  libraries: threads,
)

build_tools = get_option('tools').disable_auto_if(meson.is_subproject()).allowed()
build_tests = get_option('tests').disable_auto_if(meson.is_subproject())

# ThreadSanitizer cannot see these libraries' fences, and Boost's queue races by design.
build_adapters = get_option('adapters').disable_auto_if(not build_tools)
adapters = []
peer_adapters = []
# clang's checks of C++ types need a runtime that a C program, such as lfx-check, lacks.
loadable_from_c = sanitized and cc.get_id() == 'clang' ? ['-fno-sanitize=vptr,function'] : []
adapted_deps = {}
if build_adapters.allowed() and not get_option('b_sanitize').contains('thread')
  subdir('queues/adapters')
endif

if build_tools
  # The tools find the rest of an installation from their own place, so that it can be moved.
  data_dir = get_option('datadir') / 'lfx'
  from_bindir = {}
  foreach name, directory : {
    'data': data_dir,
    'include': get_option('includedir'),
    'library': get_option('libdir'),
  }
    path = run_command(
      find_program('python3', native: true),
      '-c',
      'import os, sys; print(os.path.relpath(*sys.argv[1:]))',
      get_option('prefix') / directory,
      get_option('prefix') / get_option('bindir'),
      check: true,
    )
    from_bindir += {name: path.stdout().strip()}
  endforeach
  tools_rpath = '$ORIGIN' / from_bindir['library']

  jansson = dependency('jansson', version: '>=2.11')
  subdir('bench')
  subdir('check')
  # The machine answers the calls that a sanitizer's runtime would, so a process cannot have both.
  build_explorer = host_machine.cpu_family() == 'x86_64' and not sanitized
  if build_explorer
    subdir('machine')
    subdir('check/explore')
    subdir('bench/simulate')
  endif
  subdir('scripts')
  install_data('scripts/sweep.sbatch', install_dir: data_dir)
endif
alias_target('adapters', liblfx.get_shared_lib(), adapters, peer_adapters)

cmocka = dependency('cmocka', required: build_tests)
if cmocka.found()
  subdir('examples')
  subdir('tests')
endif
