jdk = not_found
java_home = ''
bench_jar = []
if not sanitized and not meson.is_cross_build()
  java = find_program('java', required: peers)
  if java.found()
    settings = run_command(java, '-XshowSettings:properties', '-version', check: false).stderr()
    if settings.contains('java.home = ')
      java_home = settings.split('java.home = ')[1].split('\n')[0]
    endif
    jni_args = ['-isystem', java_home / 'include', '-isystem', java_home / 'include/linux']
    if (
      find_program(java_home / 'bin/javac', version: '>=11', required: peers).found()
      and cc.has_header('jni.h', args: jni_args, required: peers)
    )
      configure_file(
        output: 'jvm_config.h',
        configuration: {
          'BUILD_JAVA_HOME': '"@0@"'.format(java_home),
          'INSTALLED_JAR': '"@0@"'.format(from_bindir['data'] / 'lfx-bench.jar'),
        },
      )
      jdk = declare_dependency(compile_args: jni_args, sources: files('jvm.c'), include_directories: '.')
      bench_jar = custom_target(
        input: 'Harness.java',
        output: 'lfx-bench.jar',
        command: [find_program('build-jar.sh'), java_home, '@INPUT@', '@PRIVATE_DIR@', '@OUTPUT@'],
        install: true,
        install_dir: data_dir,
      )
    endif
  endif
endif

peer_files += {'java/jdk.c': [jdk, ['jdk_linked', 'jdk_array', 'jdk_handoff', 'jdk_forkjoin']]}
