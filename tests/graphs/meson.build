dawdling = shared_module('dawdling', 'dawdling.c', kwargs: as_plugin)

if lfx_python != '' and not meson.is_cross_build()
  foreach name, suites : {'searches': ['graphs'], 'dimacs': ['graphs'], 'executors': ['graphs', 'long']}
    test(
      name,
      find_program(lfx_python),
      args: ['-B', '-m', 'pytest', '-q', '-p', 'no:cacheprovider', files('test_@0@.py'.format(name))],
      env: {'LFX_BUILD': meson.project_build_root(), 'PYTHONPATH': meson.current_source_dir() / '../bench'},
      depends: [lfx_bench, bench_test_modules, dawdling],
      suite: suites,
      timeout: 300,
    )
  endforeach
endif
