"""What the processor says that it has, and that the system has switched on."""

cdef extern from * nogil:
    """
    #ifdef __x86_64__
    #include <cpuid.h>
    static unsigned fastops_saved_registers(void) {
        unsigned low, high;
        __asm__("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
        return low;
    }
    #else
    #define __get_cpuid_count(...) 0
    #define fastops_saved_registers() 0
    #endif
    #ifdef __aarch64__
    #define FASTOPS_IS_ARM64 1
    #else
    #define FASTOPS_IS_ARM64 0
    #endif
    """
    int __get_cpuid_count(unsigned, unsigned, unsigned*, unsigned*, unsigned*, unsigned*)
    unsigned fastops_saved_registers()
    const int IS_ARM64 "FASTOPS_IS_ARM64"

cdef enum:
    OSXSAVE = 1 << 27


def feature_words():
    """The words of x86's `cpuid` that hold features, and XCR0, which are 0 on other processors."""
    cdef unsigned basic[4]
    cdef unsigned structured[4]
    cdef unsigned extended[4]
    ask(1, basic)
    ask(7, structured)
    ask(0x80000001U, extended)
    return {
        "1.ecx": basic[2],
        "7.ebx": structured[1],
        "7.ecx": structured[2],
        "80000001.ecx": extended[2],
        "xcr0": fastops_saved_registers() if basic[2] & OSXSAVE else 0,
        "arm64": IS_ARM64,
    }


cdef void ask(unsigned leaf, unsigned* words) noexcept:
    for i in range(4):
        words[i] = 0
    __get_cpuid_count(leaf, 0, &words[0], &words[1], &words[2], &words[3])
