/* Prints one Python's row of layout.go: cc -std=c23 -I$INCLUDE -I$INCLUDE/internal layout.c && ./a.out */
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>

#define MINOR PY_MINOR_VERSION
#define SHOW(name, type, field) printf(", " name ": %zu", offsetof(type, field))

#if MINOR >= 14
#include <pycore_interpframe_structs.h>
#elif MINOR >= 11
#include <pycore_frame.h>
#endif

int main() {
    printf("{minor: %d", MINOR);
#if MINOR < 11
    SHOW("frame", PyThreadState, frame);
    SHOW("caller", PyFrameObject, f_back);
    SHOW("code", PyFrameObject, f_code);
    SHOW("position", PyFrameObject, f_lasti);
    SHOW("locals", PyFrameObject, f_localsplus);
    SHOW("names", PyCodeObject, co_varnames);
#else
#if MINOR < 13
    SHOW("frame", PyThreadState, cframe);
    SHOW("frameInRecord", _PyCFrame, current_frame);
    SHOW("code", _PyInterpreterFrame, f_code);
    SHOW("position", _PyInterpreterFrame, prev_instr);
#else
    SHOW("frame", PyThreadState, current_frame);
    SHOW("code", _PyInterpreterFrame, f_executable);
    SHOW("position", _PyInterpreterFrame, instr_ptr);
#endif
    SHOW("caller", _PyInterpreterFrame, previous);
    SHOW("locals", _PyInterpreterFrame, localsplus);
    SHOW("names", PyCodeObject, co_localsplusnames);
    SHOW("bytecode", PyCodeObject, co_code_adaptive);
#endif
    SHOW("file", PyCodeObject, co_filename);
    SHOW("function", PyCodeObject, co_name);
    SHOW("firstLine", PyCodeObject, co_firstlineno);
#if MINOR < 10
    SHOW("lines", PyCodeObject, co_lnotab);
#else
    SHOW("lines", PyCodeObject, co_linetable);
#endif
    SHOW("items", PyTupleObject, ob_item);
    printf(", asciiHeader: %zu, wideHeader: %zu},\n", sizeof(PyASCIIObject), sizeof(PyCompactUnicodeObject));
}
