#!/bin/sh
# Usage: build-jar.sh JAVA_HOME CLASS_PATH SCRATCH_DIRECTORY JAR SOURCE...
# CLASS_PATH is empty, or starts with a colon.
set -eu
tools=$1/bin class_path=$2 scratch=$3 jar=$4
shift 4
rm -rf "$scratch"
mkdir -p "$scratch"
"$tools/javac" --release 11 -Xlint:all,-options -proc:none -cp "$scratch$class_path" -d "$scratch" "$@"
"$tools/jar" --create --file "$jar" -C "$scratch" .
