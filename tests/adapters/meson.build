# scripts/test builds nothing in a folder called adapters, and leaves this suite to .ci/run.
shared_module('overclaim', 'overclaim.c', name_prefix: '', dependencies: lfx_dep)
wrapped = shared_module(
  'wrapped',
  '../../examples/wrapped_queue.cpp',
  cpp_args: loadable_from_c,
  kwargs: as_plugin,
)
if 'boost' in adapted_deps and 'moodycamel' in adapted_deps and 'atomic_queue' in adapted_deps
  executable('findings', 'findings.cpp', dependencies: lfx_dep, build_by_default: not sanitized)
endif

if 'moodycamel' in adapted_deps
  test(
    'moodycamel',
    executable('test_moodycamel', 'test_moodycamel.c', dependencies: [lfx_dep, cmocka]),
    depends: adapters,
    suite: 'adapters',
    timeout: 60,
  )
endif

if 'xenium' in adapted_deps
  orphans = executable('test_xenium_orphans', 'test_xenium_orphans.cpp', dependencies: lfx_dep)
  test('xenium-orphans', orphans, suite: 'adapters', timeout: 60)
  # Once a xenium passes this, the adapters no longer need their own policies.
  test('xenium-stock', orphans, args: 'stock', should_fail: true, suite: 'adapters', timeout: 60)
endif

if lfx_python != '' and not meson.is_cross_build()
  foreach name : ['adapters', 'messages']
    test(
      name,
      find_program(lfx_python),
      args: ['-B', '-m', 'pytest', '-q', '-p', 'no:cacheprovider', files('test_@0@.py'.format(name))],
      env: {'LFX_BUILD': meson.project_build_root(), 'CXX': ' '.join(cxx.cmd_array())},
      depends: [lfx_bench, lfx_check, adapters, wrapped],
      suite: 'adapters',
      timeout: 300,
    )
  endforeach
endif
