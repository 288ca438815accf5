forkjoin_test_modules = [
  shared_module('faulty_executor', 'faulty_executor.c', kwargs: as_plugin),
  shared_module('faulty_hosted', 'faulty_executor.c', c_args: '-DHOSTED', kwargs: as_plugin),
  shared_module('greedy_program', 'greedy_program.c', kwargs: as_plugin),
  shared_module('incomplete_program', 'greedy_program.c', c_args: '-DINCOMPLETE', kwargs: as_plugin),
]

if lfx_python != '' and not meson.is_cross_build()
  foreach name, suite : {'programs': ['forkjoin'], 'programs_at_length': ['forkjoin', 'long']}
    test(
      name,
      find_program(lfx_python),
      args: ['-B', '-m', 'pytest', '-q', '-p', 'no:cacheprovider', files('test_@0@.py'.format(name))],
      env: {'LFX_BUILD': meson.project_build_root(), 'PYTHONPATH': meson.project_source_root() / 'tests/bench'},
      depends: [lfx_bench, forkjoin_test_modules],
      suite: suite,
      timeout: 300,
    )
  endforeach
endif
