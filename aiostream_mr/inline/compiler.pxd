# Names compiler built-ins for primitives.py, as Cython's own libc.string names memchr.
cdef extern from * nogil:
    void builtin_prefetch "__builtin_prefetch" (const void *address)
    int builtin_clz "__builtin_clzll" (unsigned long long word)
    int builtin_ctz "__builtin_ctzll" (unsigned long long word)
