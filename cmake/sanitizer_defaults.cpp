// Linked into every program of a sanitized build, so that its tests need no variables set.

extern "C" {

// The default status, 1, would read as a failed verdict.
const char* __asan_default_options() { return "exitcode=70"; }
const char* __ubsan_default_options() { return "exitcode=70:print_stacktrace=1"; }
const char* __lsan_default_options() { return "print_suppressions=0"; }

// Open MPI does not free all that it, PMIx and their libraries allocate.
const char* __lsan_default_suppressions() {
  return "leak:libmpi\nleak:libopen-\nleak:/mca_\nleak:libmca_\nleak:pmix\nleak:libevent\n"
         "leak:libhwloc\nleak:vasprintf\n";
}

// A leak in a plugin that has been unloaded has no name to be suppressed by.
int dlclose(void* /*library*/) { return 0; }
}
