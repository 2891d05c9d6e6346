"""Check the name of an exported function against the names that its language reserves."""

import builtins
import keyword
import re

from sympy.printing.c import reserved_words, reserved_words_c99

_PYTHON_NAMES = {*keyword.kwlist, *dir(builtins), "np", "FEATURES", "DEFINITIONS", "_erf", "_gamma"}
_C_KEYWORDS = """
    alignas alignof asm bool constexpr false linux main nullptr static_assert thread_local true
    typeof typeof_unqual unix
"""
# Each of these also exists with a suffix for its type, and many with the prefix c for complex.
_C_MATH_FUNCTIONS = """
    abs acos acosh arg asin asinh atan atan2 atanh cbrt ceil conj copysign cos cosh drem erf erfc
    exp exp10 exp2 expm1 fabs fdim finite floor fma fmax fmin fmod frexp gamma hypot ilogb imag
    isinf isnan j0 j1 jn ldexp lgamma llrint llround log log10 log1p log2 logb lrint lround modf nan
    nearbyint nextafter nexttoward pow proj real remainder remquo rint round roundeven scalb scalbln
    scalbn signbit significand sin sincos sinh sqrt tan tanh tgamma trunc y0 y1 yn
"""
# The other names in math.h, and library functions that compilers or linkers already define.
_C_LIBRARY_NAMES = """
    HUGE HUGE_VAL HUGE_VALF HUGE_VALL INFINITY MAXFLOAT NAN abort alloca atexit atof atoi atol bcmp
    bcopy bsearch bzero calloc clock div double_t errno exit ffs float_t fork fpclassify fprintf
    free getchar getenv index isalnum isalpha isdigit isfinite isgreater isgreaterequal isless
    islessequal islessgreater islower isnormal isspace isunordered isupper labs llabs malloc
    math_errhandling memchr memcmp memcpy memmove memset printf putchar puts qsort raise rand random
    realloc remove rename rindex scanf signal signgam snprintf sprintf srand sscanf strcat strchr
    strcmp strcpy strlen strncmp strncpy strstr system time tolower toupper
"""
_C_NAMES = {*reserved_words, *reserved_words_c99, *_C_KEYWORDS.split(), *_C_LIBRARY_NAMES.split()}
_C_PATTERN = re.compile(rf"(_|M_|FP_|MATH_).*|c?({'|'.join(_C_MATH_FUNCTIONS.split())})[fl]?(_r)?")


def check_python_name(function: str) -> None:
    """Raise ``ValueError`` unless ``function`` can name the function of the NumPy export."""
    _check_syntax(function)
    if function in _PYTHON_NAMES:
        raise _create_reserved_error(function, "Python or the exported module")


def check_c_name(function: str) -> None:
    """Raise ``ValueError`` unless ``function`` can name the function of the C export."""
    _check_syntax(function)
    if function in _C_NAMES or _C_PATTERN.fullmatch(function):
        raise _create_reserved_error(function, "C or its standard library")


def _check_syntax(function: str) -> None:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", function):
        raise ValueError(f"{function!r} cannot name a function: use letters, digits and _")


def _create_reserved_error(function: str, owner: str) -> ValueError:
    return ValueError(
        f"{function!r} cannot name a function, since {owner} reserves that name: "
        f"use another, such as 'predict_{function}'"
    )
