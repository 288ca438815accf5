# lfx explore gives a user's source the same flags.
instrument_args = import('fs').read('flags').split() + cc.get_supported_arguments(
  '-mtls-dialect=gnu',
  '-Wno-tsan',
  '-Wno-builtin-macro-redefined',
) + ['-include', meson.current_source_dir() / 'prelude.h']
simulate_args = instrument_args + ['-O2', '-DLFX_SIMULATED=1']
instrument_link_args = ['-Wl,-z,now']

# Compiled once for each model.
shared_sources = files(
  'endings.c',
  'hooks.c',
  'modules.c',
  'x86_64.c',
  'standins/annotations.c',
  'standins/arithmetic.c',
  'standins/c11_threads.c',
  'standins/clock.c',
  'standins/containers.c',
  'standins/cxx_runtime.c',
  'standins/exceptions.c',
  'standins/libatomic.c',
  'standins/locks.c',
  'standins/mappings.c',
  'standins/memory.c',
  'standins/new_delete.c',
  'standins/once.c',
  'standins/printing.c',
  'standins/process.c',
  'standins/pthreads.c',
  'standins/random.c',
  'standins/rcu.c',
  'standins/scheduling.c',
  'standins/semaphores.c',
  'standins/sequences.c',
  'standins/sorting.c',
  'standins/standard_exceptions.c',
  'standins/system_calls.c',
  'standins/tbb.c',
  'standins/text.c',
  'standins/thread_data.c',
)
weak_sources = files(
  'weak/affinity.c',
  'weak/atomics.c',
  'weak/clocks.c',
  'weak/conditions.c',
  'weak/coverage.c',
  'weak/execution.c',
  'weak/fences.c',
  'weak/heap.c',
  'weak/leaks.c',
  'weak/locations.c',
  'weak/locks.c',
  'weak/names.c',
  'weak/races.c',
  'weak/regions.c',
  'weak/rwlocks.c',
  'weak/scheduler.c',
  'weak/shadow.c',
  'weak/tentative.c',
  'weak/threads.c',
  'weak/time.c',
  'weak/trace.c',
)
timed_sources = files(
  'timed/affinity.c',
  'timed/coherence.c',
  'timed/heap.c',
  'timed/kernel.c',
  'timed/locks.c',
  'timed/machine.c',
  'timed/profile.c',
  'timed/regions.c',
  'timed/sleep.c',
  'timed/system.c',
  'timed/threads.c',
  'timed/turns.c',
)

machine_deps = {}
foreach model, row : {'weak': [weak_sources, [], []], 'timed': [timed_sources, ['-DVM_TIMED'], [hwloc]]}
  machine_deps += {
    model: declare_dependency(
      include_directories: '..',
      # Nothing refers to a stand-in, and only instrumented code to a hook.
      link_whole: static_library(
        model,
        shared_sources + row[0],
        include_directories: '..',
        # The assembly names C's symbols, and C++'s exceptions pass through the stand-ins.
        c_args: ['-fno-lto', '-fexceptions'] + row[1],
        dependencies: row[2],
        gnu_symbol_visibility: 'hidden',
        build_by_default: false,
      ),
      link_args: '-rdynamic',
      dependencies: [threads, dependency('dl')] + row[2],
    ),
  }
endforeach
machine_dep = machine_deps['weak']

# The library's own sources, as each model runs them.
instrumented_library = {
  'link_args': instrument_link_args,
  'override_options': ['b_lundef=false', 'b_asneeded=true', 'b_lto=false'],
  'install': true,
  'install_dir': get_option('libdir') / 'lfx',
}
# A scenario has a few children, and they must be able to fill a worker's stack and its slots.
explored_args = instrument_args + ['-DLFX_HELD_CHILDREN=2', '-DLFX_FIRST_SLOTS=2']
# And it has a few tasks, some of which must pass a gate.
explored_args += ['-DLFX_CALLS_TO_OPEN_GATE=1', '-DLFX_NS_TO_OPEN_GATE=0']
machine_libraries = {}
foreach name, row : {'explored': [explored_args, files('inlined.c')], 'simulated': [simulate_args, []]}
  machine_libraries += {
    name: shared_library(
      'lfx-' + name,
      library_sources + row[1],
      c_args: library_args + row[0],
      include_directories: private_include,
      dependencies: library_deps,
      gnu_symbol_visibility: 'hidden',
      kwargs: instrumented_library,
    ),
  }
endforeach
liblfx_explored = machine_libraries['explored']
install_data('flags', 'prelude.h', install_dir: data_dir / 'machine')
