from libc.stdint cimport int64_t, uint64_t, uint32_t

ctypedef int64_t key_t
ctypedef uint64_t ukey_t
ctypedef uint32_t half_key_t
ctypedef double real_t  # holds every float of this width

cdef extern from "stdint.h":
    """
    #define FASTOPS_KEY int64_t
    #define FASTOPS_UKEY uint64_t
    """
    const key_t KEY_MIN "INT64_MIN"
    const key_t KEY_MAX "INT64_MAX"

cdef enum:
    KEY_BYTES = 8
