"""The numbers that are too long for the kernels, as text in and out."""

from collections.abc import Sequence

MEAN_DIGITS = 15


def folded_text(function: str, texts: Sequence[bytes]) -> bytes:
    """Return the least or the greatest of the texts that are not empty, or else their sum."""
    from decimal import MAX_EMAX, MAX_PREC, Decimal, localcontext

    with localcontext(prec=MAX_PREC, Emax=MAX_EMAX):
        # Adding 0 writes out a positive exponent, and takes the sign off a zero.
        numbers = [0 + Decimal(text.decode()) for text in texts if text]
        numbers.sort(key=lambda number: number.as_tuple().exponent)  # The longer wins a tie.
        result = {"min": min, "max": max}.get(function, sum)(numbers)
    return f"{result:f}".encode()


def mean_text(total: bytes, count: int) -> bytes:
    """Round half up to MEAN_DIGITS, or to a whole number if that has more."""
    from decimal import MAX_EMAX, MAX_PREC, ROUND_HALF_UP, Decimal, localcontext

    number = Decimal(total.decode())
    with localcontext(prec=MAX_PREC, Emax=MAX_EMAX):
        whole_digits = (number // count).adjusted() + 1
    with localcontext(prec=max(MEAN_DIGITS, whole_digits), Emax=MAX_EMAX, rounding=ROUND_HALF_UP):
        return f"{(number / count).normalize():f}".encode()
