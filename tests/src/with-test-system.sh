#!/bin/sh
# A rustc wrapper for building the examples, whose manifests must not name a feature of the tests.
exec "$@" --cfg 'feature="_test-system"'
