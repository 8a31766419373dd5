from libc.stdint cimport int32_t, uint32_t, uint16_t

ctypedef int32_t key_t
ctypedef uint32_t ukey_t
ctypedef uint16_t half_key_t
ctypedef float real_t  # holds every float of this width

cdef extern from "stdint.h":
    """
    #define FASTOPS_KEY int32_t
    #define FASTOPS_UKEY uint32_t
    """
    const key_t KEY_MIN "INT32_MIN"
    const key_t KEY_MAX "INT32_MAX"

cdef enum:
    KEY_BYTES = 4
