# Names a compiler built-in for primitives.py, as Cython's own libc.string names memchr.
cdef extern from * nogil:
    void builtin_prefetch "__builtin_prefetch" (const void *address)
