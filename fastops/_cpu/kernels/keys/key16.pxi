from libc.stdint cimport int16_t, uint16_t, uint8_t

ctypedef int16_t key_t
ctypedef uint16_t ukey_t
ctypedef uint8_t half_key_t
ctypedef float real_t  # holds every float of this width

cdef extern from "stdint.h":
    """
    #define FASTOPS_KEY int16_t
    #define FASTOPS_UKEY uint16_t
    """
    const key_t KEY_MIN "INT16_MIN"
    const key_t KEY_MAX "INT16_MAX"

cdef enum:
    KEY_BYTES = 2
