fork_probe = shared_module('fork_probe', 'fork_probe.c', kwargs: as_plugin)

if lfx_python != '' and not meson.is_cross_build()
  test(
    'peers',
    find_program(lfx_python),
    args: ['-B', '-m', 'pytest', '-q', '-rs', '-p', 'no:cacheprovider', files('test_peers.py')],
    env: {'LFX_BUILD': meson.project_build_root(), 'PYTHONPATH': meson.project_source_root() / 'tests/bench'},
    depends: [lfx_bench, fork_probe, peer_adapters],
    suite: 'adapters',
    timeout: 300,
  )
endif
