/* python_host LIBRARY ARGUMENT...: loads a libpython, and has it run as python would. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
    int (*run)(int, char **) = library != NULL ? dlsym(library, "Py_BytesMain") : NULL;
    if (run == NULL) {
        fputs("python_host: the first argument must be a libpython\n", stderr);
        return 1;
    }
    argv[1] = argv[0];
    return run(argc - 1, argv + 1);
}
