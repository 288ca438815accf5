# Other projects' queues, as plug-ins. src/queue/adapters.c knows their names and finds them here.
add_languages('cpp', native: false)
cxx = meson.get_compiler('cpp')

# Each library: its header, and its adapters.
adapted_libraries = {
  'boost': ['boost/lockfree/queue.hpp', ['boost']],
  'tbb': ['oneapi/tbb/concurrent_queue.h', ['tbb-queue']],
  'moodycamel': ['concurrentqueue/concurrentqueue.h', ['moodycamel-queue']],
  'atomic_queue': ['atomic_queue/atomic_queue.h', ['atomic-queue']],
}
if host_machine.cpu_family() == 'x86_64' # xenium refuses to compile for Arm
  adapted_libraries += {
    'xenium': [
      'xenium/michael_scott_queue.hpp',
      ['xenium-ms', 'xenium-ramalhete', 'xenium-vyukov', 'xenium-kfifo'],
    ],
  }
endif

adapter_args = [
  '-DNDEBUG', # as the libraries' own benchmarks are built
  '-fno-plt',
  '-ftls-model=initial-exec', # else each use of a thread_local costs a call that a program's does not
]
# gcc 12 imagines a null producer inside moodycamel's enqueue_bulk.
adapter_args += cxx.get_supported_arguments('-Wno-stringop-overflow')
library_version = find_program('library-version.sh')
# `lfx explore` compiles an adapter again.
adapter_source_dir = get_option('datadir') / 'lfx/adapters'
install_data('xenium.hpp', 'xenium-orphans.hpp', install_dir: adapter_source_dir)

foreach library, row : adapted_libraries
  version = []
  if library == 'tbb' # the only one that is more than headers
    found = dependency('tbb', version: '>=2021', required: build_adapters, include_type: 'system')
  elif cxx.has_header(row[0], required: build_adapters)
    found = declare_dependency()
    version = custom_target(
      output: library + '_version.h',
      depfile: library + '_version.h.d',
      command: [library_version, '@OUTPUT@', row[0], cxx.cmd_array(), get_option('cpp_args')],
      install: true,
      install_dir: adapter_source_dir,
    )
  else
    continue
  endif
  if not found.found()
    continue
  endif
  adapted_deps += {library: found}
  foreach name : row[1]
    install_data(name + '.cpp', install_dir: adapter_source_dir)
    adapters += shared_module(
      name,
      name + '.cpp',
      version,
      name_prefix: '',
      include_directories: public_include,
      dependencies: [found, threads],
      cpp_args: adapter_args + loadable_from_c,
      gnu_symbol_visibility: 'inlineshidden',
      install: true,
      install_dir: adapter_dir,
    )
  endforeach
endforeach
